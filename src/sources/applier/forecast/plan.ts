import { loadAll, YAMLException } from "js-yaml";
import { from, type Observable, of } from "rxjs";
import { InputError, type Limits } from "../../../core/limits.js";
import type { Chunk } from "../../../io/log/bytes.js";
import { toLines } from "../../../io/log/lines.js";
import { toApplierEvents } from "../channel.js";
import { decodeApplierLog } from "../decode.js";
import { forecastFromDryRun } from "./dry-run.js";
import type { Forecast } from "./forecast.js";
import { forecastFromManifests, isManifest } from "./manifests.js";

/** A dry run's log or its events, or manifests: YAML or JSON text, or the objects themselves. */
export type Plan = string | Uint8Array | readonly object[];

/** Throws an {@link InputError} if the plan is none of these. */
export function readForecast(plan: Plan | undefined, { maxLineBytes, maxJsonDepth }: Limits): Forecast | undefined {
  if (plan === undefined) return undefined;
  const limits = { maxLineBytes, maxJsonDepth };
  if (typeof plan !== "string" && !(plan instanceof Uint8Array)) {
    return plan.some(isManifest)
      ? forecastFromManifests(plan)
      : forecastFromDryRun(collect(from(plan).pipe(toApplierEvents(limits))));
  }
  const text = readText(plan, limits);
  // A ConfigMap can hold a log, and a log of Go events can hold objects. Only YAML's own key settles it at once.
  const events = /^(?:- )?apiVersion:/m.test(text) ? [] : collect(of(text).pipe(decodeApplierLog(limits)));
  if (events.length > 0 || !text.includes("apiVersion")) return forecastFromDryRun(events);
  return forecastFromManifests(parseManifests(text, "the plan"));
}

export function readText(content: Chunk, limits: Limits): string {
  return collect(of(content).pipe(toLines(limits))).join("\n");
}

/** YAML documents, or JSON ones. The error names the place, but quotes nothing: the text may hold a Secret. */
export function parseManifests(text: string, name: string): unknown[] {
  try {
    return loadAll(text, undefined, { json: true }).flat();
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(`${name} is not valid YAML or JSON at line ${(error.mark?.line ?? 0) + 1}`);
  }
}

/** The values of a synchronous observable. */
function collect<Value>(source: Observable<Value>): Value[] {
  const values: Value[] = [];
  const errors: unknown[] = [];
  source.subscribe({ next: (value) => values.push(value), error: (error) => errors.push(error) });
  if (errors.length > 0) throw errors[0];
  return values;
}
