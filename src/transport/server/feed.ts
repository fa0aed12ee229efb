import type { Observable, Subscription } from "rxjs";
import { joinBytes } from "../../core/bytes.js";
import { toJson } from "../../core/text.js";
import { abandon, breakOff } from "../../engine/verdict/cut-off.js";
import { type RunClock, timeNow } from "../../report/clock.js";
import { patchBetween } from "../../report/patches.js";
import { NOTHING_YET, nothingYetOf } from "../../report/remote.js";
import type { Annotated, RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { timeOf } from "../../report/snapshot.js";

const MIN_FRAME_MS = 25;
/** Each frame costs a write for each subscriber, so a crowd gets fewer and larger ones. */
const FRAME_MS_A_SUBSCRIBER = 0.08;
const HEARTBEAT = ": heartbeat\n\n";

const encode = (text: string): Uint8Array => new TextEncoder().encode(text);
const encodeEvent = (event: string, data: unknown): Uint8Array => encode(`event: ${event}\ndata: ${toJson(data)}\n\n`);

/** One run on a server: its latest report, given out as frames at a bounded rate. */
export class Feed {
  latest: ProgressReport;
  /** Whether the frame is the final one. */
  ended = false;
  /** What to call when there is something new, for each subscriber. */
  readonly listeners = new Set<() => void>();
  readonly subscription: Subscription;
  /** The report that subscribers are being brought up to. */
  #frame: ProgressReport | undefined;
  /** Set by the latest input that had a new time. */
  #clock: RunClock | undefined;
  #notes: readonly string[] | undefined;
  /** Whether the server has dropped the run. */
  #dropped = false;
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
      if (this.#dropped) return;
      this.latest = error === undefined ? abandon(this.latest) : breakOff(this.latest, error);
      this.#notes = notes?.();
      this.ended = true;
      this.#publish();
    };
    const next = (report: ProgressReport): void => {
      if (this.#dropped) return;
      this.latest = report;
      const time = Date.parse(timeOf(report) ?? "");
      if (time && time !== this.#clock?.time) this.#clock = { time, speed, readAt: performance.now() };
      if (!this.#cooldown) this.#publish();
    };
    this.subscription = reports.subscribe({ next, error: end, complete: end });
  }

  /**
   * One subscriber's Server-Sent Events. Nothing is queued: each time its connection asks for more, it gets one patch
   * from wherever it is to the newest frame. So a slow one skips ahead, and costs only the report that it last saw.
   * If `clocked`, a reading of the run's clock goes before each frame but the final one.
   */
  events(heartbeatMs: number, left: AbortSignal, clocked: boolean): ReadableStream<Uint8Array> {
    let controller: ReadableStreamDefaultController<Uint8Array>;
    let sent: ProgressReport | undefined;
    let wanted = false;

    const send = (bytes: Uint8Array): void => {
      wanted = false;
      controller.enqueue(bytes);
    };
    const release = (): void => {
      clearInterval(heartbeat);
      this.listeners.delete(serve);
      left.removeEventListener("abort", close);
    };
    const close = (): void => {
      if (this.listeners.has(serve)) controller.close();
      release();
    };
    const serve = (): void => {
      if (this.#dropped && !this.ended) {
        close();
      } else if (wanted && this.#frame && this.#frame !== sent) {
        const event = this.#eventBetween(sent, this.#frame, clocked);
        sent = this.#frame;
        send(event);
      } else if (wanted && this.ended) {
        send(encodeEvent("end", { outcome: this.latest.outcome, notes: this.#notes }));
        close();
      }
    };

    const heartbeat = setInterval(() => wanted && send(encode(HEARTBEAT)), heartbeatMs);
    this.listeners.add(serve);
    left.addEventListener("abort", close);
    const start = (given: typeof controller): void => {
      controller = given;
      // Some servers hold the headers back until there is a body.
      if (!this.#frame) send(encode(HEARTBEAT));
      if (left.aborted) close();
    };
    const pull = (): void => {
      wanted = true;
      serve();
    };
    return new ReadableStream({ start, pull, cancel: release }, { highWaterMark: 0 });
  }

  /** Stops serving the run. It stays subscribed, since a wrapped command is stopped when its last subscriber leaves. */
  drop(): void {
    this.#dropped = true;
    if (!this.ended) [this.latest, this.#frame, this.#encoded] = [NOTHING_YET, undefined, new WeakMap()];
    clearTimeout(this.#cooldown);
    for (const listener of this.listeners) listener();
  }

  /** The event that brings a subscriber up to the frame from the given report, or from none. */
  #eventBetween(older: ProgressReport | undefined, frame: ProgressReport, clocked: boolean): Uint8Array {
    const event =
      this.#encoded.get(older ?? this) ??
      (older ? encodeEvent("patch", patchBetween(older, frame)) : encodeEvent("report", frame));
    this.#encoded.set(older ?? this, event);
    if (!clocked || !this.#clock || this.ended) return event;
    // At a great speed the time can pass the last that a date holds, and is then null.
    return joinBytes(encodeEvent("clock", { time: new Date(timeNow(this.#clock)), speed: this.#clock.speed }), event);
  }

  #publish(): void {
    clearTimeout(this.#cooldown);
    this.#cooldown = undefined;
    const changed = this.#frame !== this.latest;
    if (changed) [this.#frame, this.#encoded] = [this.latest, new WeakMap()];
    if (changed || this.ended) for (const listener of this.listeners) listener();
    const pause = Math.max(MIN_FRAME_MS, this.listeners.size * FRAME_MS_A_SUBSCRIBER);
    if (changed && !this.ended) this.#cooldown = setTimeout(() => this.#publish(), pause);
  }
}
