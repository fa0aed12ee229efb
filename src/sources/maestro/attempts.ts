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
  keys?: { action: Key; wait: Key };
  /** Whether a newer attempt has taken the object over. */
  replaced?: boolean;
}

const ASKED: Finding = {
  action: { status: "Progressing", message: "waiting for the agent" },
  wait: { status: "Pending" },
};
const STAGE = "resources";
/** A plan with this many finished attempts, and few others, gives way to a new one. */
const PLAN_SIZE = 1000;

export function isSettled({ finding, replaced }: Attempt): boolean {
  return replaced || isFinished(finding.wait.status ?? "Pending");
}

export function hasFailed({ finding }: Attempt): boolean {
  return finding.action.status === "Failed" || finding.wait.status === "Failed";
}

/** The open plan: one stage, in which each attempt at an object, and each release of a bundle, has the next iteration. */
export class Attempts {
  #stage: Key | undefined;
  readonly #latest = new Map<string, { attempt: Attempt; iteration: number }>();
  readonly #releases = new Map<string, { key: Key; iteration: number }>();
  readonly #unsettled = new Set<Attempt>();

  constructor(private readonly plan: PlanWriter) {}

  get isOpen(): boolean {
    return this.#stage !== undefined;
  }

  get allSettled(): boolean {
    return this.#unsettled.size === 0;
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
    return this.#list({ target, deletion, finding: ASKED }, type);
  }

  set(attempt: Attempt, finding: Finding): void {
    attempt.finding = finding;
    if (!attempt.keys) return;
    this.plan.update(attempt.keys.action, finding.action);
    this.plan.update(attempt.keys.wait, finding.wait);
    if (isSettled(attempt)) this.#unsettled.delete(attempt);
    else this.#unsettled.add(attempt);
  }

  replace(attempt: Attempt): void {
    attempt.replaced = true;
    this.#supersede(attempt);
  }

  /** Starts a release of a bundle in place of the one before. */
  startRelease(id: string, type: OperationType): void {
    const previous = this.#releases.get(id);
    if (previous) this.plan.write({ kind: "supersede", key: previous.key });
    const iteration = previous ? previous.iteration + 1 : 0;
    this.#releases.set(id, { key: this.plan.add(type, id, { stage: this.open(), iteration }), iteration });
  }

  setRelease(id: string, progress: Progress): void {
    const release = this.#releases.get(id);
    if (release) this.plan.update(release.key, progress);
  }

  close(): void {
    if (this.#stage) {
      const end = this.plan.sealStage(STAGE, this.#stage);
      if (this.allSettled) this.plan.write({ kind: "finish-stage", key: end });
    }
    this.plan.close();
    for (const { attempt } of this.#latest.values()) attempt.keys = undefined;
    for (const collection of [this.#latest, this.#releases, this.#unsettled]) collection.clear();
    this.#stage = undefined;
  }

  /** Moves what is unfinished to a new plan, so that one stuck object cannot keep all finished ones for good. */
  rollOverIfLarge(): void {
    if (this.allSettled || this.#latest.size <= PLAN_SIZE + 2 * this.#unsettled.size) return;
    const unsettled = [...this.#unsettled];
    for (const attempt of unsettled) this.#supersede(attempt);
    this.close();
    for (const attempt of unsettled) this.#list(attempt);
  }

  #list(attempt: Attempt, type: OperationType = attempt.deletion ? "Delete" : "Apply"): Attempt {
    const stage = this.open();
    const { ref, hasStatus } = attempt.target;
    const previous = this.#latest.get(exactKey(ref));
    if (previous) this.replace(previous.attempt);
    const iteration = previous ? previous.iteration + 1 : 0;
    this.#latest.set(exactKey(ref), { attempt, iteration });
    const action = this.plan.add(type, ref, { stage, iteration, verb: attempt.deletion ? PRUNE : undefined });
    const wait = attempt.deletion ? "TrackAbsence" : hasStatus ? "TrackReadiness" : "TrackPresence";
    attempt.keys = { action, wait: this.plan.add(wait, ref, { stage, iteration, after: action }) };
    this.set(attempt, attempt.finding);
    return attempt;
  }

  #supersede(attempt: Attempt): void {
    for (const key of Object.values(attempt.keys ?? {})) this.plan.write({ kind: "supersede", key });
    attempt.keys = undefined;
    this.#unsettled.delete(attempt);
  }
}
