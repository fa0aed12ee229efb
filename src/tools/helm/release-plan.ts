import type { Key, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { exactKey, type Identifier, ObjectIndex, type ObjectRef, refOf } from "../../kube/identity.js";
import { isFinished } from "../../report/operation.js";
import type { Status } from "../../report/schema.js";
import { HOOK } from "../../report/standing.js";

export interface Task {
  readonly key: Key;
  readonly stage: Stage;
  status: Status;
}

/** One object of a release: its apply or deletion, and its wait. */
export interface Item extends ObjectRef {
  readonly role: Role;
  action?: Task;
  wait?: Task;
}

export type Role = "hook" | "object" | "removal";

export interface Stage {
  readonly name: string;
  readonly start: Key;
  end?: Key;
  readonly tasks: Task[];
}

/** The stages and operations of one release. They are listed ahead if its record is known, and otherwise as they are met. */
export class ReleasePlan {
  readonly items: Item[] = [];
  readonly #index = new ObjectIndex<Item>();
  readonly #stages: Stage[] = [];
  readonly #iterations = new Map<string, number>();
  /** The position of the stage that is under way. */
  #current = -1;

  constructor(private readonly plan: PlanWriter) {}

  get current(): Stage | undefined {
    return this.#stages[this.#current];
  }

  /** The stage of that name, which is listed if it is new. */
  stage(name: string): Stage {
    const known = this.#stages.find((it) => it.name === name);
    if (known) return known;
    this.seal();
    const stage = { name, start: this.plan.addStage(name), tasks: [] };
    this.#stages.push(stage);
    return stage;
  }

  /** Lists the end of the last stage. */
  seal(): void {
    const last = this.#stages.at(-1);
    if (last) last.end ??= this.plan.sealStage(last.name, last.start);
  }

  /** Moves on to a stage, or past them all. Helm stops at its first failure, so all that came before has succeeded. */
  reach(stage?: Stage): void {
    const target = stage ? this.#stages.indexOf(stage) : this.#stages.length;
    if (!stage) this.seal();
    for (; this.#current < target; this.#current++) {
      const [over, next] = [this.current, this.#stages[this.#current + 1]];
      this.complete(over?.tasks ?? []);
      if (over?.end) this.plan.write({ kind: "finish-stage", key: over.end });
      if (next) this.plan.write({ kind: "start-stage", key: next.start, serial: false });
    }
  }

  /** The latest item that may be this object. */
  find(identifier: Identifier, accept?: (item: Item) => boolean): Item | undefined {
    return this.#index.find(refOf(identifier), accept);
  }

  add(identifier: Identifier, role: Role, stage: Stage, verb = role === "hook" ? HOOK : undefined): Item {
    const item: Item = { role, ...refOf(identifier) };
    item.action = this.#addTask(role === "removal" ? "Delete" : "Apply", item, stage, verb);
    this.items.push(item);
    this.#index.add(item);
    return item;
  }

  addWait(item: Item, stage: Stage): Task {
    item.wait ??= this.#addTask("TrackReadiness", item, stage);
    return item.wait;
  }

  set(task: Task | undefined, progress: Progress): void {
    if (!task) return;
    task.status = progress.status ?? task.status;
    this.plan.update(task.key, progress);
  }

  /** Completes those of the tasks that have not ended. */
  complete(tasks: readonly Task[]): void {
    for (const task of tasks) if (!isFinished(task.status)) this.set(task, { status: "Completed", message: "" });
  }

  #addTask(type: "Apply" | "Delete" | "TrackReadiness", item: Item, stage: Stage, verb?: string): Task {
    const { Group, Version, Kind, name, namespace } = item;
    // One hook can run both before and after.
    const id = `${type} ${exactKey(item)}`;
    const iteration = this.#iterations.get(id) ?? 0;
    this.#iterations.set(id, iteration + 1);
    const after = type === "TrackReadiness" && !stage.end ? item.action?.key : undefined;
    const place = { stage: stage.start, iteration, after, verb };
    const key = this.plan.add(type, { Group, Version, Kind, name, namespace }, place);
    const task: Task = { key, stage, status: "Pending" };
    stage.tasks.push(task);
    return task;
  }
}
