import type { Key } from "../../engine/model/change.js";
import { PRUNE } from "../../report/standing.js";
import type { Census } from "./fleet.js";
import type { ReleasePlan, Stage } from "./release-plan.js";
import type { DeploymentState } from "./states.js";

export type ReleaseType = "CreateRelease" | "UpdateRelease" | "DeleteRelease";

/** Far more than any real release has. The last of them then stands for the rest. */
const MAX_BATCHES = 10_000;

/** The type and verb of a batch's two operations. A scale-down's verbs keep it from clearing other failures. */
const WORK = {
  install: { launch: ["Apply"], wait: ["TrackReadiness"] },
  shrink: { launch: ["Apply", "scale"], wait: ["TrackReadiness", "wait for scale"] },
  drain: { launch: ["Delete"], wait: ["TrackAbsence", PRUNE] },
} as const;

interface Batch extends Stage {
  launch: Key;
  wait: Key;
  /** How many Modules there should be after it, if it installs any. */
  size: number;
}

/** How far a release has got. */
interface Position {
  state: DeploymentState;
  census: Census | undefined;
  launches: number;
  /** Whether the controller has launched all that it means to, and whether all of that has happened. */
  requested: boolean;
  done: boolean;
  pause: string | undefined;
}

/** The batches of one release: a stage for each, with its launch and the wait for its Modules. */
export class Batches {
  readonly list: Batch[];
  /** Whether this is an upgrade with no count of its Modules. The old ones leaving can then pass for the new ones arriving. */
  untracked = false;
  readonly #installs: boolean;
  readonly #upgrade: boolean;
  #launched = 0;
  #finished = 0;
  /** The newest ModuleReplicaSet's size when the batch before the current one ended. */
  #size: number | undefined;

  constructor(
    private readonly plan: ReleasePlan,
    { ref, status, replicas, beta }: DeploymentState,
    type: ReleaseType,
  ) {
    const { realBatchCount = 0, originalDeltaReplicas: delta = 0, batchProgress } = status;
    // A deletion with nothing to drain leaves the last release's figures in the status.
    const count = type === "DeleteRelease" && delta >= 0 ? 0 : Math.min(realBatchCount, MAX_BATCHES);
    const work = WORK[type === "DeleteRelease" ? "drain" : delta < 0 ? "shrink" : "install"];
    const [before, step] = [Math.max(0, replicas - delta), Math.ceil(delta / realBatchCount)];
    this.#installs = work === WORK.install;
    // An upgrade fills a new ModuleReplicaSet from nothing, and clears `batchProgress`.
    this.#upgrade = this.#installs && count > 0 && type === "UpdateRelease" && (before === 0 || !batchProgress);
    this.#size = before;
    this.list = Array.from({ length: count }, (_, iteration) =>
      plan.addStage(`batch-${iteration + 1}`, (stage) => {
        const launch = plan.add(work.launch[0], ref, { stage, iteration, verb: work.launch[1] });
        const wait = plan.add(work.wait[0], ref, { stage, iteration, verb: work.wait[1], after: launch });
        return { launch, wait, size: beta ? 1 + iteration * step : before + (iteration + 1) * step };
      }),
    );
  }

  /** Brings the operations in line with the position. */
  show(position: Position): void {
    const { plan, list } = this;
    const { census, launches, requested, done, pause } = position;
    // If the first count of Modules comes late, the earlier batches are judged again by it.
    if (this.untracked && census) this.#launched = this.#finished = 0;
    this.untracked = this.#upgrade && !census;

    const launched = Math.min(launches, list.length);
    for (const { launch, wait } of list.slice(this.#launched, launched)) {
      plan.set(launch, { status: "Completed" });
      plan.set(wait, { status: "Progressing", message: this.#waitingFor(this.#launched++, position) });
    }

    // The last batch's stage stays open until the plan closes, since the release can still turn out not to be done.
    const last = launched === list.length || requested ? list[launched - 1] : undefined;
    for (const batch of list.slice(this.#finished, launched)) {
      plan.reach(batch.start);
      if (!done && (batch === last || !this.#isOver(batch, position))) break;
      const notTracked = { status: "Canceled", reason: "Skipped", message: "not tracked" } as const;
      plan.set(batch.wait, this.untracked ? notTracked : { status: "Completed" });
      if (batch === last) break;
      plan.reach(batch.end);
      this.#finished++;
      this.#size = census?.wanted;
    }
    for (const i of !done && this.#finished < launched ? [this.#finished, launched - 1] : []) {
      const message = (last && pause) ?? this.#waitingFor(i, position);
      plan.set((list[i] as Batch).wait, { status: "Progressing", message });
    }

    const next = list[launched];
    if (next) plan.set(next.launch, { status: "Pending", ...(pause && { reason: "Paused", message: pause }) });
  }

  /** Whether the first unfinished batch is over, if it is not the release's last. */
  #isOver({ size }: Batch, { census, state }: Position): boolean {
    // The controller can launch the next batch though none of this one has been installed.
    if (census && this.#installs) return census.complete || census.available >= size;
    if (this.#finished < this.#launched - 1) return true;
    if (census?.wanted === undefined) return state.status.batchProgress === "Completed";
    return census.steady && census.wanted !== this.#size;
  }

  #waitingFor(index: number, { census, launches, state }: Position): string {
    const planned = this.list.length;
    if (launches > planned)
      return `${launches} launches for ${planned} batches: the controller's steps have missed the replica count`;
    if (census) return `Available: ${census.available}/${census.wanted ?? state.replicas}`;
    return `waiting for the Modules of batch ${index + 1} of ${planned}`;
  }
}
