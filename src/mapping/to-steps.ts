import type { OperatorFunction } from "rxjs";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, readTime, timeOn } from "../core/time.js";
import { transform } from "../core/transform.js";
import { DOUBTS, type Step } from "../engine/model/change.js";
import { PlanWriter } from "../engine/writer.js";
import { MAX_LISTED } from "../report/vocabulary.js";
import { Boundaries } from "./boundaries.js";
import type { ApplierEvent, EventOf } from "./event.js";
import type { Forecast } from "./forecast.js";
import { GroupMapper, type Handover } from "./group-mapper.js";
import { Run } from "./run.js";
import type { OwnMapper, Producers, RunMapper } from "./traits.js";

/** Joins the mapping to the reader of the log before it, which rules on an error by where in a run it comes. */
export interface ReaderLink {
  /** Those of the run under way, kept by the mapping. Undefined while a tool's own mapper has the run. */
  bounds?: Boundaries;
  /** Set by the reader, to be called just before silence leads to a verdict. Events that it causes still count. */
  onVerdictDue?(): void;
}

export interface MappingOptions extends QuietOptions {
  /** What the first real run is expected to do. */
  forecast?: Forecast;
  link?: ReaderLink;
  /** Another source will check readiness after the run, so its last statuses do not matter. */
  checkedLater?: boolean;
}

/** Maps applier events to steps: a plan for each run. */
export function toSteps(producers: Producers, options: MappingOptions): OperatorFunction<ApplierEvent, Step> {
  const { quietMs = DEFAULT_QUIET_MS, scheduler, forecast, link = {} } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    const handover: Handover = { expected: forecast, hasDryRunSuffix: false };
    let command: EventOf<"command"> | undefined;
    const newGroups = (first: ApplierEvent): GroupMapper => {
      link.bounds = new Boundaries(producers.traitsOf);
      return new GroupMapper(new Run(plan, link.bounds, command), first, handover, options.checkedLater);
    };
    /** The mapper of the run under way. It is `groups` too, unless it is a tool's own. */
    let groups: GroupMapper | undefined = newGroups({ type: "start" });
    let mapper: RunMapper = groups;
    /** The time of the latest event, and the latest that any event of this run has had. */
    let time: string | undefined;
    let runTime: string | undefined;
    let heard = false;
    /** Whether the latest wrapped command, if the log has one, has been given its verdict. */
    let isJudged: boolean | undefined;
    /** Until an applier has been heard, there is no report to put warnings in. */
    let earlyWarnings: string[] | undefined = [];

    const close = (): void => {
      mapper.close(runTime);
      plan.flush(time);
    };
    const onSilence = (): void => {
      link.onVerdictDue?.();
      if (link.bounds?.endsOnSilence) close();
    };
    const awaitQuiet = countdown(quietMs, onSilence, subscription, scheduler);
    if (forecast?.fixed) groups.announce(time);

    const warn = (message: string): void => {
      if (!earlyWarnings) plan.write({ kind: "warning", message });
      else if (earlyWarnings.length < MAX_LISTED) earlyWarnings.push(message);
    };
    const releaseWarnings = (): void => {
      const warnings = earlyWarnings ?? [];
      earlyWarnings = undefined;
      for (const message of warnings) warn(message);
    };

    const beginRun = (first: ApplierEvent, own: OwnMapper | undefined): void => {
      mapper.close(runTime, first);
      [groups, link.bounds, runTime] = [undefined, undefined, undefined];
      if (own) mapper = own.begin(plan, first, command);
      else mapper = groups = newGroups(first);
    };

    /** What a wrapped command did is kept apart from the runs before and after it, since its verdict is for it alone. */
    const onWrapper = ({ outcome, error = "" }: EventOf<"wrapper">): void => {
      if (outcome || heard) {
        groups?.announce(time);
        beginRun({ type: "start" }, undefined);
      }
      releaseWarnings();
      plan.write(outcome ? { kind: "verdict", outcome, message: error } : { kind: "await-verdict" });
      [heard, isJudged] = [false, !!outcome];
    };

    return {
      next(event) {
        if (event.type === "command") {
          // One listing can echo several commands, each of which starts only after the output of the one before.
          command = { ...event, time: notBefore(readTime(event.time), time) };
          link.bounds?.note(command);
          if (groups) groups.run.nextCommand = command;
          return;
        }
        if (event.type === "warning") {
          if (event.doubt) plan.write({ kind: "doubt", message: event.message, until: "script-goes-on" });
          else warn(event.message);
        } else if (event.type === "wrapper") {
          onWrapper(event);
        } else {
          time = readTime(event.time) ?? timeOn(scheduler);
          const own = producers.mapperFor(event);
          if ((own && groups) || mapper.isFollowedBy(event, command)) beginRun(event, own);
          runTime = time ?? runTime;
          if (event.type === "malformed") plan.doubt(event.message ?? DOUBTS.unreadable);
          mapper.map(event, runTime);
          if (earlyWarnings && plan.hasChanges) releaseWarnings();
          heard = true;
        }
        plan.flush(time);
        awaitQuiet(link.bounds?.endsOnSilence ?? false);
      },
      end(broken) {
        awaitQuiet(false);
        if (!heard && (isJudged ?? (!forecast || forecast.isMoot?.()))) {
          // The cluster still makes a report for a command that printed no event, and a warning may say why it failed.
          if (options.checkedLater) releaseWarnings();
          plan.flush(time);
          return;
        }
        groups?.announce(time);
        runTime = timeOn(scheduler) ?? runTime;
        if (broken) plan.doubt(DOUBTS.unreadable);
        releaseWarnings();
        close();
      },
    };
  });
}

function notBefore(time: string | undefined, earliest: string | undefined): string | undefined {
  return time && earliest && Date.parse(time) < Date.parse(earliest) ? earliest : time;
}
