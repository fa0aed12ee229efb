import type { OperatorFunction } from "rxjs";
import { checked } from "../../core/issue.js";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, timeOn } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { PlanWriter } from "../../engine/writer.js";
import { InputFilter } from "../capture/filter.js";
import { type Observation, objectsIn, observe } from "./observe.js";
import { Releases } from "./releases.js";

/** Options of {@link toKouplelessReports}. */
export interface KouplelessOptions extends Omit<ReportOptions, "desired" | "strict">, QuietOptions, WarningOptions {
  /**
   * The ModuleDeployment to follow, as `name` or `namespace/name`. Default: the first that is met; any other then keeps
   * the outcome from being Succeeded.
   */
  name?: string;
  /** Fails a release that has not finished this long after it began, pauses included, or a ModuleDeployment that has not appeared. */
  timeoutMs?: number;
}

/** The ModuleDeployment may yet appear, and its release then has a verdict of its own. */
const NOT_SEEN = { until: "next-sync", work: { objects: [], deleting: false } } as const;

/** A watch event, an object or a list, with where and when it was met. */
export interface Input {
  document: unknown;
  line: number;
  time?: string;
  /** Why it could not be parsed. */
  complaint?: string;
}

/** Maps Koupleless objects to steps: a plan for each release. */
export function toSteps(options: KouplelessOptions): OperatorFunction<Input, Step> {
  const { name, quietMs = DEFAULT_QUIET_MS, timeoutMs = Number.POSITIVE_INFINITY, scheduler } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    const filter = new InputFilter(plan, "ModuleDeployment", name?.includes("/") ? name : undefined, options);
    const releases = new Releases(plan);
    let clock: string | undefined;

    const close = (broken = false): void => {
      if (broken) plan.doubt(DOUBTS.unreadable);
      releases.current?.close();
      if (plan.isInDoubt) plan.close();
      plan.flush(timeOn(scheduler) ?? clock);
    };
    const expire = (): void => {
      if (releases.current) releases.current.fail("Timeout");
      else
        plan.write({
          kind: "error",
          message: `timed out before the ModuleDeployment ${name ?? ""} appeared`,
          ...NOT_SEEN,
        });
      plan.flush(timeOn(scheduler));
    };
    const awaitQuiet = countdown(quietMs, close, subscription, scheduler);
    const awaitDeadline = countdown(timeoutMs, expire, subscription, scheduler);
    awaitDeadline(true);

    const isOurs = ({ owner, ref }: Observation, line: number): boolean =>
      owner !== "" &&
      (!name || name.includes("/") || name === owner) &&
      filter.admits(`${ref.namespace}/${owner}`, line);

    const read = (document: unknown, line: number): Observation[] =>
      objectsIn(document).flatMap((object) => {
        const complain = (issue: string): void => filter.complain(`unreadable ${object.object.kind}: ${issue}`, line);
        return checked(() => observe(object), complain) ?? [];
      });

    return {
      next({ document, line, time, complaint }) {
        if (complaint) filter.complain(complaint, line);
        const before = releases.current;
        const wasDone = before?.done;
        for (const observation of read(document, line)) {
          if (!isOurs(observation, line)) continue;
          releases.note(observation);
          // Objects keep old times, so the latest of all stands in for a clock.
          if (observation.time && !(Date.parse(observation.time) <= Date.parse(clock ?? ""))) clock = observation.time;
        }
        const { current } = releases;
        if (current !== before) awaitDeadline(true);
        plan.flush(time ?? timeOn(scheduler) ?? clock);
        if (current !== before || current?.done !== wasDone) awaitQuiet(!!current?.done && !current.closed);
      },
      end(broken) {
        awaitQuiet(false);
        awaitDeadline(false);
        close(broken);
      },
    };
  });
}
