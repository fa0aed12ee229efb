import { DOUBTS, type Key } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { labelOf } from "../../kube/identity.js";
import { PRUNE } from "../../report/standing.js";
import { Batches } from "./batches.js";
import type { Fleet } from "./fleet.js";
import { ModuleTasks } from "./module-tasks.js";
import type { DeploymentState, LogEntry, ModuleState } from "./observe.js";
import { Tasks } from "./tasks.js";

export type ReleaseType = "CreateRelease" | "UpdateRelease" | "DeleteRelease";

/** As a wait of its own kind, being planned clears no earlier failure to become ready. */
const PLANNING = "wait for plan";

/** One release of a ModuleDeployment, as one plan: a stage for each batch. */
export class Release {
  /** Whether the controller has asked for all that it means to, which is what it calls Completed. */
  requested = false;
  /** Whether that has also happened. It can turn out not to have, until the plan is closed. */
  done = false;
  closed = false;
  failed = false;
  readonly #tasks: Tasks;
  readonly #modules: ModuleTasks;
  #planning: { key: Key; index: number } | undefined;
  #batches: Batches | undefined;
  #closing: { index: number; release: Key; last: Key | undefined } | undefined;
  #launches = 0;

  constructor(
    readonly type: ReleaseType,
    private state: DeploymentState,
    private readonly fleet: Fleet,
    plan: PlanWriter,
  ) {
    plan.write({ kind: "open", planned: false, unannounced: true });
    this.#tasks = new Tasks(plan);
    this.#modules = new ModuleTasks(this.#tasks, fleet);
  }

  /** Whether the status has described this release yet. Until then it describes the one before, or nothing. */
  get planned(): boolean {
    return this.#closing !== undefined;
  }

  /** `entries`: what the log has gained in this release. `current`: whether the status is about this release. */
  update(state: DeploymentState, entries: readonly LogEntry[], current: boolean): void {
    this.state = state;
    if (this.closed) return;
    if (!this.planned && current) this.#layOut();
    const { progress, batchProgress, currentBatch = 1 } = state.status;
    if (this.planned) {
      const launches = this.#launches + entries.filter(({ type }) => type === "Progressing").length;
      this.requested ||= progress === "Completed";
      this.#launches = Math.max(launches, batchProgress ? currentBatch - 1 : 0, Number(this.requested));
    }
    this.#show();
    const failure = entries.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
    if (failure) this.fail("Error", failure.message ?? "ReplicaFailure");
    else if (progress === "Aborted" && this.planned) this.fail("Error", "the release was aborted");
  }

  noteRelated(module: ModuleState | undefined): void {
    if (this.closed || !this.planned) return;
    if (module) this.#noteModule(module);
    this.#show();
  }

  fail(reason: "Error" | "Timeout", message?: string): void {
    if (this.closed || this.done) return;
    const waits = [
      this.#planning?.key,
      ...(this.#batches?.list ?? []).flatMap(({ launch, wait }) => [launch, wait]),
      this.#closing?.last,
    ].filter((key) => key !== undefined);
    this.#modules.fail(reason);
    this.#tasks.fail(waits.find((key) => this.#tasks.isUnfinished(key)) ?? (waits.at(-1) as Key), reason, message);
    this.failed = true;
    this.#close();
  }

  /** Ends the plan: as done if it is, as superseded if another release follows, or else as interrupted. */
  close(followed = false): void {
    if (this.closed) return;
    if (this.done && this.#closing && this.#batches) {
      for (const { launch, wait } of this.#batches.list.slice(this.#launches)) {
        for (const key of [launch, wait]) this.#tasks.set(key, { status: "Canceled", reason: "Skipped" });
      }
      this.#tasks.reach(this.#closing.index, true);
      this.#tasks.set(this.#closing.release, { status: "Completed" });
    } else if (followed) {
      this.#tasks.supersede();
    }
    if (!this.done && !followed) this.#tasks.plan.doubt(DOUBTS.cut);
    this.#close();
  }

  #close(): void {
    this.closed = true;
    if (this.#batches?.untracked) {
      const message = `the upgrade of ${labelOf(this.state.ref)} is not tracked: only its Modules can confirm it, and none were seen`;
      this.#tasks.plan.write({ kind: "warning", message });
    }
    this.#tasks.plan.close();
  }

