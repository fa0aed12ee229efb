import { DOUBTS, type Key } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { labelOf } from "../../kube/identity.js";
import { PRUNE } from "../../report/standing.js";
import { Batches, type ReleaseType } from "./batches.js";
import { type Fleet, hasArrived } from "./fleet.js";
import { ModuleWaits } from "./module-waits.js";
import { ReleasePlan, type Stage } from "./release-plan.js";
import type { DeploymentState, LogEntry, ModuleState } from "./states.js";

/** A release's batches and its last stage. `last` waits for a deletion's end, or shows that there was nothing to do. */
type Layout = Stage & { batches: Batches; last: Key | undefined; release: Key };

/** One release of a ModuleDeployment, as one plan: a wait for the controller to plan it, its batches, and a last stage. */
export class Release {
  /** Whether the controller has launched all that it means to, which is what it calls Completed. */
  requested = false;
  /** Whether all of that has happened. Until the plan is closed, this can turn false again. */
  done = false;
  closed = false;
  failed = false;
  readonly #plan: ReleasePlan;
  readonly #modules: ModuleWaits;
  #planning: (Stage & { wait: Key }) | undefined;
  #layout: Layout | undefined;
  #launches = 0;

  constructor(
    readonly type: ReleaseType,
    private state: DeploymentState,
    private readonly fleet: Fleet,
    private readonly writer: PlanWriter,
  ) {
    writer.write({ kind: "open", planned: false, unannounced: true });
    this.#plan = new ReleasePlan(writer);
    this.#modules = new ModuleWaits(this.#plan, fleet);
  }

  /** Whether the status has described this release yet. Until then it describes the one before, or nothing. */
  get planned(): boolean {
    return this.#layout !== undefined;
  }

  /** `entries` are what the log has gained in this release, and `described` is whether the status is about it. */
  update(state: DeploymentState, entries: readonly LogEntry[], described: boolean): void {
    this.state = state;
    if (this.closed) return;
    if (described) this.#layout ??= this.#layOut();
    const { progress, batchProgress, currentBatch = 1 } = state.status;
    if (this.#layout) {
      const launches = this.#launches + entries.filter(({ type }) => type === "Progressing").length;
      this.requested ||= progress === "Completed";
      this.#launches = Math.max(launches, batchProgress ? currentBatch - 1 : 0, Number(this.requested));
      this.#show(this.#layout);
    } else {
      this.#showPlanning();
    }
    const failure = entries.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
    if (failure) this.fail("Error", failure.message ?? "ReplicaFailure");
    else if (progress === "Aborted" && this.planned) this.fail("Error", "the release was aborted");
  }

  /** Takes in a change to the fleet: to this Module, or else to a ModuleReplicaSet. */
  noteFleet(module?: ModuleState): void {
    if (this.closed || !this.#layout) return;
    if (module) this.#noteModule(module);
    this.#show(this.#layout);
  }

  fail(reason: "Error" | "Timeout", message?: string): void {
    if (this.closed || this.done) return;
    const inBatches = this.#layout?.batches.list.flatMap(({ launch, wait }) => [launch, wait]) ?? [];
    const candidates = [this.#planning?.wait, ...inBatches, this.#layout?.last].filter((key) => key !== undefined);
    this.#modules.fail(reason);
    this.#plan.fail(candidates, reason, message);
    this.failed = true;
    this.close();
  }

  /** Ends the plan. Unfinished work is superseded if another release follows, and is otherwise cut short. */
  close(followed = false): void {
    if (this.closed) return;
    this.closed = true;
    if (this.done && this.#layout) {
      const unneeded = this.#layout.batches.list.slice(this.#launches).flatMap(({ launch, wait }) => [launch, wait]);
      for (const key of unneeded) this.#plan.set(key, { status: "Canceled", reason: "Skipped" });
      this.#plan.reach(this.#layout.end);
      this.#plan.set(this.#layout.release, { status: "Completed" });
    } else if (followed) this.#plan.supersede();
    else if (!this.failed) this.writer.doubt(DOUBTS.cut);

    if (this.#layout?.batches.untracked) {
      const message = `the upgrade of ${labelOf(this.state.ref)} is not tracked: only its Modules can confirm it, and none were seen`;
      this.writer.write({ kind: "warning", message });
    }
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

  #layOut(): Layout {
    const plan = this.#plan;
    const { ref } = this.state;
    const batches = new Batches(plan, this.state, this.type);
    const iteration = batches.list.length;
    const layout = plan.addStage("release", (stage) => {
      let last: Key | undefined;
      if (this.type === "DeleteRelease") last = plan.add("TrackAbsence", ref, { stage, iteration, verb: PRUNE });
      else if (iteration === 0) last = plan.add("Apply", ref, { stage });
      return { batches, last, release: plan.add(this.type, `${ref.namespace}:${ref.name}`, { stage, after: last }) };
    });
    if (this.#planning) {
      plan.set(this.#planning.wait, { status: "Completed" });
      plan.reach(this.#planning.end);
    }
    this.writer.write({ kind: "planned", planned: true });
    for (const module of new Map([...this.fleet.modules, ...this.fleet.failed]).values()) this.#noteModule(module);
    return layout;
  }

  #noteModule(module: ModuleState): void {
    this.#modules.note(module, this.type === "DeleteRelease" ? undefined : this.state.module);
  }

  /** Brings every operation in line with what is known. */
  #show({ batches, last, start }: Layout): void {
    const { state, requested } = this;
    const deletion = this.type === "DeleteRelease";
    if (state.gone) this.#modules.noteAllGone();
    const census = this.fleet.census(state);
    const batchesDone = requested && hasArrived(state, census) && this.#modules.settled;
    this.done = deletion ? state.gone : batchesDone;
    const done = this.done || batchesDone;
    batches.show({ state, census, pause: pauseOf(state), requested, launches: this.#launches, done });

    const empty = batches.list.length === 0;
    if (empty) this.#plan.reach(start);
    if (!last || !(this.done || requested || empty)) return;
    const message = deletion ? "waiting for its finalizers" : "nothing to install";
    if (!this.done) this.#plan.set(last, { status: "Progressing", message });
    else this.#plan.set(last, { status: "Completed", ...(!deletion && { type: "NoOp", reason: "Unchanged" }) });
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
