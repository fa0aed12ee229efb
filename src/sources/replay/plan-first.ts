import { type MonoTypeOperatorFunction, map } from "rxjs";
import { transform } from "../../core/transform.js";
import type { Open, PlanChange, Step } from "../../engine/model/change.js";

/** Past this many changes a run is shown as it was met, so that a storm of events cannot fill memory. */
const MAX_HELD = 2_000_000;

/** A run's steps, laid end to end: an object and an array for each would double the memory that it takes. */
interface HeldRun {
  open: Open;
  /** Its `add`s, and its other changes. */
  structure: PlanChange[];
  changes: PlanChange[];
  /** For each step, where it ends in `changes`, and its time. */
  ends: number[];
  times: (string | undefined)[];
}

/**
 * Gives a plan that was not announced to its first report, by holding each run until it closes and moving all that it
 * added to the front. The final report is the same either way. Only for input that is known to end.
 */
export function planFirst(): MonoTypeOperatorFunction<Step> {
  return transform((emit) => {
    let run: HeldRun | undefined;

    const release = (planned: boolean): void => {
      if (!run) return;
      const { open, structure, changes, ends, times } = run;
      run = undefined;
      emit({ time: times[0], changes: [{ ...open, planned }, ...structure] });
      for (const [i, end] of ends.entries()) emit({ time: times[i], changes: changes.slice(ends[i - 1], end) });
    };

    /** The changes of the current step that are of no held run. */
    const passing: PlanChange[] = [];
    const endStep = (time: string | undefined): void => {
      if (passing.length > 0) emit({ time, changes: passing.splice(0) });
      if (!run || run.changes.length === (run.ends.at(-1) ?? 0)) return;
      run.ends.push(run.changes.length);
      run.times.push(time);
    };

    return {
      next({ time, changes }) {
        for (const change of changes) {
          if (isUnannounced(change)) {
            endStep(time);
            run = { open: change, structure: [], changes: [], ends: [], times: [] };
          } else if (run) {
            (change.kind === "add" ? run.structure : run.changes).push(change);
          } else {
            passing.push(change);
          }
          if (run && (change.kind === "close" || run.structure.length + run.changes.length >= MAX_HELD)) {
            endStep(time);
            release(change.kind === "close");
          }
        }
        endStep(time);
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
