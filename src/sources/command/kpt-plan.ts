import { catchError, concatMap, ignoreElements, lastValueFrom, merge, of, toArray } from "rxjs";
import { aborted } from "../../core/channel.js";
import { startChild } from "../../io/child.js";
import { decodeApplierLog } from "../applier/decode.js";
import { forecastFromDryRun } from "../applier/forecast/dry-run.js";
import type { Forecast } from "../applier/forecast/forecast.js";
import type { KptInvocation } from "./kpt.js";
import type { PlanningOptions } from "./planning.js";

/** What a `kpt live apply` or `destroy` is about to do, if that can be told. */
export async function planForKpt(
  { rehearsal }: KptInvocation,
  options: PlanningOptions,
): Promise<Forecast | undefined> {
  if (!rehearsal || options.signal?.aborted) return undefined;
  const { stdout, stderr, exit, stop } = startChild(rehearsal, options, "ignore");
  const stopping = aborted(options.signal).subscribe(() => stop("SIGKILL"));
  const forecast = merge(stdout.pipe(decodeApplierLog()), stderr.pipe(ignoreElements())).pipe(
    toArray(),
    concatMap(async (events) => ((await exit).code === 0 ? forecastFromDryRun(events) : undefined)),
    // Whatever went wrong, the real run will say so.
    catchError(() => of(undefined)),
  );
  return lastValueFrom(forecast).finally(() => {
    stopping.unsubscribe();
    stop("SIGKILL");
  });
}
