import { DOUBTS, type Key } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { labelOf } from "../../kube/identity.js";
import { PRUNE } from "../../report/standing.js";
import type { Census, Fleet } from "./fleet.js";
import { ReleasePlan, type Stage } from "./release-plan.js";
import type { DeploymentState, LogEntry, ModuleState } from "./states.js";

export type ReleaseType = "CreateRelease" | "UpdateRelease" | "DeleteRelease";

/** Far more than any real release has. The last of them then stands for the rest. */
const MAX_BATCHES = 10_000;

/** The type and verb of a batch's two operations. A scale-down's verbs keep it from clearing other failures. */
const WORK = {
  install: { launch: ["Apply"], wait: ["TrackReadiness"] },
  shrink: { launch: ["Apply", "scale"], wait: ["TrackReadiness", "wait for scale"] },
  drain: { launch: ["Delete"], wait: ["TrackAbsence", PRUNE] },
} as const;

/** `size` is how many Modules there should be after the batch, if it installs any. */
type Batch = Stage & { launch: Key; wait: Key; size: number | undefined };

/** One release of a ModuleDeployment, as one plan: a wait for the controller to plan it, its batches, and a last stage. */
export class Release {
  /** Whether the controller has launched all that it means to, which is what it calls Completed. */
  requested = false;
  /** Whether all of that has happened. Until the plan is closed, this can turn false again. */
  done = false;
  ended: "closed" | "failed" | undefined;
  readonly #plan: ReleasePlan;
  #planning: (Stage & { wait: Key }) | undefined;
  #batches: Batch[] = [];
  /** The last stage. `last` waits for a deletion's end, or shows that there was nothing to do. */
  #finale: (Stage & { last: Key | undefined; release: Key }) | undefined;
  /** How many launches the controller has made, and how many batches are shown as launched and as finished. */
  readonly #count = { launches: 0, launched: 0, finished: 0 };
  /** The newest ModuleReplicaSet's size when the batch before the current one ended. */
  #size: number | undefined;
  /** Whether this is an upgrade with no count of its Modules. The old ones leaving can then pass for the new ones arriving. */
  #untracked = false;
  #upgrade = false;

  constructor(
    readonly type: ReleaseType,
    public state: DeploymentState,
    private readonly fleet: Fleet,
    private readonly writer: PlanWriter,
  ) {
    this.#plan = new ReleasePlan(writer);
  }

  /** Whether the status has described this release yet. Until then it describes the one before, or nothing. */
  get planned(): boolean {
    return this.#finale !== undefined;
  }

  /** Whether it failed, as by running out of time, and has finished all the same. */
  get hasRecovered(): boolean {
    const { gone, leaving, log, status } = this.state;
    if (this.ended !== "failed") return false;
    if (gone || leaving) return gone;
    if (!this.planned || log.some(({ type }) => type === "ReplicaFailure")) return false;
    return status.progress === "Completed" && this.#hasArrived(this.fleet.census(this.state));
  }

  /** `entries` are what the log has gained in this release, and `described` is whether the status is about it. */
  update(state: DeploymentState, entries: readonly LogEntry[], described: boolean): void {
    this.state = state;
    if (this.ended) return;
    if (described && !this.planned) this.#layOut();
    const { progress, batchProgress, currentBatch = 1 } = state.status;
    if (this.planned) {
      const launches = this.#count.launches + entries.filter(({ type }) => type === "Progressing").length;
      this.requested ||= progress === "Completed";
      this.#count.launches = Math.max(launches, batchProgress ? currentBatch - 1 : 0, Number(this.requested));
      this.show();
    } else this.#showPlanning();
    const failure = entries.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
    if (failure) this.fail("Error", failure.message ?? "ReplicaFailure");
    else if (progress === "Aborted" && this.planned) this.fail("Error", "the release was aborted");
  }

