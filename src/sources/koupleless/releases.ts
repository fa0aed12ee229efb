/** Tells one release of a ModuleDeployment from the next, which nothing in the object does. */
import type { Release, ReleaseType } from "./release.js";
import type { DeploymentState, LogEntry } from "./states.js";

/** Ends the current release, and starts the next. */
export type Begin = (type: ReleaseType, state: DeploymentState) => Release;

const LOG_LENGTH = 10;

const isEnd = ({ type }: LogEntry): boolean => type === "Available";

/** Moves on from the version of the object that the release saw last to a later one. */
export function follow(release: Release, state: DeploymentState, begin: Begin): void {
  const last = release.state;
  const logged = appended(last.log, state.log);
  // A log of ten identical entries looks the same after an eleventh, so such a launch shows only in `batchProgress`.
  const launched = last.status.batchProgress === "Completed" && state.status.batchProgress === "Executing";
  const entries = logged.length === 0 && launched ? [{ type: "Progressing" }] : [...logged];
  const next = nextType(release, state, logged);
  // If the old release ended unseen, the entries up to its end are its own.
  const unfinished = next && release.planned && !release.requested;
  const old = unfinished ? entries.splice(0, entries.findIndex(isEnd) + 1 || entries.length) : [];
  if (old.length > 0 && state.module === last.module) release.update(state, old, true);
  const current = next ? begin(next, state) : release;
  current.update(state, entries, describes(current, last, state, entries.length > 0));
}

/** Starts from an object whose past was not seen, so its launches can only be counted in its log. */
export function join(state: DeploymentState, begin: Begin): void {
  const { log, status, leaving, gone } = state;
  const { progress, batchProgress, realBatchCount = 0, originalDeltaReplicas: delta = 0 } = status;
  const over = progress === "Completed" || progress === "Terminating";
  const untilEnd = over && log.some(isEnd) ? log.slice(0, log.findLastIndex(isEnd)) : log;
  const entries = batchProgress ? untilEnd.slice(untilEnd.findLastIndex(isEnd) + 1) : [];
  const deletion = gone || (leaving && (over || state.replicas === 0));
  // A full log may have lost an earlier release, and spare launches may be those of one that never ended.
  const spareLaunches = untilEnd.length > (batchProgress ? realBatchCount : 0);
  const hasPast = untilEnd.some(isEnd) || log.length >= LOG_LENGTH || spareLaunches;
  const first = !hasPast && (progress === undefined || delta === state.replicas);
  const type = deletion ? "DeleteRelease" : first ? "CreateRelease" : "UpdateRelease";
  const described = deletion ? gone || delta < 0 : progress !== undefined && progress !== "Init";
  begin(type, state).update(state, entries, described);
}

/** The release that begins with this change to the object, if one does. */
function nextType(release: Release, state: DeploymentState, logged: readonly LogEntry[]): ReleaseType | undefined {
  const last = release.state;
  // During a deletion the controller zeroes the replicas itself, and may plan the drain over and over.
  if (release.type === "DeleteRelease") return undefined;
  const { progress } = state.status;
  // A release that is under way finishes before a deletion starts.
  if (state.gone || progress === "Terminating" || (state.leaving && (progress === "Completed" || release.requested)))
    return "DeleteRelease";
  if (!release.planned) return undefined;
  if (state.module !== last.module) return "UpdateRelease";
  const wasOver = last.status.progress === "Completed" || last.status.progress === "Aborted";
  const rescaled = state.replicas !== last.replicas && state.replicas >= 0;
  return wasOver && (rescaled || progress !== last.status.progress || logged.length > 0) ? "UpdateRelease" : undefined;
}

/** Whether the status has moved on to a release that the spec began. Until it does, it shows the one before. */
function describes(release: Release, last: DeploymentState, state: DeploymentState, hasLogged: boolean): boolean {
  const [before, begunNow] = [last.status, release.state === state];
  const { progress, batchProgress, lastTransitionTime, originalDeltaReplicas: delta = 0 } = state.status;
  if (release.type === "DeleteRelease")
    return state.gone || (delta < 0 && state.replicas === 0 && (progress === "Executing" || hasLogged));
  if (progress === undefined || progress === "Init") return false;
  if (hasLogged || before.progress === undefined) return true;
  // A new module clears `batchProgress`, or only moves the time if that was clear. New replicas are planned from Completed.
  const moved = before.batchProgress !== undefined || (!begunNow && before.lastTransitionTime !== lastTransitionTime);
  const newModule = batchProgress === undefined && moved;
  return progress === "Executing" && (newModule || before.progress === "Init" || before.progress === "Completed");
}

/** What was appended to the log. It slides once it is full, and neighbours can be identical. */
function appended(before: readonly LogEntry[], after: readonly LogEntry[]): LogEntry[] {
  const [old, now] = [before.slice(-LOG_LENGTH), after.slice(-LOG_LENGTH)];
  while (!old.every((entry, i) => JSON.stringify(entry) === JSON.stringify(now[i]))) old.shift();
  return now.slice(old.length);
}
