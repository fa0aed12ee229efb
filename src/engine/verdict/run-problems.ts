import { maybeSameScope, ObjectIndex } from "../../kube/identity.js";
import { shortKindOf } from "../../kube/names.js";
import { sameItems } from "../../report/diff.js";
import type { Operation } from "../../report/schema.js";
import { intentOf, isAchieved, isJudged, PRUNE } from "../../report/standing.js";
import { MAX_LISTED } from "../../report/vocabulary.js";
import type { Close, Command } from "../model/change.js";
import type { RunProblem } from "../model/ledger.js";
import type { State } from "../model/state.js";

const OVERFLOW = "there were more of these than a report lists";

export function addRunProblem(draft: State, problem: Omit<RunProblem, "run" | "scope">): void {
  const { run, scope } = draft.plan;
  const { flaw, message, work } = problem;
  const alike = draft.runProblems.filter((it) => it.flaw === flaw);
  // A loop that fails the same way each time leaves one problem.
  const isKnown = (it: RunProblem): boolean =>
    it.message === message && (it.run === run || JSON.stringify([it.work, it.scope]) === JSON.stringify([work, scope]));
  const others = draft.runProblems.filter((it) => it.flaw !== flaw || !isKnown(it));
  if (others.length < draft.runProblems.length) {
    draft.runProblems = draft.runProblems.map((it) => (others.includes(it) ? it : { ...it, run }));
  } else if (alike.length < MAX_LISTED) {
    draft.runProblems = [...others, { ...problem, run, scope, plan: draft.plan.ordinal }];
  } else if (alike.length === MAX_LISTED && !alike.some((it) => it.run === run)) {
    // Past the limit a problem's details are dropped, so no retry could be matched to it. This placeholder is never
    // cleared.
    draft.runProblems = [...others, { flaw, message: OVERFLOW, work: undefined, run }];
  }
}

export function addNote(draft: State, message: string): void {
  const { notes, plan } = draft;
  if (notes.length < MAX_LISTED && !notes.some((it) => it.message === message))
    draft.notes = [...notes, { message, plan: plan.ordinal, run: plan.run }];
}

/**
 * Called between two logs. The next may still finish a run that was cut short, by applying the same objects. Every
 * other problem becomes permanent, since nothing says that the next log is a retry.
 */
export function endLog(draft: State): void {
  const isFinal = ({ flaw, work }: RunProblem): boolean => flaw === "Failed" || !work?.objects.length;
  draft.runProblems = draft.runProblems.map((it) => (isFinal(it) ? { ...it, work: undefined } : it));
}

/** Clears the problems that last only until another run starts. */
export function clearOnOpen(draft: State): void {
  const { tool, dryRun } = draft.plan;
  clear(
    draft,
    ({ until, work }) =>
      !!work && (until === "script-goes-on" || (until === "next-sync" && !dryRun && work.tool === tool)),
  );
}

/** Clears the problems of earlier runs whose work the closing plan has done in full, and returns them. */
export function clearOnClose(draft: State, operations: readonly Operation[], close: Close): RunProblem[] {
  const { run, tool, scope, dryRun, doubt } = draft.plan;
  if (draft.runProblems.length === 0 || dryRun || doubt) return [];
  const { succeeded = [] } = close;
  const acts = operations.filter((it) => it.category !== "track" && isJudged(it) && isAchieved(it) && !it.dryRun);
  const done = new ObjectIndex(acts);
  const created = new Set(
    acts.filter(({ type }) => type === "Create").map((it) => `${shortKindOf(it.Kind)}/${it.name}`),
  );

  return clear(draft, (problem) => {
    if (!problem.work || problem.run === run) return false;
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
    return problem.until === "reconnected" && sameTool && acts.some(isAlike);
  });
}

function clear(draft: State, isCleared: (problem: RunProblem) => boolean): RunProblem[] {
  const cleared = draft.runProblems.filter(isCleared);
  if (cleared.length > 0) draft.runProblems = draft.runProblems.filter((it) => !cleared.includes(it));
  // These are cleared only because the script went on, not by a proven retry, so they are kept as warnings.
  for (const { until, message } of cleared)
    if (until && until !== "next-sync") addNote(draft, `an earlier try went wrong: ${message}`);
  return cleared;
}

function isRetry(failed: Command, later: Command): boolean {
  return !!failed.targets && !!later.targets && !isAnother(failed, later);
}

/** Whether the log shows that two commands are different work. */
function isAnother(a: Command, b: Command): boolean {
  const otherTargets =
    !!a.targets && !!b.targets && !sameItems(a.targets, b.targets) && !sameItems(a.targets, b.files ?? []);
  return a.tool !== b.tool || a.verb !== b.verb || otherTargets || !maybeSameScope(a.scope, b.scope);
}