  /** Brings every operation in line with the latest objects. `module` is the one that has changed, if one has. */
  show(module?: ModuleState): void {
    if (this.ended || !this.#finale) return;
    const { state, requested, fleet } = this;
    const plan = this.#plan;
    if (module) this.#showModule(module);
    // Modules go with their ModuleDeployment.
    if (state.gone)
      for (const it of [...plan.awaited.values(), ...fleet.failed.values()]) this.#showModule({ ...it, gone: true });
    const census = fleet.census(state);
    const arrived = requested && this.#hasArrived(census) && plan.awaited.size === 0;
    const deletion = this.type === "DeleteRelease";
    this.done = deletion ? state.gone : arrived;
    this.#showBatches(census, this.done || arrived);

    const { start, last } = this.#finale;
    const empty = this.#batches.length === 0;
    if (empty) plan.reach(start);
    if (!last || !(this.done || requested || empty)) return;
    const message = deletion ? "waiting for its finalizers" : "nothing to install";
    if (!this.done) plan.set(last, { status: "Progressing", message });
    else plan.set(last, { status: "Completed", ...(!deletion && { type: "NoOp", reason: "Unchanged" }) });
  }

  fail(reason: "Error" | "Timeout", message?: string): void {
    if (this.ended || this.done) return;
    for (const module of this.#plan.awaited.values()) this.fleet.failed.set(module.ref.name, module);
    this.#plan.fail(reason, message);
    this.#end("failed");
  }

  /** Ends the plan. Unfinished work is superseded if another release follows, and is otherwise cut short. */
  close(followed = false): void {
    if (this.ended) return;
    if (this.done && this.#finale) {
      this.#plan.reach(this.#finale.end);
      this.#plan.set(this.#finale.release, { status: "Completed" });
      this.#plan.cancelRest({ reason: "Skipped", message: "" });
    } else if (followed) this.#plan.supersede();
    else this.writer.doubt(DOUBTS.cut);
    this.#end("closed");
  }

  #end(how: Release["ended"]): void {
    this.ended = how;
    const message = `the upgrade of ${labelOf(this.state.ref)} is not tracked: only its Modules can confirm it, and none were seen`;
    if (this.#untracked) this.writer.write({ kind: "warning", message });
    this.writer.close();
  }

  #showPlanning(): void {
    const { ref, status } = this.state;
    // With a verb of its own, this wait clears no earlier failure to become ready.
    this.#planning ??= this.#plan.addStage("planning", (stage) => ({
      wait: this.#plan.add("TrackPresence", ref, { stage, verb: "wait for plan" }),
    }));
    const hint = status.progress ? "" : ": it does so only once the base Deployment exists";
    const message = pauseOf(this.state) ?? `waiting for the controller to plan the release${hint}`;
    this.#plan.reach(this.#planning.start);
    this.#plan.set(this.#planning.wait, { status: "Progressing", message });
  }

  /** Lists a stage for each batch, with its launch and the wait for its Modules, and then the last stage. */
  #layOut(): void {
    const plan = this.#plan;
    const { ref, status, replicas, beta } = this.state;
    const { realBatchCount = 0, originalDeltaReplicas: delta = 0, batchProgress } = status;
    const deletion = this.type === "DeleteRelease";
    // A deletion with nothing to drain leaves the last release's figures in the status.
    const count = deletion && delta >= 0 ? 0 : Math.max(0, Math.min(realBatchCount, MAX_BATCHES));
    const work = WORK[deletion ? "drain" : delta < 0 ? "shrink" : "install"];
    const [before, step] = [Math.max(0, replicas - delta), Math.ceil(delta / realBatchCount)];
    // An upgrade fills a new ModuleReplicaSet from nothing, and clears `batchProgress`.
    this.#upgrade = this.type === "UpdateRelease" && delta >= 0 && count > 0 && (before === 0 || !batchProgress);
    this.#size = before;
    this.#batches = Array.from({ length: count }, (_, iteration) =>
      plan.addStage(`batch-${iteration + 1}`, (stage) => {
        const launch = plan.add(work.launch[0], ref, { stage, iteration, verb: work.launch[1] });
        const wait = plan.add(work.wait[0], ref, { stage, iteration, verb: work.wait[1], after: launch });
        const size = beta ? 1 + iteration * step : before + (iteration + 1) * step;
        return { launch, wait, size: work === WORK.install ? size : undefined };
      }),
    );
    this.#finale = plan.addStage("release", (stage) => {
      let last: Key | undefined;
      if (deletion) last = plan.add("TrackAbsence", ref, { stage, iteration: count, verb: PRUNE });
      else if (count === 0) last = plan.add("Apply", ref, { stage });
      return { last, release: plan.add(this.type, `${ref.namespace}:${ref.name}`, { stage, after: last }) };
    });
    if (this.#planning) {
      plan.set(this.#planning.wait, { status: "Completed" });
      plan.reach(this.#planning.end);
    }
    this.writer.write({ kind: "planned", planned: true });
    for (const module of new Map([...this.fleet.modules, ...this.fleet.failed]).values()) this.#showModule(module);
  }

  /** Gives a wait to a Module that leaves, or that this release installs. */
  #showModule(module: ModuleState): void {
    if (module.gone) this.fleet.failed.delete(module.ref.name);
    const isWanted = this.type !== "DeleteRelease" && module.module === this.state.module;
    if (isWanted || module.leaving || module.gone) this.#plan.showModule(module);
  }

  #showBatches(census: Census | undefined, done: boolean): void {
    const [plan, batches, count] = [this.#plan, this.#batches, this.#count];
    // If the first count of Modules comes late, the earlier batches are judged again by it.
    if (this.#untracked && census) count.launched = count.finished = 0;
    this.#untracked = this.#upgrade && !census;

    for (const { launch, wait } of batches.slice(count.launched, count.launches)) {
      plan.set(launch, { status: "Completed" });
      plan.set(wait, { status: "Progressing", message: this.#waitingFor(count.launched++, census) });
    }
    const { launched } = count;

    // The last batch's stage stays open until the plan closes, since the release can still turn out not to be done.
    const last = launched === batches.length || this.requested ? batches[launched - 1] : undefined;
    for (const batch of batches.slice(count.finished, launched)) {
      plan.reach(batch.start);
      if (!done && (batch === last || !this.#isOver(batch, census))) break;
      const notTracked = { status: "Canceled", reason: "Skipped", message: "not tracked" } as const;
      plan.set(batch.wait, this.#untracked ? notTracked : { status: "Completed" });
      if (batch === last) break;
      plan.reach(batch.end);
      count.finished++;
      this.#size = census?.wanted;
    }
    const pause = pauseOf(this.state);
    for (const i of !done && count.finished < launched ? [count.finished, launched - 1] : []) {
      const message = (last && pause) ?? this.#waitingFor(i, census);
      plan.set((batches[i] as Batch).wait, { status: "Progressing", message });
    }

    const next = batches[launched];
    if (next) plan.set(next.launch, { status: "Pending", ...(pause && { reason: "Paused", message: pause }) });
  }

  /** Whether the first unfinished batch is over, if it is not the release's last. */
  #isOver({ size }: Batch, census: Census | undefined): boolean {
    // The controller can launch the next batch though none of this one has been installed.
    if (census && size !== undefined) return census.complete || census.available >= size;
    if (this.#count.finished < this.#count.launched - 1) return true;
    if (census?.wanted === undefined) return this.state.status.batchProgress === "Completed";
    return census.steady && census.wanted !== this.#size;
  }

  /** Whether all the Modules are there: by their count if there is one, and otherwise by the controller's word. */
  #hasArrived(census: Census | undefined): boolean {
    return census?.complete ?? this.state.status.batchProgress !== "Executing";
  }

  #waitingFor(index: number, census: Census | undefined): string {
    const [launches, planned] = [this.#count.launches, this.#batches.length];
    if (launches > planned)
      return `${launches} launches for ${planned} batches: the controller's steps have missed the replica count`;
    if (census) return `Available: ${census.available}/${census.wanted ?? this.state.replicas}`;
    return `waiting for the Modules of batch ${index + 1} of ${planned}`;
  }
}

/** What a paused release is waiting for. A gray pause needs a confirmation too, and a higher number does not do. */
function pauseOf({ status, confirmed }: DeploymentState): string | undefined {
  const { progress, currentBatch = 1, nextReconcileTime, lastTransitionTime = "" } = status;
  if (progress !== "Paused" && progress !== "WaitingForConfirmation") return undefined;
  // The controller leaves `nextReconcileTime` in place after its pause has ended.
  const isGray = nextReconcileTime && !(Date.parse(nextReconcileTime) <= Date.parse(lastTransitionTime));
  const gray = isGray && `the gray time, until ${nextReconcileTime}`;
  const confirmation = confirmed !== currentBatch && `confirmation: set spec.confirmBatchNum to ${currentBatch}`;
  return `waiting for ${[gray, confirmation].filter(Boolean).join(", and for ") || "the controller to go on"}`;
}
