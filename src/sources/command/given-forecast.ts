import { resolve } from "node:path";
import { concatMap, type MonoTypeOperatorFunction } from "rxjs";
import { originOf } from "../../forecasts/origin.js";
import { type Identifier, type ObjectIndex, refOf, type ScopedRef } from "../../kube/identity.js";
import { type ApplierEvent, isWork } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { UNMARKED } from "../../tools/index.js";
import { renderKustomization } from "../../tools/kubectl/manifests.js";
import { readForecast } from "../channel/given-forecast.js";
import type { ToolCall } from "./call/call.js";
import type { WrapperContext } from "./context.js";

/** The forecast that the `plan` option gives, if any. Rejects with an InputError if it cannot be read. */
export async function readGivenForecast(
  call: ToolCall | undefined,
  { settings, stopper, onWarning, warn, secrets }: WrapperContext,
): Promise<Forecast | undefined> {
  const { plan } = settings;
  const { cwd = ".", env } = settings.process;
  if (!plan && plan !== "") return undefined;
  const applier = call?.driver.applierOf?.(call.line);
  const origin = Array.isArray(plan) ? originOf(plan[0]) : undefined;
  // A kustomization that is given as the plan must be rendered, as the command will do.
  const rendered =
    origin?.kustomization ||
    (origin && applier?.kustomization && origin.folder === resolve(cwd, applier.kustomization));
  if (!rendered) return readForecast(plan, { ...settings.reading, onWarning, secrets }, applier);
  const program = applier?.appliesFiles ? call?.line.words[0] : undefined;
  return renderKustomization(program, origin.folder, applier, { cwd, env, signal: stopper.signal, warn, secrets });
}

/**
 * The user's forecast, less the objects that seen calls have dealt with. `done` grows while the script runs, so it is read
 * late.
 */
export function withoutDone(forecast: Forecast, done: ObjectIndex<ScopedRef>): Forecast {
  const left = (objects: Identifier[]): Identifier[] => objects.filter((it) => !done.find(refOf(it)));
  return {
    ...forecast,
    fixed: false,
    isMoot: () => left(forecast.objects()).length === 0 && forecast.objects().length > 0,
    objects: () => left(forecast.objects()),
    groups(shape) {
      // An apply group and its wait group share one array, and readers rely on that.
      const groups = forecast.groups(shape);
      const lists = new Map(groups.map(({ identifiers }) => [identifiers, left(identifiers)]));
      return groups.map((group) => ({ ...group, identifiers: lists.get(group.identifiers) ?? [] }));
    },
  };
}

/** If a command exits with 0 and none of its output was read, that stands for having applied the whole forecast. */
export function takenOnTrust(forecast: Forecast, onUsed: () => void): MonoTypeOperatorFunction<ApplierEvent> {
  let printedWork = false;
  return concatMap((event): ApplierEvent[] => {
    printedWork ||= isWork(event);
    if (event.type !== "exit" || printedWork || event.code !== 0 || event.signal || forecast.isMoot?.()) return [event];
    onUsed();
    const message =
      "the command's output is not in a format that is read, so only the readiness of the plan's objects was checked";
    const applies = forecast
      .objects()
      .map((identifier): ApplierEvent => ({ type: "apply", producer: UNMARKED, identifier, operation: "Successful" }));
    return [...applies, { type: "warning", message }, event];
  });
}
