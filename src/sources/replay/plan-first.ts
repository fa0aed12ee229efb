import { type MonoTypeOperatorFunction, map } from "rxjs";
import { transform } from "../../core/transform.js";
import type { Open, PlanChange, Step } from "../../engine/model/change.js";

/** Past this many changes a run is shown as it was met, so that a storm of events cannot fill memory. */
const MAX_HELD = 2_000_000;

/** Steps laid end to end, each as its changes and then its time. An object and an array for each would double the memory. */
type Item = PlanChange | Step["time"];

/**
 * Gives a plan that was not announced to its first report, by holding each run until it closes and moving all that it
 * added to the front. The final report is the same either way. Only for input that is known to end.
 */
export function planFirst(): MonoTypeOperatorFunction<Step> {
  return transform((emit) => {
    /** `structure` is its `add`s, and `size` counts all its changes. */
    let run: { open: Open; time: Step["time"]; structure: PlanChange[]; rest: Item[]; size: number } | undefined;
    const step: PlanChange[] = [];

    const put = (item: Item): void => {
      if (run) run.rest.push(item);
      else if (typeof item === "object") step.push(item);
      else if (step.length > 0) emit({ time: item, changes: step.splice(0) });
    };
    const release = (planned: boolean): void => {
      if (!run) return;
      const { open, time, structure, rest } = run;
      run = undefined;
      emit({ time, changes: [{ ...open, planned }, ...structure] });
      rest.forEach(put);
    };

    return {
      next({ time, changes }) {
        for (const change of changes) {
          if (isUnannounced(change)) {
            put(time);
            run = { open: change, time, structure: [], rest: [], size: 0 };
          } else if (run && change.kind === "add") run.structure.push(change);
          else put(change);
          if (run && (change.kind === "close" || ++run.size > MAX_HELD)) {
            put(time);
            release(change.kind === "close");
          }
        }
        put(time);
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
