import type { Key, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { exactKey } from "../../kube/identity.js";
import { isFinished } from "../../report/operation.js";
import type { OperationType } from "../../report/schema.js";
import { PRUNE } from "../../report/standing.js";
import type { Finding, Target } from "./signal.js";

/** One try at applying or deleting one object: an action, and the wait after it. */
export interface Attempt {
  readonly target: Target;
  readonly deletion: boolean;
  finding: Finding;
  /** Its operations, while its plan is open. */
  keys: { action: Key; track: Key } | undefined;
  /** Whether a newer attempt has taken the object over. */
  replaced: boolean;
}

const ASKED: Finding = {
  action: { status: "Progressing", message: "waiting for the agent" },
  track: { status: "Pending" },
};
const STAGE = "resources";
/** A plan with this many finished attempts, and few others, gives way to a new one. */
const PLAN_SIZE = 1000;

export function isSettled({ finding }: Attempt): boolean {
  return isFinished(finding.track.status ?? "Pending");
}

export function hasFailed({ finding }: Attempt): boolean {
  return finding.action.status === "Failed" || finding.track.status === "Failed";
}

/** The open plan: one stage, in which each attempt at an object has the next iteration. */
export class Attempts {
  #stage: Key | undefined;
  readonly #latest = new Map<string, Attempt>();
  readonly #iterations = new Map<string, number>();
  readonly #unsettled = new Set<Attempt>();
  /** Counts the plans, so that a key from an earlier one is not used in this. */
  generation = 0;

  constructor(readonly plan: PlanWriter) {}

  get isOpen(): boolean {
    return this.#stage !== undefined;
  }

  get allSettled(): boolean {
    return this.#unsettled.size === 0;
  }

  get isOvergrown(): boolean {
    return this.#latest.size > PLAN_SIZE + 2 * this.#unsettled.size;
  }

  open(): Key {
    if (this.#stage) return this.#stage;
    this.plan.write({ kind: "open", planned: false, unannounced: true });
    this.#stage = this.plan.addStage(STAGE);
    this.plan.write({ kind: "start-stage", key: this.#stage, serial: false });
    return this.#stage;
  }

  /** Starts an attempt in place of any other at the same object. */
  start(target: Target, deletion: boolean, type?: OperationType): Attempt {
    const attempt: Attempt = { target, deletion, finding: ASKED, keys: undefined, replaced: false };
    this.#list(attempt, type);
    return attempt;
  }

  addRelease(type: OperationType, id: string): Key {
    const stage = this.open();
    return this.plan.add(type, id, { stage, iteration: this.#nextIteration(id) });
  }

  set(attempt: Attempt, finding: Finding, action: Progress = finding.action): void {
    attempt.finding = finding;
    if (!attempt.keys) return;
    this.plan.update(attempt.keys.action, action);
    this.plan.update(attempt.keys.track, finding.track);
    if (isSettled(attempt)) this.#unsettled.delete(attempt);
    else this.#unsettled.add(attempt);
  }

  replace(attempt: Attempt): void {
    attempt.replaced = true;
    this.#supersede(attempt);
  }

  close(): void {
    if (this.#stage) {
      const end = this.plan.sealStage(STAGE, this.#stage);
      if (this.allSettled) this.plan.write({ kind: "finish-stage", key: end });
    }
    this.plan.close();
    for (const attempt of this.#latest.values()) attempt.keys = undefined;
    for (const collection of [this.#latest, this.#iterations, this.#unsettled]) collection.clear();
    this.#stage = undefined;
    this.generation++;
  }

  /** Moves what is unfinished to a new plan, so that one stuck object cannot keep all finished ones for good. */
  rollOver(): void {
    const unsettled = [...this.#unsettled];
    for (const attempt of unsettled) this.#supersede(attempt);
    this.close();
    for (const attempt of unsettled) this.#list(attempt);
  }

  #list(attempt: Attempt, type: OperationType = attempt.deletion ? "Delete" : "Apply"): void {
    const stage = this.open();
    const { ref, hasStatus } = attempt.target;
    const name = exactKey(ref);
    const previous = this.#latest.get(name);
    if (previous) this.replace(previous);
    this.#latest.set(name, attempt);
    const iteration = this.#nextIteration(name);
    const action = this.plan.add(type, ref, { stage, iteration, verb: attempt.deletion ? PRUNE : undefined });
    const wait = attempt.deletion ? "TrackAbsence" : hasStatus ? "TrackReadiness" : "TrackPresence";
    attempt.keys = { action, track: this.plan.add(wait, ref, { stage, iteration, after: action }) };
    this.set(attempt, attempt.finding);
  }

  #supersede(attempt: Attempt): void {
    for (const key of Object.values(attempt.keys ?? {})) this.plan.write({ kind: "supersede", key });
    attempt.keys = undefined;
    this.#unsettled.delete(attempt);
  }

  #nextIteration(name: string): number {
    const iteration = this.#iterations.get(name) ?? 0;
    this.#iterations.set(name, iteration + 1);
    return iteration;
  }
}
