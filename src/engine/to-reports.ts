import type { OperatorFunction } from "rxjs";
import { transform } from "../core/transform.js";
import { sameHeader } from "../report/diff.js";
import type { ProgressReport } from "../report/schema.js";
import { type Header, snapshot } from "../report/snapshot.js";
import { cutShort, DOUBTS, type Step } from "./model/change.js";
import { type ReportOptions, State } from "./model/state.js";
import { reduce } from "./reducer.js";

/**
 * Folds steps into reports, and emits one for each step that changes anything. The last report always has a verdict:
 * if the source errors, or ends with its plan open or none at all, that plan is closed as cut short. With
 * `verdictsOnly`, no report is made while the outcome is Running.
 */
export function toReports(options: ReportOptions = {}, verdictsOnly = false): OperatorFunction<Step, ProgressReport> {
  return transform((emit) => {
    const state = new State(options);
    let shown: Header & Pick<State, "operations"> = { ...state };
    const next = (step: Step): void => {
      reduce(state, step);
      if (verdictsOnly && state.outcome === "Running") return;
      if (shown.operations === state.operations && sameHeader(shown, state)) return;
      const { operations, outcome, counts, planned, errors, warnings, run } = state;
      shown = { operations, outcome, counts, planned, errors, warnings, run };
      emit(snapshot(operations, shown, step.time));
    };
    return {
      next,
      end(broken) {
        const unjudged = state.outcome === "Running";
        if (broken || unjudged) next(cutShort(broken ? DOUBTS.unreadable : DOUBTS.stopped));
      },
    };
  });
}
