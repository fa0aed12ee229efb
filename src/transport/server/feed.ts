import type { Observable, Subscription } from "rxjs";
import { toJson } from "../../core/text.js";
import { abandon, breakOff } from "../../engine/verdict/cut-off.js";
import type { RunClock } from "../../report/clock.js";
import { patchBetween } from "../../report/patches.js";
import { NOTHING_YET, nothingYetOf } from "../../report/remote.js";
import type { Annotated, RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { timeOf } from "../../report/snapshot.js";

const MIN_FRAME_MS = 25;
/** Each frame costs a write for each subscriber, so a crowd gets fewer and larger ones. */
const FRAME_MS_A_SUBSCRIBER = 0.08;

export function encodeEvent(event: string, data: unknown): Uint8Array {
  return new TextEncoder().encode(`event: ${event}\ndata: ${toJson(data)}\n\n`);
}

/** One run on a server: its latest report, given out as frames at a bounded rate. */
export class Feed {
  latest: ProgressReport;
  /** The report that subscribers are being brought up to. */
  frame: ProgressReport | undefined;
  /** Set by the latest input that had a new time. */
  clock: RunClock | undefined;
  /** Whether the frame is the final one. */
  ended = false;
  notes: readonly string[] | undefined;
  /** Whether the server has dropped the run. */
  dropped = false;
  /** What to call when there is something new, for each subscriber. */
  readonly listeners = new Set<() => void>();
  readonly subscription: Subscription;
  /** The events that lead to the frame, by the report that they start from. Each is encoded once, for all who need it. */
  #encoded = new WeakMap<object, Uint8Array>();
  #cooldown: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly info: Required<RunInfo>,
    reports: Observable<ProgressReport>,
    { speed = 1, notes, run }: Annotated & { speed?: number },
  ) {
    this.latest = nothingYetOf(run);
    const end = (error?: unknown): void => {
      if (this.dropped) return;
      this.latest = error === undefined ? abandon(this.latest) : breakOff(this.latest, error);
      this.notes = notes?.();
      this.ended = true;
      this.#publish();
    };
    const next = (report: ProgressReport): void => {
      if (this.dropped) return;
      this.latest = report;
      const time = Date.parse(timeOf(report) ?? "");
      if (time && time !== this.clock?.time) this.clock = { time, speed, readAt: performance.now() };
      if (!this.#cooldown) this.#publish();
    };
    this.subscription = reports.subscribe({ next, error: end, complete: end });
  }

  /** The event that brings a subscriber up to the frame from the given report, or from none. */
  eventFrom(older: ProgressReport | undefined): Uint8Array {
    const { frame = NOTHING_YET } = this;
    const event =
      this.#encoded.get(older ?? this) ??
      (older ? encodeEvent("patch", patchBetween(older, frame)) : encodeEvent("report", frame));
    this.#encoded.set(older ?? this, event);
    return event;
  }

  /** Stops serving the run. It stays subscribed, since a wrapped command is stopped when its last subscriber leaves. */
  drop(): void {
    this.dropped = true;
    if (!this.ended) [this.latest, this.frame, this.#encoded] = [NOTHING_YET, undefined, new WeakMap()];
    clearTimeout(this.#cooldown);
    for (const listener of this.listeners) listener();
  }

  #publish(): void {
    clearTimeout(this.#cooldown);
    this.#cooldown = undefined;
    const changed = this.frame !== this.latest;
    if (changed) [this.frame, this.#encoded] = [this.latest, new WeakMap()];
    if (changed || this.ended) for (const listener of this.listeners) listener();
    const pause = Math.max(MIN_FRAME_MS, this.listeners.size * FRAME_MS_A_SUBSCRIBER);
    if (changed && !this.ended) this.#cooldown = setTimeout(() => this.#publish(), pause);
  }
}
