/** Keeps the errors and doubts that are about a whole run, and says which later run clears each. */
import { maybeSameScope, ObjectIndex } from "../../kube/identity.js";
import { shortKindOf } from "../../kube/names.js";
import { sameData } from "../../report/diff.js";
import type { Operation } from "../../report/schema.js";
import { intentOf, isAchieved, isJudged, PRUNE } from "../../report/standing.js";
import { MAX_LISTED } from "../../report/vocabulary.js";
import type { Close, Command } from "../model/change.js";
import type { RunProblem } from "../model/ledger.js";
import type { State } from "../model/state.js";

const OVERFLOW = "there were more of these than a report lists";

export function addRunProblem(state: State, problem: Omit<RunProblem, "runNumber" | "scope">): void {
  const { runNumber, ordinal } = state.plan;
  const { scope } = state.plan.facts;
  const { flaw, message, work } = problem;
  const all = state.runProblems;
  const alike = all.filter((it) => it.flaw === flaw);
  const isOfThisRun = (it: RunProblem): boolean => it.runNumber === runNumber;
  const isSameWork = (it: RunProblem): boolean => JSON.stringify([it.work, it.scope]) === JSON.stringify([work, scope]);
  // A loop that fails the same way each time leaves one problem.
  const known = alike.filter((it) => it.message === message && (isOfThisRun(it) || isSameWork(it)));
  if (known.length > 0) {
    state.runProblems = all.map((it) => (known.includes(it) ? { ...it, runNumber } : it));
  } else if (alike.length < MAX_LISTED) {
    state.runProblems = [...all, { ...problem, runNumber, scope, plan: ordinal }];
  } else if (alike.length === MAX_LISTED && !alike.some(isOfThisRun)) {
    // Past the limit a problem's details are dropped, so no retry could be matched to it. This one is never cleared.
    state.runProblems = [...all, { flaw, message: OVERFLOW, runNumber }];
  }
}

/** Adds a warning that has no effect on the outcome. */
export function addNote(state: State, message: string): void {
  const { notes, plan } = state;
  if (notes.length < MAX_LISTED && !notes.some((it) => it.message === message))
    state.notes = [...notes, { message, plan: plan.ordinal, runNumber: plan.runNumber }];
}

/**
 * Called between two logs. The next may still finish a run that was cut short, by applying the same objects. Every
 * other problem becomes permanent, since nothing says that the next log is a retry.
 */
export function endLog(state: State): void {
  const isFinal = ({ flaw, work }: RunProblem): boolean => flaw === "Failed" || !work?.objects.length;
  state.runProblems = state.runProblems.map((it) => (isFinal(it) ? { ...it, work: undefined } : it));
}

/** Clears the problems that last only until another run starts. */
export function clearOnOpen(state: State): void {
  const { tool, dryRun } = state.plan.facts;
  clear(
    state,
    ({ until, work }) =>
      !!work && (until === "script-goes-on" || (until === "next-sync" && !dryRun && work.tool === tool)),
  );
}

/** Clears the problems of earlier runs whose work the closing plan has done in full, and returns them. */
export function clearOnClose(state: State, operations: readonly Operation[], close: Close): RunProblem[] {
  const { runNumber, doubt } = state.plan;
  const { tool, scope, dryRun } = state.plan.facts;
  if (state.runProblems.length === 0 || dryRun || doubt) return [];
  const { succeeded = [] } = close;
  const achieved = operations.filter((it) => it.category !== "track" && isJudged(it) && isAchieved(it) && !it.dryRun);
  const done = new ObjectIndex(achieved);
  const created = new Set(
    achieved.filter(({ type }) => type === "Create").map((it) => `${shortKindOf(it.Kind)}/${it.name}`),
  );

  return clear(state, (problem) => {
    if (!problem.work || problem.runNumber === runNumber) return false;
    const { command, objects, deleting, applying } = problem.work;
    if (command && succeeded.some((it) => isRetry(command, it))) return true;
    // `kubectl set image deploy/web … || kubectl create deployment web …` fails first because there is no such object.
    if (command?.targets?.every((it) => created.has(it)) && maybeSameScope(problem.scope, scope)) return true;
    if (command && succeeded.length > 0 && succeeded.every((it) => isAnother(command, it))) return false;
    if (!maybeSameScope(problem.scope, scope)) return false;

    const isRedone = (it: Operation): boolean =>
      deleting ? intentOf(it) === "delete" : it.verb === PRUNE || (intentOf(it) === "apply" && !it.verb);
    // A retried apply must cover all that the failed one did. A retried destroy lists only what is left, so one object
    // in common is enough.
    if (objects.length > 0) return objects[deleting ? "some" : "every"]((it) => done.find(it, isRedone));
    const sameTool = !problem.work.tool || !tool || problem.work.tool === tool;
    const isAlike = applying ? isRedone : (it: Operation): boolean => (intentOf(it) === "delete") === deleting;
    return problem.until === "reconnected" && sameTool && achieved.some(isAlike);
  });
}

function clear(state: State, isCleared: (problem: RunProblem) => boolean): RunProblem[] {
  const cleared = state.runProblems.filter(isCleared);
  if (cleared.length > 0) state.runProblems = state.runProblems.filter((it) => !cleared.includes(it));
  // These are cleared only because the script went on, not by a proven retry, so they are kept as warnings.
  for (const { until, message } of cleared)
    if (until && until !== "next-sync") addNote(state, `an earlier try went wrong: ${message}`);
  return cleared;
}

function isRetry(failed: Command, later: Command): boolean {
  return !!failed.targets && !!later.targets && !isAnother(failed, later);
}

/** Whether the log shows that two commands are different work. */
function isAnother(a: Command, b: Command): boolean {
  const otherTargets =
    !!a.targets && !!b.targets && !sameData(a.targets, b.targets) && !sameData(a.targets, b.files ?? []);
  return a.tool !== b.tool || a.verb !== b.verb || otherTargets || !maybeSameScope(a.scope, b.scope);
}
