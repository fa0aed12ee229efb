import type { OperatorFunction } from "rxjs";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, readTime, timeOn } from "../core/time.js";
import { transform } from "../core/transform.js";
import type { Step } from "../engine/model/change.js";
import { DOUBTS } from "../engine/model/change.js";
import { PlanWriter } from "../engine/writer.js";
import { MAX_LISTED } from "../report/vocabulary.js";
import { Release } from "../tools/helm/release.js";
import { Ending } from "./ending.js";
import type { ApplierEvent, EventOf } from "./event.js";
import type { Forecast } from "./forecast.js";
import { repeatsIn } from "./repeats.js";
import { Run } from "./run.js";
import { traitsOf } from "./traits.js";

export interface MappingOptions extends QuietOptions {
  /** Told just before silence leads to a verdict. Events that it causes still count. */
  onVerdictDue?(): void;
  /** Another source will check readiness after the run, so its last statuses do not matter. */
  checkedLater?: boolean;
}

/** Maps applier events to steps: a plan for each run. The forecast, if any, is of the first real run. */
export function toSteps(forecast: Forecast | undefined, options: MappingOptions): OperatorFunction<ApplierEvent, Step> {
  const { quietMs = DEFAULT_QUIET_MS, scheduler } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    let time: string | undefined;
    let run = new Run(plan);
    let ending = new Ending(run, options.checkedLater);
    /** The Helm command that is under way, or that ended last. The plan is then its, and `run` has not begun. */
    let release: Release | undefined;
    let command: EventOf<"command"> | undefined;
    let expected = forecast;
    /** Whether the forecast has been considered for this run. */
    let offered = false;
    /** Whether lines end in a dry-run suffix. That holds until a `start` says otherwise, however many runs they make. */
    let suffixed = false;
    let heard = false;
    /** Until an applier has been heard, there is no report to put warnings in. */
    let earlyWarnings: string[] | undefined = [];

    const close = (): void => {
      if (release) release.close(ending.time);
      else ending.close();
      plan.flush(time);
    };
    const onSilence = (): void => {
      options.onVerdictDue?.();
      if (run.bounds.endsOnSilence) close();
    };
    const awaitQuiet = countdown(quietMs, onSilence, subscription, scheduler);

    /** Gives the forecast a step of its own, so that the first report has it all Pending. */
    const announce = (event?: ApplierEvent): void => {
      if (!expected || offered) return;
      offered = true;
      const { traits, destroy } = run.bounds;
      const shape = {
        tool: traits.tool,
        unmarked: !traits.marksGroups,
        dryRun: run.dryRun || run.commands.dryRun,
        destroy,
      };
      // A script may delete something else, or rehearse, before the run that the plan is for.
      if (event?.type === "delete" && !expected.lists(event.identifier)) return;
      // If none of kubectl's output was read, nothing can be said of its objects.
      if (expected.unasked && !expected.fixed && !run.bounds.producer) return;
      if (event?.type !== "init") {
        const groups = expected.groups(shape);
        run.open({ groups, complete: expected.complete });
        run.noShows.expect(expected, groups);
      }
      plan.flush(time);
      if (!shape.dryRun || expected.unasked) expected = undefined;
    };
    if (expected?.fixed) announce();

    const warn = (message: string): void => {
      if (!earlyWarnings) plan.write({ kind: "warning", message });
      else if (earlyWarnings.length < MAX_LISTED) earlyWarnings.push(message);
    };

    const beginRun = (event: ApplierEvent): void => {
      const { doubt } = ending;
      const used = run.bounds.begun || offered;
      if (release) release.close(ending.time);
      else if (used) ending.close(event);
      const carried = release || used ? undefined : doubt;
      release = undefined;
      run = new Run(plan);
      run.nextCommand = command;
      run.dryRun = suffixed && event.type !== "start" && !traitsOf(event.producer).marksGroups;
      ending = new Ending(run, options.checkedLater);
      ending.doubt = carried;
      offered = false;
    };

    const map = (event: ApplierEvent): void => {
      if (run.nextCommand && event.type !== "start") {
        run.commands.begin(run.nextCommand);
        const { verb } = run.nextCommand.command ?? {};
        if (verb && !run.bounds.begun) run.bounds.note({ type: "start", destroy: verb === "destroy" });
        run.stages.destroy ||= verb === "destroy";
        run.nextCommand = undefined;
      }
      run.bounds.note(event);
      suffixed &&= event.type !== "action-group";
      switch (event.type) {
        case "start":
          run.dryRun ||= event.dryRun ?? false;
          suffixed = run.dryRun && event.producer === "kubectl";
          run.stages.destroy ||= event.destroy ?? false;
          break;
        case "validation":
          run.actions.hold(event);
          break;
        case "malformed":
          ending.doubt ??= event.message ?? DOUBTS.unreadable;
          if (ending.closed) ending.close();
          break;
        case "error":
          announce(event);
          run.noShows.note(event);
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
      }
    };

    const releaseWarnings = (): void => {
      const warnings = earlyWarnings ?? [];
      earlyWarnings = undefined;
      for (const message of warnings) warn(message);
    };

    return {
      next(event) {
        if (event.type === "command") {
          run.bounds.note(event);
          run.nextCommand = command = event;
          return;
        }
        if (event.type === "warning") {
          warn(event.message);
        } else {
          time = readTime(event.time) ?? timeOn(scheduler);
          const news = event.type === "exit" || event.type === "malformed";
          const helm = event.type === "release";
          if (
            release
              ? helm
                ? release.isFollowedBy(event, command)
                : !news
              : helm || run.bounds.isFollowedBy(event, repeatsIn(run))
          )
            beginRun(event);
          ending.time = time ?? ending.time;
          if (helm) release ??= Object.assign(new Release(plan, event, command), { doubt: ending.doubt });
          if (release) release.map(event);
          else map(event);
          if (earlyWarnings && plan.hasChanges) releaseWarnings();
          heard = true;
        }
        plan.flush(time);
        awaitQuiet(run.bounds.endsOnSilence);
      },
      end(broken) {
        awaitQuiet(false);
        if (!heard && !forecast) return;
        if (!release) announce();
        ending.time = timeOn(scheduler) ?? ending.time;
        if (broken) (release ?? ending).doubt ??= DOUBTS.unreadable;
        releaseWarnings();
        close();
      },
    };
  });
}
