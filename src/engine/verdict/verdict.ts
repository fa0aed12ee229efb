/** The one place where an outcome is decided. docs/report.md gives the rules, with examples. */

import { plural } from "../../core/text.js";
import { maybeSame } from "../../kube/identity.js";
import { cutOff, planOf } from "../../report/operation.js";
import type { Operation, Outcome } from "../../report/schema.js";
import { type Flaw, intentOf, isAchieved } from "../../report/standing.js";
import { MAX_LISTED } from "../../report/vocabulary.js";
import { type Close, DOUBTS, type Work } from "../model/change.js";
import type { RunProblem } from "../model/ledger.js";
import { planEntries, type ReportOptions, replace, type State } from "../model/state.js";
import { judge, markCleared } from "./object-problems.js";
import { addRunProblem, clearOnClose } from "./run-problems.js";

/** Ends what is unfinished in the plan, and settles which problems stand after it. */
export function closePlan(draft: State, close: Close, options: ReportOptions): void {
  const entries = planEntries(draft);
  const operations = entries.map(([position, before]) => {
    const after = cutOff(before, close.time);
    if (after !== before) replace(draft, position, before, after);
    return after;
  });

  const superseded = judgeSuperseded(draft, options);
  const positions = entries
    .filter(([, { id }]) => superseded.size === 0 || !superseded.has(id))
    .map(([position]) => position);
  // `stored`: the plan comes from a recording, which has marked its own cleared failures already. Its successes can
  // clear only those of earlier logs.
  judge(draft, positions, { strict: options.strict, stored: close.stored !== undefined });
  for (const problem of clearOnClose(draft, operations, close)) clearInterrupted(draft, problem, operations);

  // A recording can be Failed with no failed operation, as under `--strict`. Its replay must be Failed too.
  if (close.stored === "Failed" && verdictOf(draft) !== "Failed")
    addRunProblem(draft, { flaw: "Failed", message: undefined, work: undefined });
  // A recording that ended Incomplete gives the reason in its first warning.
  const reason = close.stored === "Incomplete" ? draft.notes.find(({ run }) => run === draft.plan.run) : undefined;
  const doubt = close.doubt ?? (close.stored === "Incomplete" ? (reason?.message ?? DOUBTS.cut) : undefined);
  if (reason && !close.doubt) draft.notes = draft.notes.filter((it) => it !== reason);
  if (doubt) addDoubt(draft, doubt, workOf(operations, draft.plan.tool, close), close.until);
  draft.sink = operations.findLast(({ type }) => type === "StageEnd")?.id ?? draft.sink;
  draft.serial = undefined;
  draft.plan = { ...draft.plan, open: false };
}

/** Enters the open plan's superseded operations in the ledger, each once and in order, and returns their ids. */
export function judgeSuperseded(draft: State, { strict }: ReportOptions): Set<string> {
  const ids = new Set<string>();
  const fresh = new Set<string>();
  for (let link = draft.superseded; link; link = link.rest) {
    ids.add(link.id);
    if (!link.judged) fresh.add(link.id);
  }
  if (fresh.size === 0) return ids;
  for (const [position, { id }] of planEntries(draft)) if (fresh.has(id)) judge(draft, [position], { strict });
  return ids;
}

/**
 * Makes the outcome Incomplete until a later run redoes `work`. If the run was cut short before it touched any object,
 * there is nothing to know its retry by, and the tool's next run counts as one.
 */
export function addDoubt(
  draft: State,
  message: string,
  work: Work = { objects: [], deleting: false },
  until: RunProblem["until"] = work.objects.length === 0 ? "reconnected" : undefined,
): void {
  addRunProblem(draft, { flaw: "Incomplete", message, work, until });
}

/** What the last run among these operations did or tried. A recording has several. */
function workOf(operations: readonly Operation[], tool: string | undefined, { command }: Close): Work {
  const last = planOf(operations.at(-1)?.id ?? "");
  const acts = operations.filter(
    (it) => it.category === "resource" && (isAchieved(it) || it.reason === "Error") && planOf(it.id) === last,
  );
  const applied = acts.filter((it) => intentOf(it) === "apply" && !it.verb);
  const deleting = acts.length > 0 && acts.every((it) => intentOf(it) === "delete");
  return { tool, command, objects: deleting ? acts : applied, deleting };
}

/**
 * A destroy is killed while it waits for an object to go, and the object goes. The retry never mentions it, so the
 * retry's own successful end clears that wait.
 */
function clearInterrupted(draft: State, { work }: RunProblem, operations: readonly Operation[]): void {
  const end = operations.findLast(({ type, status }) => type === "DeleteRelease" && status === "Completed");
  if (!end || !work?.deleting) return;
  draft.ledger = draft.ledger.edit((problemsOf) => {
    for (const object of work.objects) {
      const problems = problemsOf(object);
      const index = problems.findIndex(
        ({ operation, flaw }) =>
          flaw === "Incomplete" && intentOf(operation) === "absence" && maybeSame(operation, object),
      );
      for (const problem of index < 0 ? [] : problems.splice(index, 1)) markCleared(draft, problem, end.id);
    }
  });
}

export function verdictOf({ ledger, runProblems }: State): Outcome {
  if (ledger.failed > 0 || runProblems.some(({ flaw }) => flaw === "Failed")) return "Failed";
  return ledger.size + runProblems.length > 0 ? "Incomplete" : "Succeeded";
}

/** Draws `errors` and `warnings` from what stands. The reasons for an Incomplete come first. */
export function listMessages(draft: State): void {
  const messages = (flaw: Flaw): string[] =>
    draft.runProblems.flatMap((it) => (it.flaw === flaw && it.message !== undefined ? it.message : []));
  const listed = (all: string[]): string[] => [...new Set(all)].slice(0, MAX_LISTED);
  const doubts = messages("Incomplete");
  if (draft.outcome === "Incomplete" && doubts.length === 0 && draft.ledger.size > 0)
    doubts.push(`${plural(draft.ledger.size, "operation")} did not finish, or never ran`);
  draft.errors = listed(messages("Failed"));
  draft.warnings = listed([...doubts, ...draft.notes.map(({ message }) => message)]);
}
