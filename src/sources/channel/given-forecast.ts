import { from, of } from "rxjs";
import { collect } from "../../core/channel.js";
import type { Limits } from "../../core/limits.js";
import type { WarningOptions } from "../../core/warning.js";
import { parseManifests } from "../../core/yaml.js";
import { forecastFromDryRun } from "../../forecasts/dry-run.js";
import { type Applier, forecastFromManifests } from "../../forecasts/manifests.js";
import { originOf } from "../../forecasts/origin.js";
import { isManifest } from "../../forecasts/read-manifests.js";
import { readText } from "../../io/log/bytes.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { Forecast } from "../../mapping/forecast.js";
import { PRODUCERS } from "../../tools/index.js";
import { decodeApplierLog } from "../log/decode.js";
import { toApplierEvents } from "./items.js";

/** A dry run's log or its events, or manifests: YAML or JSON text, or the objects themselves. */
export type Plan = string | Uint8Array | readonly object[];

/** Throws an InputError if the plan is none of these. `secrets` is taught the Secrets among its manifests. */
export function readForecast(
  plan: Plan | undefined,
  { maxLineBytes, maxJsonDepth, onWarning, secrets }: Limits & WarningOptions & { secrets?: Secrets },
  applier?: Applier,
): Forecast | undefined {
  if (plan === undefined) return undefined;
  const limits = { maxLineBytes, maxJsonDepth };
  const fromManifests = (documents: readonly unknown[]): Forecast => {
    secrets?.learnManifests(documents);
    return forecastFromManifests(documents, applier);
  };
  if (typeof plan === "string" || plan instanceof Uint8Array) {
    const text = readText(plan);
    // Is it manifests or a log? Each can quote the other, but only manifests have a line that starts with `apiVersion:`.
    const events = /^(?:- )?apiVersion:/m.test(text) ? [] : collect(of(text).pipe(decodeApplierLog(limits)));
    const isLog = events.length > 0 || !text.includes("apiVersion");
    return isLog ? forecastFromDryRun(events, PRODUCERS.traitsOf) : fromManifests(parseManifests(text, "the plan"));
  }
  if (originOf(plan[0])?.kustomization) {
    const message = "going on without a plan: it is a kustomization; give the output of kubectl kustomize instead";
    onWarning?.({ message });
    return undefined;
  }
  if (plan.some(isManifest)) return fromManifests(plan);
  return forecastFromDryRun(collect(from(plan).pipe(toApplierEvents(limits))), PRODUCERS.traitsOf);
}
