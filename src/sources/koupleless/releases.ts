import type { PlanWriter } from "../../engine/writer.js";
import { Fleet } from "./fleet.js";
import { appended, type DeploymentState, LOG_LENGTH, type LogEntry, type Observation } from "./observe.js";
import { Release, type ReleaseType } from "./release.js";

const isEnd = ({ type }: LogEntry): boolean => type === "Available";

/** Tells one release of a ModuleDeployment from the next, which nothing in the object does. */
export class Releases {
  current: Release | undefined;
  readonly #fleet = new Fleet();
  #last: DeploymentState | undefined;

  constructor(private readonly plan: PlanWriter) {}

  note(observation: Observation): void {
    if (observation.kind === "ModuleDeployment") {
      this.#onDeployment(observation);
      this.#last = observation;
    } else {
      this.#fleet.note(observation);
      this.current?.noteRelated(observation.kind === "Module" ? observation : undefined);
    }
    const last = this.#last;
    // A release that failed by running out of time may get there all the same.
    if (this.current?.failed && last && this.#looksDone(last)) this.#join(last);
  }

  #onDeployment(state: DeploymentState): void {
    const [last, release] = [this.#last, this.current];
    if (!last || !release || last.uid !== state.uid || (last.gone && !state.gone)) {
      this.#join(state);
      return;
    }

    let entries = appended(last.log, state.log);
    // Ten identical entries hide an eleventh.
    if (entries.length === 0 && last.status.batchProgress === "Completed" && state.status.batchProgress === "Executing")
      entries = [{ type: "Progressing" }];
    const next = this.#nextType(release, last, state);
    if (next) {
      // If both happened unseen, the entries up to the old release's end are its own.
      const own = release.planned && !release.requested ? entries.findIndex(isEnd) + 1 || entries.length : 0;
      if (own > 0 && state.module === last.module) release.update(state, entries.slice(0, own), true);
      entries = entries.slice(own);
      this.#begin(next, state);
    }
    const current = this.current as Release;
    current.update(state, entries, describes(current.type, last, state, entries, next !== undefined));
  }

  #nextType(release: Release, last: DeploymentState, state: DeploymentState): ReleaseType | undefined {
    // The drain may be planned over and over, and the controller zeroes the replicas itself.
    if (release.type === "DeleteRelease") return undefined;
    const { progress } = state.status;
    // A release that is under way finishes before a deletion starts.
    if (state.gone || progress === "Terminating" || (state.leaving && (progress === "Completed" || release.requested)))
      return "DeleteRelease";
    if (!release.planned) return undefined;
    if (state.module !== last.module) return "UpdateRelease";
    const wasOver = last.status.progress === "Completed" || last.status.progress === "Aborted";
    const rescaled = state.replicas !== last.replicas && state.replicas >= 0;
    const relaunched = progress !== last.status.progress || appended(last.log, state.log).length > 0;
    return wasOver && (rescaled || relaunched) ? "UpdateRelease" : undefined;
  }

  /** Starts from an object whose past was not seen, so its launches can only be counted in its log. */
  #join(state: DeploymentState): void {
    const { log, status, leaving, gone } = state;
    const { progress, batchProgress, realBatchCount = 0, originalDeltaReplicas: delta = 0 } = status;
    const over = progress === "Completed" || progress === "Terminating";
    const own = over && log.some(isEnd) ? log.slice(0, log.findLastIndex(isEnd)) : log;
    const entries = batchProgress ? own.slice(own.findLastIndex(isEnd) + 1) : [];
    const deletion = gone || (leaving && (over || state.replicas === 0));
    // A full log may have lost an earlier release, and spare launches may be those of one that never ended.
    const hasPast = own.some(isEnd) || log.length >= LOG_LENGTH || own.length > (batchProgress ? realBatchCount : 0);
    const first = !hasPast && (progress === undefined || delta === state.replicas);
    const current = deletion ? gone || delta < 0 : progress !== undefined && progress !== "Init";
    this.#begin(deletion ? "DeleteRelease" : first ? "CreateRelease" : "UpdateRelease", state).update(
      state,
      entries,
      current,
    );
  }

  #begin(type: ReleaseType, state: DeploymentState): Release {
    this.current?.close(true);
    this.current = new Release(type, state, this.#fleet, this.plan);
    return this.current;
  }

  #looksDone(state: DeploymentState): boolean {
    const { progress, batchProgress } = state.status;
    if (state.gone || state.leaving) return state.gone;
    const sameRelease = this.current?.planned && !state.log.some(({ type }) => type === "ReplicaFailure");
    return (
      !!sameRelease &&
      progress === "Completed" &&
      (this.#fleet.census(state)?.complete ?? batchProgress !== "Executing")
    );
  }
}

/** Whether the status has moved on to a release that the spec began. Until it does, it shows the one before. */
function describes(
  type: ReleaseType,
  last: DeploymentState,
  state: DeploymentState,
  entries: readonly LogEntry[],
  begunNow: boolean,
): boolean {
  const { progress, batchProgress, originalDeltaReplicas: delta = 0 } = state.status;
  if (type === "DeleteRelease")
    return state.gone || (delta < 0 && state.replicas === 0 && (progress === "Executing" || entries.length > 0));
  if (progress === undefined || progress === "Init") return false;
  if (entries.length > 0 || last.status.progress === undefined) return true;
  const before = last.status;
  // Only a new module clears `batchProgress`. A change of replicas is planned from Completed.
  const cleared =
    batchProgress === undefined &&
    (before.batchProgress !== undefined ||
      (!begunNow && before.lastTransitionTime !== state.status.lastTransitionTime));
  return progress === "Executing" && (cleared || before.progress === "Init" || before.progress === "Completed");
}
