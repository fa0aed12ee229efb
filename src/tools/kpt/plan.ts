import { resolve } from "node:path";
import {
  catchError,
  concatMap,
  defer,
  ignoreElements,
  lastValueFrom,
  map,
  merge,
  of,
  takeUntil,
  timeout,
  toArray,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { startChild } from "../../io/child.js";
import { connect } from "../../io/kubernetes/connection.js";
import type { Forecast } from "../../mapping/forecast.js";
import { forecastFromDryRun } from "../../plans/dry-run.js";
import { type KptPackage, readKptPackage } from "../../plans/folder.js";
import { forecastFromManifests } from "../../plans/manifests.js";
import { forecastFromPackage, leftOver } from "../../plans/package.js";
import { clusterOf } from "../../sources/command/observing.js";
import type { PlanningOptions } from "../../sources/command/planning.js";
import { decodeApplierLog } from "../../sources/log/decode.js";
import { PRODUCERS, readCommandLine } from "../index.js";
import type { KptInvocation } from "./driver.js";
import { readExisting, readInventory } from "./inventory.js";

/** The deploy waits on its plan, so a slow cluster is given up on. */
const INVENTORY_MS = 10_000;

/**
 * What a `kpt live apply` or `destroy` is about to do: by its package and its inventory, or else by a dry run, or else
 * by the package alone, which does not show prunes. kpt must wait for this: it rewrites the inventory, and two logins at
 * once can spoil each other's token.
 */
export async function planForKpt(
  kpt: KptInvocation,
  options: PlanningOptions,
  warn: (message: string) => void,
): Promise<Forecast | undefined> {
  if (!kpt.rehearsal) return undefined;
  const pkg = packageOf(kpt, options);
  const forecast = (pkg && (await withInventory(pkg, kpt, options))) ?? (await rehearse(kpt.rehearsal, options));
  if (forecast || options.signal?.aborted) return forecast;
  if (pkg?.inventory && !kpt.destroy) return forecastFromManifests(pkg.documents, { appliesFiles: false });
  warn("going on without a plan: kpt's package and inventory could not be read, and its dry run failed");
  return undefined;
}

function packageOf({ command }: KptInvocation, { cwd = "." }: PlanningOptions): KptPackage | undefined {
  const [folder = ".", ...others] = readCommandLine(command)?.operands ?? [];
  try {
    // With several, one is the value of a flag that is not known here.
    return others.length > 0 ? undefined : readKptPackage(resolve(cwd, folder));
  } catch {
    return undefined;
  }
}

async function withInventory(
  { documents, objects, inventory }: KptPackage,
  { command, destroy }: KptInvocation,
  options: PlanningOptions,
): Promise<Forecast | undefined> {
  const cluster = clusterOf(command, options);
  if (!inventory || options.observe === false || cluster.unreachable) return undefined;
  const forecast = defer(() => connect({ ...cluster, cwd: options.cwd, env: options.env })).pipe(
    concatMap((connection) => {
      const { namespace } = connection;
      return readInventory(connection, inventory).pipe(
        concatMap((held) => readExisting(connection, destroy ? held : leftOver(held, objects, namespace))),
        map((removed) => forecastFromPackage(destroy ? [] : documents, removed, { destroy, namespace })),
      );
    }),
    timeout(INVENTORY_MS),
    takeUntil(aborted(options.signal)),
    catchError(() => of(undefined)),
  );
  return lastValueFrom(forecast, { defaultValue: undefined });
}

async function rehearse(command: readonly string[], options: PlanningOptions): Promise<Forecast | undefined> {
  if (options.signal?.aborted) return undefined;
  const { stdout, stderr, exit, stop } = startChild(command, options, "ignore");
  const stopping = aborted(options.signal).subscribe(() => stop("SIGKILL"));
  const forecast = merge(stdout.pipe(decodeApplierLog()), stderr.pipe(ignoreElements())).pipe(
    toArray(),
    concatMap(async (events) => ((await exit).code === 0 ? forecastFromDryRun(events, PRODUCERS.traitsOf) : undefined)),
    catchError(() => of(undefined)),
  );
  return lastValueFrom(forecast).finally(() => {
    stopping.unsubscribe();
    stop("SIGKILL");
  });
}
