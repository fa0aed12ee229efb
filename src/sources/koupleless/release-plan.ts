import type { Key, PlanChange, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { isFinished } from "../../report/operation.js";

/** The keys of a stage's StageStart and StageEnd. */
export interface Stage {
  start: Key;
  end: Key;
}

/** The plan of one release. It runs its stages in order, and can fail or supersede all that is unfinished. */
export class ReleasePlan {
  /** The stage that started last, or else the first. */
  currentStage: Key | undefined;
  readonly #unfinished = new Set<Key>();
  /** The starts and ends of stages that have not been reached, in order. */
  readonly #ahead: Extract<PlanChange, { kind: "start-stage" | "finish-stage" }>[] = [];

  constructor(readonly writer: PlanWriter) {}

  /** Lists a stage, with what `fill` adds to it. */
  addStage<Keys>(name: string, fill: (stage: Key) => Keys): Keys & Stage {
    const start = this.writer.addStage(name);
    const keys = fill(start);
    const end = this.writer.sealStage(name, start);
    this.#ahead.push({ kind: "start-stage", key: start, serial: false }, { kind: "finish-stage", key: end });
    this.currentStage ??= start;
    return { ...keys, start, end };
  }

  /** Completes a stage's start or end, and all the starts and ends before it. */
  reach(key: Key): void {
    for (let next = this.#ahead[0]; next && next.key <= key; next = this.#ahead[0]) {
      this.#ahead.shift();
      this.writer.write(next);
      if (next.kind === "start-stage") this.currentStage = next.key;
    }
  }

  add(...operation: Parameters<PlanWriter["add"]>): Key {
    const key = this.writer.add(...operation);
    this.#unfinished.add(key);
    return key;
  }

  set(key: Key, progress: Progress & Required<Pick<Progress, "status">>): void {
    this.writer.update(key, { message: "", ...progress });
    if (isFinished(progress.status)) this.#unfinished.delete(key);
    else this.#unfinished.add(key);
  }

  supersede(keys: Iterable<Key> = this.#unfinished): void {
    for (const key of keys) if (this.#unfinished.delete(key)) this.writer.write({ kind: "supersede", key });
  }

  /**
   * Fails the first unfinished operation among `candidates`, or else the last of them, and cancels all others. With no
   * `message`, the failed operation keeps its own, which says what it was waiting for.
   */
  fail(candidates: Key[], reason: "Error" | "Timeout", message: string | undefined): void {
    const culprit = candidates.find((key) => this.#unfinished.has(key)) ?? (candidates.at(-1) as Key);
    this.set(culprit, { status: "Failed", reason, message });
    for (const key of this.#unfinished)
      this.writer.update(key, { status: "Canceled", reason: "DependencyFailed", blockedBy: culprit });
  }
}
