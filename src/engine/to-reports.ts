import type { OperatorFunction } from "rxjs";
import { transform } from "../core/transform.js";
import { sameHeader } from "../report/diff.js";
import type { ProgressReport } from "../report/schema.js";
import { snapshot } from "../report/snapshot.js";
import { cutShort, DOUBTS, type Step } from "./model/change.js";
import { initialState, type ReportOptions } from "./model/state.js";
import { reduce } from "./reducer.js";

/**
 * Folds steps into reports, and emits one for each step that changes anything. The last report always has a verdict:
 * if the source errors, or ends with its plan open or none at all, that plan is closed as cut short. With
 * `verdictsOnly`, no report is made while the outcome is Running.
 */
export function toReports(options: ReportOptions = {}, verdictsOnly = false): OperatorFunction<Step, ProgressReport> {
  return transform((emit) => {
    let state = initialState(options);
    let shown = state;
    const next = (step: Step): void => {
      state = reduce(state, step);
      if (shown.operations === state.operations && sameHeader(shown, state)) return;
      shown = state;
      if (!verdictsOnly || state.outcome !== "Running") emit(snapshot(state.operations, state, step.time));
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
