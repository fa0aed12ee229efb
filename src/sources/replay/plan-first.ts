import { type MonoTypeOperatorFunction, map } from "rxjs";
import { transform } from "../../core/transform.js";
import type { Open, PlanChange, Step } from "../../engine/model/change.js";

/** Past this many changes a run is shown as it was met, so that a storm of events cannot fill memory. */
const MAX_HELD = 2_000_000;

/**
 * Gives a plan that was not announced to its first report, by holding each run until it closes and moving all that it
 * added to the front. The final report is the same either way. Only for input that is known to end.
 */
export function planFirst(): MonoTypeOperatorFunction<Step> {
  return transform((emit) => {
    let run: { structure: PlanChange[]; open: Open; steps: Step[]; size: number } | undefined;

    const release = (planned: boolean): void => {
      if (!run) return;
      const { open, structure, steps } = run;
      run = undefined;
      emit({ time: steps[0]?.time, changes: [{ ...open, planned }, ...structure] });
      for (const step of steps) emit(step);
    };

    const pass = (step: Step): void => {
      if (step.changes.length === 0) return;
      if (run) run.steps.push(step);
      else emit(step);
    };

    return {
      next(step) {
        const { time, changes } = step;
        let rest: PlanChange[] = [];
        for (const change of changes) {
          if (isUnannounced(change)) {
            pass({ time, changes: rest });
            rest = [];
            run = { open: change, structure: [], steps: [], size: 0 };
          } else if (run && change.kind === "add") {
            run.structure.push(change);
          } else {
            rest.push(change);
          }
          if (run && (change.kind === "close" || ++run.size > MAX_HELD)) {
            pass({ time, changes: rest });
            rest = [];
            release(change.kind === "close");
          }
        }
        // An array that grew by pushing has spare room, which would be most of what a large run holds.
        pass(rest.length === changes.length ? step : { time, changes: rest.slice() });
      },
      end: () => release(false),
    };
  });
}

/** Gives the verdicts that `planFirst` does without holding anything, for a reader who sees no report before them. */
export function plannedInTheEnd(): MonoTypeOperatorFunction<Step> {
  return map((step) =>
    step.changes.some(isUnannounced)
      ? { ...step, changes: step.changes.map((it) => (isUnannounced(it) ? { ...it, planned: true } : it)) }
      : step,
  );
}

function isUnannounced(change: PlanChange): change is Open & { unannounced: true } {
  return change.kind === "open" && !!change.unannounced;
}
