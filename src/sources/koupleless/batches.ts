import type { Key } from "../../engine/model/change.js";
import { PRUNE } from "../../report/standing.js";
import type { Census } from "./fleet.js";
import type { DeploymentState } from "./observe.js";
import type { Tasks } from "./tasks.js";

/** Far more than any real release has. The last of them then stands for the rest. */
const MAX_BATCHES = 10_000;

/** The type and verb of a batch's two operations. A scale-down's verbs keep it from clearing other failures. */
const WORK = {
  install: { launch: ["Apply"], wait: ["TrackReadiness"] },
  shrink: { launch: ["Apply", "scale"], wait: ["TrackReadiness", "wait for scale"] },
  drain: { launch: ["Delete"], wait: ["TrackAbsence", PRUNE] },
} as const;

interface Batch {
  index: number;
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
  /** Whether the controller has asked for all that it means to, and whether that has happened. */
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
    private readonly tasks: Tasks,
    { ref, status, replicas, beta }: DeploymentState,
    { first, deletion }: { first: boolean; deletion: boolean },
  ) {
    const { realBatchCount = 0, originalDeltaReplicas: delta = 0, batchProgress } = status;
    // A deletion with nothing to drain leaves the last release's figures in the status.
    const count = deletion && delta >= 0 ? 0 : Math.min(realBatchCount, MAX_BATCHES);
    const work = WORK[deletion ? "drain" : delta < 0 ? "shrink" : "install"];
    const [before, step] = [Math.max(0, replicas - delta), Math.ceil(delta / realBatchCount)];
    this.#installs = work === WORK.install;
    // An upgrade fills a new ModuleReplicaSet from nothing, and clears `batchProgress`.
    this.#upgrade = this.#installs && count > 0 && !first && (before === 0 || !batchProgress);
    this.#size = before;
    this.list = Array.from({ length: count }, (_, iteration) =>
      tasks.stage(`batch-${iteration + 1}`, (stage) => {
        const launch = tasks.add(work.launch[0], ref, { stage, iteration, verb: work.launch[1] });
        const wait = tasks.add(work.wait[0], ref, { stage, iteration, verb: work.wait[1], after: launch });
        return { launch, wait, size: beta ? 1 + iteration * step : before + (iteration + 1) * step };
      }),
    );
  }

  /** Brings the operations in line with the position. */
  show(position: Position): void {
    const { tasks, list } = this;
    const { census, launches, requested, done, pause } = position;
    // A count that comes late judges the earlier batches anew.
    if (this.untracked && census) this.#launched = this.#finished = 0;
    this.untracked = this.#upgrade && !census;

    const launched = Math.min(launches, list.length);
    const isLast = launched === list.length || requested;
    for (; this.#launched < launched; this.#launched++) {
      tasks.set((list[this.#launched] as Batch).launch, { status: "Completed" });
      this.#await(this.#launched, position);
    }
    for (; this.#finished < launched - Number(isLast); this.#finished++) {
      if (!done && !this.#isOver(this.#finished, position)) break;
      this.#end(this.#finished);
      tasks.reach((list[this.#finished] as Batch).index, true);
      this.#size = census?.wanted;
    }

    if (this.#finished < launched) {
      tasks.reach((list[this.#finished] as Batch).index);
      if (done) this.#end(this.#finished);
      else
        for (const i of new Set([this.#finished, launched - 1])) this.#await(i, position, isLast ? pause : undefined);
    }
    const next = list[launched];
    if (next)
      tasks.set(next.launch, pause ? { status: "Pending", reason: "Paused", message: pause } : { status: "Pending" });
  }

  /** For any batch but the last. */
  #isOver(i: number, { census, state }: Position): boolean {
    const { size } = this.list[i] as Batch;
    // The controller can launch the next batch though none of this one has been installed.
    if (census && this.#installs) return census.complete || census.available >= size;
    if (i < this.#launched - 1) return true;
    if (census?.wanted === undefined) return state.status.batchProgress === "Completed";
    return census.steady && census.wanted !== this.#size;
  }

  #end(i: number): void {
    this.tasks.set(
      (this.list[i] as Batch).wait,
      this.untracked ? { status: "Canceled", reason: "Skipped", message: "not tracked" } : { status: "Completed" },
    );
  }

  #await(i: number, { census, launches, state }: Position, pause?: string): void {
    const planned = this.list.length;
    let message = `waiting for the Modules of batch ${i + 1} of ${planned}`;
    if (census) message = `Available: ${census.available}/${census.wanted ?? state.replicas}`;
    if (launches > planned)
      message = `${launches} launches for ${planned} batches: the controller's steps have missed the replica count`;
    this.tasks.set((this.list[i] as Batch).wait, { status: "Progressing", message: pause ?? message });
  }
}
