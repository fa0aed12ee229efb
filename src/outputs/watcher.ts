import { type Difference, differenceOf } from "../report/diff.js";
import { type Circumstances, notesOf } from "../report/notes.js";
import { isAwaited, isFinished, isOnObject, isOnRelease } from "../report/operation.js";
import type { Operation, ProgressReport } from "../report/schema.js";
import { timeOf } from "../report/snapshot.js";
import { fullNameOf, summaryOf } from "../report/summary.js";
import { nameOf } from "../report/words.js";

type Tally = { all: number; open: number };

/** Follows a stream of reports for a view, at a cost in proportion to each change. */
export class Watcher {
  report: ProgressReport | undefined;
  /** The time of the input behind that report, if it has one. */
  time: string | undefined;
  /** Waits that failed and then recovered, which only the stream shows. */
  readonly #recovered = new Map<string, Operation>();
  readonly #contexts = new Set<string>();
  /** When each running operation that has no time of its own was first seen. */
  readonly #seenAt = new Map<string, number>();
  /** For each object, the number of its operations, and of those that have not finished. */
  readonly #tallies = new Map<string, Tally>();
  /** The same by position, until operations move. It spares most changes the lookup of a long key. */
  #talliesAt: (Tally | undefined)[] = [];
  #unfinished = 0;
  /** The log's latest time, and the wall clock when it was seen. */
  #clock: { time: string; ms: number; seenAt: number } | undefined;

  /** `speed`: how much faster than the wall clock the log's own clock runs. */
  constructor(private readonly speed = 1) {}

  /** Takes the next report, and returns what changed. */
  next(report: ProgressReport): Difference["changed"] {
    const { changed, removed, hasMoved } = differenceOf(this.report, report);
    if (hasMoved) this.#talliesAt = [];
    this.report = report;
    const time = timeOf(report);
    this.time = time;
    if (time && time !== this.#clock?.time) this.#clock = { time, ms: Date.parse(time), seenAt: Date.now() };
    for (const operation of removed) {
      this.#count(operation, -1, -openness(operation));
      this.#seenAt.delete(operation.id);
      this.#recovered.delete(operation.id);
    }
    for (const { before, after, position } of changed) {
      // A planned operation learns its cluster when its command starts.
      const moved = before !== undefined && before.scope?.server !== after.scope?.server;
      if (moved) this.#count(before, -1, -openness(before));
      const opened = openness(after) - (before && !moved ? openness(before) : 0);
      if (!before || moved) this.#talliesAt[position] = this.#count(after, 1, opened);
      else if (opened !== 0) this.#count(after, 0, opened, this.#talliesAt[position]);
      this.#note(before, after);
    }
    return changed;
  }

  /** How many objects there are, and how many of them have no work left. */
  get objects(): { total: number; finished: number } {
    return { total: this.#tallies.size, finished: this.#tallies.size - this.#unfinished };
  }

  #count(operation: Operation, added: number, opened: number, known?: Tally): Tally | undefined {
    if (!isOnObject(operation)) return undefined;
    const key = known ? "" : objectKeyOf(operation);
    const tally = known ?? this.#tallies.get(key) ?? { all: 0, open: 0 };
    this.#unfinished -= Math.sign(tally.open);
    tally.all += added;
    tally.open += opened;
    this.#unfinished += Math.sign(tally.open);
    if (tally.all === 0) this.#tallies.delete(key);
    else if (tally.all === added) this.#tallies.set(key, tally);
    return tally;
  }

  /** How long an operation has been under way, by the log's clock if it has one. */
  waitedMs({ id, startedAt }: Operation): number {
    const now = Date.now();
    const logNow = this.#clock ? this.#clock.ms + (now - this.#clock.seenAt) * this.speed : now;
    return startedAt ? logNow - Date.parse(startedAt) : now - (this.#seenAt.get(id) ?? now);
  }

  #note(before: Operation | undefined, operation: Operation): void {
    const { id, status, scope } = operation;
    if (scope?.context) this.#contexts.add(scope.context);
    const [was, is] = [before !== undefined && isUndated(before), isUndated(operation)];
    if (is && !was) this.#seenAt.set(id, Date.now());
    if (was && !is) this.#seenAt.delete(id);
    if (status === before?.status) return;
    if (before?.status === "Failed" && status !== "Canceled") this.#recovered.set(id, operation);
    else if (status === "Failed" || status === "Canceled") this.#recovered.delete(id);
  }

  /** The closing notes, if it has had a report. */
  notes(exit: Circumstances["exit"]): string[] | undefined {
    const { report } = this;
    return report && notesOf(report, summaryOf(report), { recovered: [...this.#recovered.values()], exit });
  }

  /** An operation's object, and its context once the run has acted in several. */
  nameOf(operation: Operation): string {
    const context = this.#contexts.size > 1 ? operation.scope?.context : undefined;
    return fullNameOf({ name: nameOf(operation, true), context });
  }
}

/** An object's operations have the same id but for their plan and type. */
function objectKeyOf({ id, scope }: Operation): string {
  const tail = id.slice(id.indexOf("/1/") + "/1/".length);
  return scope?.server ? tail.slice(tail.indexOf("/")) + scope.server : tail;
}

/** What the operation adds to its object's count of unfinished ones. */
function openness({ status }: Operation): number {
  return isFinished(status) ? 0 : 1;
}

function isUndated(operation: Operation): boolean {
  if (operation.startedAt) return false;
  return isAwaited(operation) || (operation.status === "Progressing" && isOnRelease(operation));
}
