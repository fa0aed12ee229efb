import { type Difference, differenceOf } from "../report/diff.js";
import { isAwaited, stageLabel } from "../report/operation.js";
import type { Operation, ProgressReport } from "../report/schema.js";
import { timeOf } from "../report/snapshot.js";

/** Follows a stream of reports for a view, at a cost in proportion to each change. */
export class Watcher {
  report: ProgressReport | undefined;
  /** The stage that started last. */
  stage: string | undefined;
  /** Waits that failed and then recovered, which only the stream shows. */
  readonly recovered = new Map<string, Operation>();
  /** When each running operation that has no time of its own was first seen. */
  readonly #seenAt = new Map<string, number>();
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
    const time = timeOf(report);
    if (time && time !== this.#clock?.time) this.#clock = { time, seenAt: this.now() };
    for (const { id } of removed) {
      this.#seenAt.delete(id);
      this.recovered.delete(id);
    }
    for (const { before, after } of changed) this.#note(before, after);
    return changed;
  }

  #note(before: Operation | undefined, operation: Operation): void {
    const { id, type, status } = operation;
    const was = before !== undefined && isUndated(before);
    if (isUndated(operation) !== was) {
      if (was) this.#seenAt.delete(id);
      else this.#seenAt.set(id, this.now());
    }
    if (status === before?.status) return;
    if (type === "StageStart" && status === "Completed") this.stage = stageLabel(id);
    if (before?.status === "Failed") this.recovered.set(id, operation);
    else if (status === "Failed") this.recovered.delete(id);
  }

  /** All that is under way or paused, in the plan's order, and a way to tell how long each has been. */
  awaited(): { operations: Operation[]; waitedMs(operation: Operation): number } {
    const now = this.now();
    const logNow = this.#clock ? Date.parse(this.#clock.time) + (now - this.#clock.seenAt) * this.speed : now;
    return {
      operations: this.report?.operations.filter(isAwaited) ?? [],
      waitedMs: ({ id, startedAt }) =>
        startedAt ? logNow - Date.parse(startedAt) : now - (this.#seenAt.get(id) ?? now),
    };
  }
}

function isUndated(operation: Operation): boolean {
  return !operation.startedAt && isAwaited(operation);
}
