import { type Difference, differenceOf } from "../report/diff.js";
import { isOnObject } from "../report/operation.js";
import type { Operation, ProgressReport } from "../report/schema.js";
import { sourceOf } from "../report/snapshot.js";
import { stageLabel } from "./words.js";

export interface Awaited {
  operation: Operation;
  waitedMs: number;
}

/** Follows a stream of reports for a view, at a cost in proportion to each change. */
export class Watcher {
  report: ProgressReport | undefined;
  /** The stage that started last. */
  stage: string | undefined;
  /** Waits that failed and then recovered, which only the stream shows. */
  readonly recovered = new Map<string, Operation>();
  readonly #running = new Map<string, { operation: Operation; seenAt: number }>();
  /** The log's latest time, and the wall clock when it was seen. */
  #clock: { time: string; seenAt: number } | undefined;

  /** `speed`: how much faster than the wall clock the log's own clock runs. */
  constructor(
    private readonly now: () => number,
    private readonly speed = 1,
  ) {}

  /** Takes the next report, and returns what changed. */
  next(report: ProgressReport): Difference["changed"] {
    const { changed, removed } = differenceOf(this.report, report);
    this.report = report;
    const time = sourceOf(report).time;
    if (time && time !== this.#clock?.time) this.#clock = { time, seenAt: this.now() };
    for (const { id } of removed) {
      this.#running.delete(id);
      this.recovered.delete(id);
    }
    for (const { before, after } of changed) this.#note(before, after);
    return changed;
  }

  #note(before: Operation | undefined, operation: Operation): void {
    const { id, type, status, reason } = operation;
    if (type === "StageStart" && status === "Completed" && before?.status !== status) this.stage = stageLabel(id);
    if ((status === "Progressing" && isOnObject(operation)) || (status === "Pending" && reason === "Paused")) {
      this.#running.set(id, { operation, seenAt: this.#running.get(id)?.seenAt ?? this.now() });
    } else if (before && before.status !== status) {
      this.#running.delete(id);
    }
    if (before?.status === "Failed" && status !== "Failed") this.recovered.set(id, operation);
    else if (status === "Failed") this.recovered.delete(id);
    if (status === "Pending" && reason !== "Paused") this.#running.delete(id);
  }

  get awaitedCount(): number {
    return this.#running.size;
  }

  /** What is under way or paused, longest first. */
  awaited(most: number): Awaited[] {
    const now = this.now();
    const logNow = this.#clock && Date.parse(this.#clock.time) + (now - this.#clock.seenAt) * this.speed;
    const awaited: Awaited[] = [];
    for (const { operation, seenAt } of this.#running.values()) {
      if (awaited.length >= most) break;
      const { startedAt } = operation;
      awaited.push({ operation, waitedMs: logNow && startedAt ? logNow - Date.parse(startedAt) : now - seenAt });
    }
    return awaited;
  }
}
