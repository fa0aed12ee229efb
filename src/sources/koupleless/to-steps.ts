import { filter, map, type OperatorFunction, pipe } from "rxjs";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, timeOn } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { PlanWriter } from "../../engine/writer.js";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import { InputFilter, neverSeen } from "../capture/filter.js";
import type { LogFormat } from "../capture/log-format.js";
import { Fleet } from "./fleet.js";
import { Release } from "./release.js";
import { type Begin, follow, join } from "./releases.js";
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

/** A watch event, an object or a list, with where and when it was met. It is `NOT_JSON` if it could not be parsed. */
export type Input = { document: unknown; line: number; time?: string };

const NOT_JSON = Symbol();
const MENTION = /"apiVersion": ?"(?:koupleless\.io|serverless\.alipay\.com)\//;

/** The output of `kubectl get --watch -o json`, with or without `--output-watch-events`. */
export const kouplelessFormat: LogFormat = {
  name: "koupleless",
  // Every line of a JSON log is offered, so the cheapest checks come first.
  recognises: ({ json, text }) =>
    !!(json?.apiVersion || json?.object || json?.items) && MENTION.test(text) && objectsIn(json).length > 0,
  toSteps: (options) =>
    pipe(
      filter(({ json, text }: Entry) => json !== undefined || text.startsWith("{")),
      map((entry) => ({ document: entry.json ?? NOT_JSON, line: entry.line, time: timeOfEntry(entry) })),
      toSteps({ ...options, name: options.only }),
    ),
};

/** Maps Koupleless objects to steps: a plan for each release. */
export function toSteps(options: KouplelessOptions): OperatorFunction<Input, Step> {
  const { name, quietMs = DEFAULT_QUIET_MS, timeoutMs = Number.POSITIVE_INFINITY, scheduler } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    const inputs = new InputFilter(plan, "ModuleDeployment", name?.includes("/") ? name : undefined, options);
    const fleet = new Fleet();
    let release: Release | undefined;
    let clock: string | undefined;

    const close = (broken = false): void => {
      if (broken) plan.doubt(DOUBTS.unreadable);
      release?.close();
      if (plan.isInDoubt) plan.close();
      plan.flush(timeOn(scheduler) ?? clock);
    };
    const expire = (): void => {
      if (release) release.fail("Timeout");
      else plan.write(neverSeen(`timed out before the ModuleDeployment ${name ?? ""} appeared`));
      plan.flush(timeOn(scheduler));
    };
    const awaitQuiet = countdown(quietMs, close, subscription, scheduler);
    const awaitDeadline = countdown(timeoutMs, expire, subscription, scheduler);
    awaitDeadline(true);

    const begin: Begin = (type, state) => {
      release?.close(true);
      release = new Release(type, state, fleet, plan);
      awaitDeadline(true);
      return release;
    };
    const note = (state: ObjectState): void => {
      if (state.kind !== "ModuleDeployment") {
        fleet.note(state);
        release?.show(state.kind === "Module" ? state : undefined);
      } else if (release && release.state.uid === state.uid && (state.gone || !release.state.gone)) {
        follow(release, state, begin);
      } else join(state, begin);
      // A new plan shows that a failed release has got there after all.
      if (release?.hasRecovered) join(release.state, begin);
      // Objects keep old times, so the latest of all stands in for a clock.
      if (state.time && !(Date.parse(state.time) <= Date.parse(clock ?? ""))) clock = state.time;
    };
    const isOurs = ({ owner, ref }: ObjectState, line: number): boolean =>
      !!owner && (!name || name.includes("/") || name === owner) && inputs.admits(`${ref.namespace}/${owner}`, line);

    return {
      next({ document, line, time }) {
        if (document === NOT_JSON) inputs.complain("an object is not valid JSON", line);
        const [before, wasDone] = [release, release?.done];
        for (const { object, deleted } of objectsIn(document)) {
          const state = inputs.read(object.kind, line, () => stateOf(object, deleted));
          if (state && isOurs(state, line)) note(state);
        }
        plan.flush(time ?? timeOn(scheduler) ?? clock);
        if (release !== before || release?.done !== wasDone) awaitQuiet(!!release?.done && !release.ended);
      },
      end: close,
    };
  });
}
