import type { OperatorFunction } from "rxjs";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, readTime, timeOn } from "../../../core/time.js";
import { transform } from "../../../core/transform.js";
import type { Step } from "../../../engine/change.js";
import { PlanWriter } from "../../../engine/writer.js";
import { type ApplierEvent, isUnmarked } from "../event.js";
import type { Forecast } from "../forecast/forecast.js";
import { Ending } from "./ending.js";
import { Run } from "./run.js";

/** Maps applier events to steps: a plan for each run. The forecast, if any, is of the first real run. */
export function toSteps(forecast: Forecast | undefined, options: QuietOptions): OperatorFunction<ApplierEvent, Step> {
  const { quietMs = DEFAULT_QUIET_MS, scheduler } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    let time: string | undefined;
    let run = new Run(plan);
    let ending = new Ending(run);
    let expected = forecast;
    /** Whether the forecast has been considered for this run. */
    let offered = false;
    let heard = false;

    const close = (): void => {
      ending.close();
      plan.flush(time);
    };
    const awaitQuiet = countdown(quietMs, close, subscription, scheduler);

    /** Gives the forecast a step of its own, so that the first report has it all Pending. */
    const announce = (event?: ApplierEvent): void => {
      if (!expected || offered) return;
      offered = true;
      const deleting = event?.type === "delete" || (event?.type === "action-group" && event.action === "Delete");
      const shape = {
        unmarked: isUnmarked(event?.producer),
        dryRun: run.dryRun,
        destroy: run.stages.destroy || deleting,
      };
      // A script may delete something else, or rehearse, before the run that the plan is for.
      if (event?.type === "delete" && !expected.lists(event.identifier)) return;
      if (event?.type !== "init") run.open({ groups: expected.groups(shape), complete: expected.complete });
      plan.flush(time);
      if (!run.dryRun) expected = undefined;
    };
    if (expected?.fixed) announce();

    const map = (event: ApplierEvent): void => {
      switch (event.type) {
        case "start":
          run.dryRun ||= event.dryRun ?? false;
          run.stages.destroy ||= event.destroy ?? false;
          break;
        case "validation":
          run.hold(event);
          break;
        case "malformed":
          ending.doubtful = true;
          if (ending.closed) ending.close();
          break;
        case "error":
          announce(event);
          ending.onError(event);
          break;
        case "exit":
          announce(event);
          ending.onExit(event);
          break;
        default:
          announce(event);
          if (!ending.closed || event.type === "totals") run.map(event);
          if (ending.closed && event.type === "totals") ending.close();
          ending.note(event);
      }
    };

    return {
      next(event) {
        heard = true;
        time = readTime(event.time) ?? timeOn(scheduler);
        if (ending.isFollowedBy(event)) {
          ending.close(event);
          run = new Run(plan);
          run.keepErrors = !ending.mayBeRetriedBy(event);
          offered = false;
          ending = new Ending(run);
        }
        ending.time = time ?? ending.time;
        map(event);
        plan.flush(time);
        awaitQuiet(ending.restful);
      },
      end(broken) {
        awaitQuiet(false);
        if (!heard && !forecast) return;
        announce();
        ending.time = timeOn(scheduler) ?? ending.time;
        ending.doubtful ||= broken;
        close();
      },
    };
  });
}
