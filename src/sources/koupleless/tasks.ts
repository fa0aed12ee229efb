import type { Key, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import type { ObjectRef } from "../../kube/identity.js";
import { isFinished } from "../../report/operation.js";
import type { OperationType } from "../../report/schema.js";

export interface Stage {
  start: Key;
  end: Key;
}

/** The operations of one plan, remembering which are unfinished so that they can be failed or superseded together. */
export class Tasks {
  readonly #unfinished = new Set<Key>();
  readonly #stages: Stage[] = [];
  #started = 0;
  #finished = 0;

  constructor(readonly plan: PlanWriter) {}

  /** Lists a stage, with what `fill` adds to it. */
  stage<Result>(name: string, fill: (stage: Key) => Result): Result & { index: number } {
    const start = this.plan.addStage(name);
    const result = fill(start);
    const index = this.#stages.push({ start, end: this.plan.sealStage(name, start) }) - 1;
    return { ...result, index };
  }

  /** The stage that is under way, or else the first. */
  get currentStage(): Key | undefined {
    return this.#stages[Math.max(0, this.#started - 1)]?.start;
  }

  /** Starts the stages up to one, and finishes those before it, or it as well. */
  reach(index: number, past = false): void {
    while (this.#started <= index || this.#finished < index + Number(past)) {
      const starting = this.#started === this.#finished;
      const stage = this.#stages[starting ? this.#started++ : this.#finished++];
      if (stage)
        this.plan.write(
          starting
            ? { kind: "start-stage", key: stage.start, serial: false }
            : { kind: "finish-stage", key: stage.end },
        );
    }
  }

  add(type: OperationType, subject: ObjectRef | string, place: Parameters<PlanWriter["add"]>[2]): Key {
    const key = this.plan.add(type, subject, place);
    this.#unfinished.add(key);
    return key;
  }

  set(key: Key, progress: Progress & Required<Pick<Progress, "status">>): void {
    this.plan.update(key, { message: "", ...progress });
    if (isFinished(progress.status)) this.#unfinished.delete(key);
    else this.#unfinished.add(key);
  }

  isUnfinished(key: Key): boolean {
    return this.#unfinished.has(key);
  }

  supersede(keys: Iterable<Key> = this.#unfinished): void {
    for (const key of keys) if (this.#unfinished.delete(key)) this.plan.write({ kind: "supersede", key });
  }

  /** Fails one operation, and cancels the rest. Without a message it keeps its own, which says what it awaited. */
  fail(culprit: Key, reason: "Error" | "Timeout", message: string | undefined): void {
    this.plan.update(culprit, { status: "Failed", reason, message });
    this.#unfinished.delete(culprit);
    for (const key of this.#unfinished)
      this.plan.update(key, { status: "Canceled", reason: "DependencyFailed", blockedBy: culprit });
    this.#unfinished.clear();
  }
}
