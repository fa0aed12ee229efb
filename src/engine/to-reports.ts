import type { OperatorFunction } from "rxjs";
import { transform } from "../core/transform.js";
import { sameSummary } from "../report/diff.js";
import type { ProgressReport } from "../report/schema.js";
import { type Source, snapshot } from "../report/snapshot.js";
import { CUT_SHORT, type Step } from "./change.js";
import { reduce } from "./reducer.js";
import { initialState, type ReportOptions } from "./state.js";

/**
 * Folds steps into reports, and emits one for each step that changes anything. The last report always has a verdict:
 * if the source errors, or ends with its plan open or none at all, that plan is closed as cut short.
 */
export function toReports(options: ReportOptions = {}): OperatorFunction<Step, ProgressReport> {
  return transform((emit) => {
    let state = initialState();
    let shown = state;
    let source: Source = { time: undefined, dryRun: false };
    const next = (step: Step): void => {
      state = reduce(state, step, options);
      if (shown.operations === state.operations && sameSummary(shown, state)) return;
      shown = state;
      const { dryRun } = state.plan;
      if (step.time !== source.time || dryRun !== source.dryRun) source = { time: step.time, dryRun };
      emit(snapshot(state.operations, state, source));
    };
    return {
      next,
      end(broken) {
        const unjudged = state.outcome === "Running";
        if (broken || unjudged) next(CUT_SHORT);
      },
    };
  });
}
