import type { Key, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { exactKey, type Identifier, ObjectIndex, type ObjectRef, refOf } from "../../kube/identity.js";
import { isFinished } from "../../report/operation.js";
import type { Status } from "../../report/schema.js";

/** The operation that applies or deletes one object of a release, or waits for it. */
export interface Task extends ObjectRef {
  readonly role: Role;
  readonly key: Key;
  readonly stage: string;
  status: Status;
  /** The wait for the same object. */
  wait?: Task;
}

export type Role = keyof typeof TYPES;

type Stage = { readonly name: string; readonly start: Key; end?: Key };

const TYPES = { hook: "Apply", object: "Apply", removal: "Delete", wait: "TrackReadiness" } as const;

/** The stages and operations of one release. They are listed ahead if its record is known, and otherwise as they are met. */
export class ReleasePlan {
  readonly all: Task[] = [];
  /** Of all but the waits. */
  readonly #index = new ObjectIndex<Task>();
  readonly #stages: Stage[] = [];
  readonly #iterations = new Map<string, number>();
  /** The position of the stage that is under way. */
  #current = -1;

  constructor(
    private readonly plan: PlanWriter,
    private readonly verbOf: (role: Role) => string | undefined,
  ) {}

  get current(): string | undefined {
    return this.#stages[this.#current]?.name;
  }

  /** The stage of that name, which is listed if it is new. */
  stage(name: string): Stage {
    const known = this.#stages.find((it) => it.name === name);
    if (known) return known;
    this.seal();
    const stage = { name, start: this.plan.addStage(name) };
    this.#stages.push(stage);
    return stage;
  }

  /** Lists the end of the last stage. */
  seal(): void {
    const last = this.#stages.at(-1);
    if (last) last.end ??= this.plan.sealStage(last.name, last.start);
  }

  /** Moves on to a stage, or past them all. Helm stops at its first failure, so all that came before has succeeded. */
  reach(stage?: string): void {
    const target = stage ? this.#stages.indexOf(this.stage(stage)) : this.#stages.length;
    if (!stage) this.seal();
    for (; this.#current < target; this.#current++) {
      const [over, next] = [this.#stages[this.#current], this.#stages[this.#current + 1]];
      this.completeStage();
      if (over?.end) this.plan.write({ kind: "finish-stage", key: over.end });
      if (next) this.plan.write({ kind: "start-stage", key: next.start, serial: false });
    }
  }

  /** The latest action on what may be this object. */
  find(identifier: Identifier, ...roles: Role[]): Task | undefined {
    return this.#index.find(refOf(identifier), (it) => roles.includes(it.role));
  }

  add(identifier: Identifier, role: Role, stage: string): Task {
    const action = this.#list(refOf(identifier), role, stage);
    this.#index.add(action);
    return action;
  }

  /** The wait that follows an action, which is listed in the stage if it is new. */
  waitOf(action: Task, stage: string): Task {
    action.wait ??= this.#list(action, "wait", stage, this.stage(stage).end ? undefined : action.key);
    return action.wait;
  }

  set(task: Task, progress: Progress): void {
    task.status = progress.status ?? task.status;
    this.plan.update(task.key, progress);
  }

  /** Completes what has not ended in the stage that is under way. */
  completeStage(): void {
    for (const task of this.all)
      if (task.stage === this.current && !isFinished(task.status)) this.set(task, { status: "Completed", message: "" });
  }

  #list({ Group, Version, Kind, name, namespace }: ObjectRef, role: Role, stage: string, after?: Key): Task {
    const object = { Group, Version, Kind, name, namespace };
    // One hook can run both before and after.
    const id = `${TYPES[role]} ${exactKey(object)}`;
    const iteration = this.#iterations.get(id) ?? 0;
    this.#iterations.set(id, iteration + 1);
    const place = { stage: this.stage(stage).start, iteration, after, verb: this.verbOf(role) };
    const task: Task = { role, key: this.plan.add(TYPES[role], object, place), stage, status: "Pending", ...object };
    this.all.push(task);
    return task;
  }
}
