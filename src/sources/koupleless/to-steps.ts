import type { OperatorFunction } from "rxjs";
import { checked } from "../../core/issue.js";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, timeOn } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { PlanWriter } from "../../engine/writer.js";
import { InputFilter, neverSeen } from "../capture/filter.js";
import { Releases } from "./releases.js";
import { type ObjectState, objectsIn, stateOf } from "./states.js";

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
      else plan.write(neverSeen(`timed out before the ModuleDeployment ${name ?? ""} appeared`));
      plan.flush(timeOn(scheduler));
    };
    const awaitQuiet = countdown(quietMs, close, subscription, scheduler);
    const awaitDeadline = countdown(timeoutMs, expire, subscription, scheduler);
    awaitDeadline(true);

    const isOurs = ({ owner, ref }: ObjectState, line: number): boolean =>
      !!owner && (!name || name.includes("/") || name === owner) && filter.admits(`${ref.namespace}/${owner}`, line);

    return {
      next({ document, line, time, complaint }) {
        if (complaint) filter.complain(complaint, line);
        const before = releases.current;
        const wasDone = before?.done;
        for (const { object, deleted } of objectsIn(document)) {
          const complain = (issue: string): void => filter.complain(`unreadable ${object.kind}: ${issue}`, line);
          const state = checked(() => stateOf(object, deleted), complain);
          if (!state || !isOurs(state, line)) continue;
          releases.note(state);
          // Objects keep old times, so the latest of all stands in for a clock.
          if (state.time && !(Date.parse(state.time) <= Date.parse(clock ?? ""))) clock = state.time;
        }
        const { current } = releases;
        if (current !== before) awaitDeadline(true);
        plan.flush(time ?? timeOn(scheduler) ?? clock);
        if (current !== before || current?.done !== wasDone) awaitQuiet(!!current?.done && !current.closed);
      },
      end: close,
    };
  });
}
