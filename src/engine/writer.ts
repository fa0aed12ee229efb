import type { ObjectRef } from "../kube/identity.js";
import { NO_OBJECT, operationId, stageId } from "../report/operation.js";
import type { OperationType } from "../report/schema.js";
import type { Close, DatedChange, Doubt, Key, PlanChange, Progress, Step } from "./model/change.js";

/** Where an operation goes in the graph, and its verb if it has one. */
interface Place {
  iteration?: number;
  stage?: Key;
  after?: Key;
  verb?: string;
}

/** What a source writes its plans with. It gathers changes, gives operations their ids and keys, and emits steps. */
export class PlanWriter {
  #changes: DatedChange[] | undefined;
  #lastKey = 0;
  #doubt: string | undefined;

  constructor(private readonly emit: (step: Step) => void) {}

  get hasChanges(): boolean {
    return this.#changes !== undefined;
  }

  get isInDoubt(): boolean {
    return this.#doubt !== undefined;
  }

  /** Ends a step, if anything has changed since the last. */
  flush(time: string | undefined): void {
    const changes = this.#changes;
    this.#changes = undefined;
    if (changes) this.emit({ time, changes });
  }

  write(change: PlanChange): void {
    if (change.kind === "open") this.#lastKey = 0;
    if (this.#changes) this.#changes.push(change);
    else this.#changes = [change];
  }

  /** Notes a reason, if there is one, to doubt the plan that closes next. The first reason is the one that is given. */
  doubt(reason: string | undefined): void {
    this.#doubt ??= reason;
  }

  /** Ends the plan. `until` says what settles its doubt, if it has one. */
  close(details: Omit<Close, "kind"> = {}, until: Doubt["until"] = "retried"): void {
    if (this.#doubt) this.write({ kind: "doubt", message: this.#doubt, until });
    this.#doubt = undefined;
    this.write({ kind: "close", ...details });
  }

  /** Dates the changes that `work` writes at `time`, if that is known, and not at the time of their step. */
  backdate(time: string | undefined, work: () => void): void {
    const from = this.#changes?.length ?? 0;
    work();
    if (time) for (const change of this.#changes?.slice(from) ?? []) change.time ??= time;
  }

  update(key: Key, progress: Progress): void {
    this.write({ kind: "update", key, progress });
  }

  /** Plans an operation on an object or, for a release, under a name. No two of a plan may get the same id. */
  add(type: OperationType, subject: ObjectRef | string, place: Place): Key {
    const object = typeof subject === "string" ? NO_OBJECT : subject;
    return this.#add(operationId(type, place.iteration ?? 0, subject), type, object, place);
  }

  /** Lists a stage's start. */
  addStage(name: string, after?: Key): Key {
    return this.#add(stageId(name, "start"), "StageStart", NO_OBJECT, { after });
  }

  /** Lists a stage's end, after its operations. */
  sealStage(name: string, stage: Key): Key {
    return this.#add(stageId(name, "end"), "StageEnd", NO_OBJECT, { stage });
  }

  #add(id: string, type: OperationType, object: ObjectRef, { iteration = 0, stage, after, verb }: Place): Key {
    const key = ++this.#lastKey;
    this.write({ kind: "add", key, id, type, iteration, object, stage, after, verb });
    return key;
  }
}
