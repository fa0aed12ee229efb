import { inPlan, planOf, withoutPlan } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import type { Restore } from "./model/change.js";
import { append, cleaned, rebuild, replace, type State } from "./model/state.js";
import { showStored } from "./verdict/verdict.js";

/** Brings the open plan to the state of a stored report. Its plans are renumbered to follow those before it. */
export function restore(state: State, change: Restore): void {
  const { first, ordinal } = state.plan;
  const clean = (message: string): string => cleaned(state, message);
  const renumber = (id: string): string => (ordinal > 1 ? inPlan(planOf(id) + ordinal - 1, withoutPlan(id)) : id);
  const adopt = (stored: Operation): Operation => {
    const { id, type, dependsOn, blockedBy, clearedBy, message } = stored;
    const isRoot = type === "StageStart" && dependsOn.length === 0;
    return {
      ...stored,
      id: renumber(id),
      dependsOn: isRoot && state.plan.lastStageEnd ? [state.plan.lastStageEnd] : dependsOn.map(renumber),
      ...(message && { message: clean(message) }),
      ...(stored.cause && { cause: { ...stored.cause, message: clean(stored.cause.message) } }),
      ...(blockedBy && { blockedBy: renumber(blockedBy) }),
      ...(clearedBy && { clearedBy: renumber(clearedBy) }),
    };
  };

  if (change.reset) rebuild(state, state.operations.toArray().slice(0, first));
  for (const { position, operation } of change.operations) {
    const before = state.operations.get(first + position);
    if (before) replace(state, first + position, before, adopt(operation));
    else append(state, position + 1, adopt(operation));
  }
  showStored(state, change.outcome);
  state.planned = change.planned;

  const { runNumber } = state.plan;
  if (runNumber === 1) state.run = change.run;
  const errors = change.errors.map((it) => ({ flaw: "Failed" as const, message: clean(it), runNumber }));
  state.runProblems = [...state.runProblems.filter((it) => it.runNumber !== runNumber), ...errors];
  const notes = (change.warnings ?? []).map((it) => ({ message: clean(it), plan: ordinal, runNumber }));
  state.notes = [...state.notes.filter((it) => it.runNumber !== runNumber), ...notes];
}
