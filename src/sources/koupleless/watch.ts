import { asyncScheduler, map, type OperatorFunction, pipe } from "rxjs";
import { InputError, type Limits } from "../../core/limits.js";
import { toReports } from "../../engine/to-reports.js";
import { toWatchedReports, type WatchOptions } from "../../engine/watch.js";
import type { ClusterOptions } from "../../io/kubernetes/access.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { watchCluster } from "./cluster.js";
import { type Input, type KouplelessOptions, toSteps } from "./to-steps.js";

const toInputs = map((document: unknown, i): Input => ({ document, line: i + 1 }));

/**
 * Turns the watch events, objects or lists of one ModuleDeployment into reports: a plan for each release, and a stage
 * for each batch. Its ModuleReplicaSets and Modules may be mixed in, and their counts are then trusted over its own.
 */
export function toKouplelessReports(options: KouplelessOptions = {}): OperatorFunction<unknown, ProgressReport> {
  return pipe(toInputs, toSteps(options), toReports(options));
}

/** Options of {@link watchKoupleless}. */
export interface WatchKouplelessOptions extends Omit<KouplelessOptions, "name">, ClusterOptions, Limits, WatchOptions {}

/** Follows a ModuleDeployment in a cluster. It needs no kubectl, and survives a dropped watch. */
export function watchKoupleless(name: string, options: WatchKouplelessOptions = {}): ReportStream {
  const { scheduler = asyncScheduler } = options;
  return toWatchedReports(options, `koupleless ${name}`, () => {
    if (!/^[a-z0-9][a-z0-9.-]*$/.test(name))
      throw new InputError("a ModuleDeployment's name has only lower-case letters, digits, dots and hyphens");
    return watchCluster(name, options).pipe(toInputs, toSteps({ ...options, name, scheduler }));
  });
}