  #layOut(): void {
    const tasks = this.#tasks;
    const { ref } = this.state;
    const deletion = this.type === "DeleteRelease";
    this.#batches = new Batches(tasks, this.state, { first: this.type === "CreateRelease", deletion });
    const count = this.#batches.list.length;
    this.#closing = tasks.stage("release", (stage) => {
      const last =
        deletion || count === 0
          ? tasks.add(deletion ? "TrackAbsence" : "Apply", ref, {
              stage,
              iteration: count,
              verb: deletion ? PRUNE : undefined,
            })
          : undefined;
      return { last, release: tasks.add(this.type, `${ref.namespace}:${ref.name}`, { stage, after: last }) };
    });
    if (this.#planning) {
      tasks.set(this.#planning.key, { status: "Completed" });
      tasks.reach(this.#planning.index, true);
    }
    tasks.plan.write({ kind: "planned", planned: true });
    for (const module of new Map([...this.fleet.modules, ...this.fleet.failed]).values()) this.#noteModule(module);
  }

  #noteModule(module: ModuleState): void {
    this.#modules.note(module, this.type === "DeleteRelease" ? undefined : this.state.module);
  }

  /** Brings every operation in line with what is known. */
  #show(): void {
    const tasks = this.#tasks;
    const { state } = this;
    const pause = pauseOf(state);
    if (!this.#closing || !this.#batches) {
      this.#planning ??= tasks.stage("planning", (stage) => ({
        key: tasks.add("TrackPresence", state.ref, { stage, verb: PLANNING }),
      }));
      tasks.reach(this.#planning.index);
      const hint = state.status.progress ? "" : ": it does so only once the base Deployment exists";
      tasks.set(this.#planning.key, {
        status: "Progressing",
        message: pause ?? `waiting for the controller to plan the release${hint}`,
      });
      return;
    }

    const deletion = this.type === "DeleteRelease";
    if (state.gone) this.#modules.finishDepartures();
    const census = this.fleet.census(state);
    const arrived = (census?.complete ?? state.status.batchProgress !== "Executing") && this.#modules.settled;
    this.done = deletion ? state.gone : this.requested && arrived;
    const { requested } = this;
    this.#batches.show({
      state,
      census,
      pause,
      requested,
      launches: this.#launches,
      done: this.done || (requested && arrived),
    });

    const { last, index } = this.#closing;
    const empty = this.#batches.list.length === 0;
    if (!last || !(this.done || requested || empty)) return;
    if (empty) tasks.reach(index);
    if (!this.done)
      tasks.set(last, {
        status: "Progressing",
        message: deletion ? "waiting for its finalizers" : "nothing to install",
      });
    else
      tasks.set(last, deletion ? { status: "Completed" } : { status: "Completed", type: "NoOp", reason: "Unchanged" });
  }
}

/** What a paused release is waiting for. A gray pause needs a confirmation too, and a higher number does not do. */
function pauseOf({ status, confirmed }: DeploymentState): string | undefined {
  const { progress, currentBatch = 1, nextReconcileTime, lastTransitionTime = "" } = status;
  if (progress !== "Paused" && progress !== "WaitingForConfirmation") return undefined;
  // The time lingers after its pause.
  const gray =
    nextReconcileTime &&
    !(Date.parse(nextReconcileTime) <= Date.parse(lastTransitionTime)) &&
    `the gray time, until ${nextReconcileTime}`;
  const confirmation = confirmed !== currentBatch && `confirmation: set spec.confirmBatchNum to ${currentBatch}`;
  return `waiting for ${[gray, confirmation].filter(Boolean).join(", and for ") || "the controller to go on"}`;
}
