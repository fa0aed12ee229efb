import { resolve } from "node:path";
import { concatMap, defer, map } from "rxjs";
import { attempt } from "../../core/attempt.js";
import { type KptPackage, readKptPackage } from "../../forecasts/folder.js";
import { forecastFromManifests, forecastFromPackage, leftOver } from "../../forecasts/manifests.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { Call } from "../contract/driver.js";
import { within } from "../contract/lookups.js";
import { readExisting, readInventory } from "./inventory.js";

const INVENTORY_MS = 10_000;

/**
 * What a `kpt live apply` or `destroy` is about to do: by its package and its inventory, or else by a dry run, or else
 * by the package alone, which does not show prunes. kpt must wait for this: it rewrites the inventory, and two logins at
 * once can spoil each other's token.
 */
export async function forecastForKpt(call: Call, pkg: KptPackage | undefined): Promise<Forecast | undefined> {
  const forecast = (pkg && (await withInventory(pkg, call))) ?? (await call.rehearse("--output=json", "--dry-run"));
  if (forecast || call.signal.aborted) return forecast;
  if (pkg?.inventory && call.line.verb === "apply")
    return forecastFromManifests(pkg.documents, { appliesFiles: false, namespace: call.namespace });
  call.warn("going on without a plan: kpt's package and inventory could not be read, and its dry run failed");
  return undefined;
}

/** Undefined if it cannot be read: kpt will say what is wrong. */
export function packageOf({ line, cwd = "." }: Call): KptPackage | undefined {
  const [folder = ".", ...others] = line.operands;
  // A second operand is the value of a flag that is not known here, so it is unclear which is the folder.
  return others.length > 0 ? undefined : attempt(() => readKptPackage(resolve(cwd, folder)));
}

async function withInventory(
  { documents, objects, inventory }: KptPackage,
  { line, connect, namespace, signal }: Call,
): Promise<Forecast | undefined> {
  if (!inventory || !connect || !namespace) return undefined;
  const destroy = line.verb === "destroy";
  const forecast = defer(connect).pipe(
    concatMap((connection) =>
      readInventory(connection, inventory).pipe(
        concatMap((held) => readExisting(connection, destroy ? held : leftOver(held, objects, namespace))),
      ),
    ),
    map((removed) => forecastFromPackage(destroy ? [] : documents, removed, { destroy, namespace })),
  );
  return within(INVENTORY_MS, forecast, signal).catch(() => undefined);
}
