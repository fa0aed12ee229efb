import type { Key, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { exactKey } from "../../kube/identity.js";
import { isFinished } from "../../report/operation.js";
import type { OperationType } from "../../report/schema.js";
import { PRUNE } from "../../report/standing.js";
import type { Finding, Target } from "./signal.js";

/** The latest try at applying or deleting one object for one request: an action, and the wait after it. */
export interface Attempt extends Finding {
  readonly target: Target;
  readonly deletion: boolean;
  /** Its operations, while its plan is open. */
  keys?: { action: Key; wait: Key };
  /** Whether a newer request has taken the object over. */
  replaced?: boolean;
}

const STAGE = "resources";
/** A plan with this many finished attempts, and few others, gives way to a new one. */
const PLAN_SIZE = 1000;

export const isSettled = ({ wait, replaced }: Attempt): boolean => replaced || isFinished(wait.status ?? "Pending");
export const hasFailed = ({ action, wait }: Attempt): boolean => action.status === "Failed" || wait.status === "Failed";

/** The open plan: one stage, in which each attempt at an object, and each release of a bundle, has the next iteration. */
export class Attempts {
  /** Nothing while no plan is open. */
  stage: Key | undefined;
  readonly unsettled = new Set<Attempt>();
  readonly #latest = new Map<string, { attempt: Attempt; iteration: number }>();
  readonly #releases = new Map<string, { key: Key; iteration: number; type: OperationType; ended?: boolean }>();

  constructor(private readonly plan: PlanWriter) {}

  open(): Key {
    if (this.stage) return this.stage;
    this.plan.write({ kind: "open", planned: false, unannounced: true });
    this.stage = this.plan.addStage(STAGE);
    this.plan.write({ kind: "start-stage", key: this.stage, serial: false });
    return this.stage;
  }

  /** Gives an attempt new operations, in place of its own or of any other's at the same object. */
  list(attempt: Attempt, type: OperationType = attempt.deletion ? "Delete" : "Apply"): void {
    const stage = this.open();
    const { ref, hasStatus } = attempt.target;
    const previous = this.#latest.get(exactKey(ref));
    if (previous) this.replace(previous.attempt);
    const iteration = previous ? previous.iteration + 1 : 0;
    this.#latest.set(exactKey(ref), { attempt, iteration });
    const action = this.plan.add(type, ref, { stage, iteration, verb: attempt.deletion ? PRUNE : undefined });
    const wait = attempt.deletion ? "TrackAbsence" : hasStatus ? "TrackReadiness" : "TrackPresence";
    attempt.keys = { action, wait: this.plan.add(wait, ref, { stage, iteration, after: action }) };
    attempt.replaced = false;
    this.set(attempt, attempt);
  }

  set(attempt: Attempt, { action, wait }: Finding): void {
    Object.assign(attempt, { action, wait });
    if (!attempt.keys) return;
    this.plan.update(attempt.keys.action, action);
    this.plan.update(attempt.keys.wait, wait);
    if (isSettled(attempt)) this.unsettled.delete(attempt);
    else this.unsettled.add(attempt);
  }

  replace(attempt: Attempt): void {
    for (const key of Object.values(attempt.keys ?? {})) this.plan.write({ kind: "supersede", key });
    attempt.keys = undefined;
    attempt.replaced = true;
    this.unsettled.delete(attempt);
  }

  /** Starts a release of a bundle in place of the one before. */
  startRelease(id: string, type: OperationType): void {
    const previous = this.#releases.get(id);
    if (previous) this.plan.write({ kind: "supersede", key: previous.key });
    const iteration = previous ? previous.iteration + 1 : 0;
    this.#releases.set(id, { key: this.plan.add(type, id, { stage: this.open(), iteration }), iteration, type });
  }

  setRelease(id: string, progress: Progress): void {
    const release = this.#releases.get(id);
    if (!release) return;
    release.ended = progress.status !== "Progressing";
    this.plan.update(release.key, progress);
  }

  close(): void {
    // With no work left here, a release that has not ended has lost its objects to another bundle, or to the next plan.
    for (const { key, ended } of this.#releases.values())
      if (!ended && this.unsettled.size === 0) this.plan.write({ kind: "supersede", key });
    const end = this.stage && this.plan.sealStage(STAGE, this.stage);
    if (end && this.unsettled.size === 0) this.plan.write({ kind: "finish-stage", key: end });
    this.plan.close();
    for (const { attempt } of this.#latest.values()) attempt.keys = undefined;
    for (const collection of [this.#latest, this.#releases, this.unsettled]) collection.clear();
    this.stage = undefined;
  }

  /** Moves what is unfinished to a new plan, so that one stuck object cannot keep all finished ones for good. */
  rollOverIfLarge(): void {
    if (this.unsettled.size === 0 || this.#latest.size <= PLAN_SIZE + 2 * this.unsettled.size) return;
    const moved = [...this.unsettled];
    const releases = [...this.#releases].filter(([, { ended }]) => !ended);
    for (const attempt of moved) this.replace(attempt);
    this.close();
    for (const [id, { type }] of releases) {
      this.startRelease(id, type);
      this.setRelease(id, { status: "Progressing" });
    }
    for (const attempt of moved) this.list(attempt);
  }
}
