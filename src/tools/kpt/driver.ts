import { resolve } from "node:path";
import { catchError, concatMap, defer, map, mergeMap, type Observable, of, startWith, throwError, toArray } from "rxjs";
import * as z from "zod";
import { attempt } from "../../core/attempt.js";
import { type KptPackage, readKptPackage } from "../../forecasts/folder.js";
import { forecastFromManifests, forecastFromPackage, leftOver } from "../../forecasts/manifests.js";
import { type Connection, hasCode, parsedBy } from "../../io/kubernetes/connection.js";
import type { Identifier } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { type Call, type Driver, loginIn } from "../contract/driver.js";
import { byCollection, findObjects, type Listed, within } from "../contract/lookups.js";
import { kpt } from "./tool.js";

const INVENTORY_MS = 10_000;
const PARALLEL = 8;

const part = z.string().default("");
const resources = z.array(z.object({ group: part, kind: z.string(), name: z.string(), namespace: part }));
const inventorySchema = z.object({ spec: z.object({ resources: resources.nullish() }).nullish() });

export const kptDriver: Driver = {
  tool: kpt,
  passThrough: ["fn ", "pkg ", "version ", "alpha ", "completion ", "help ", "live status ", "live init "],
  loginOf: loginIn,
  purposeOf: ({ acts, dryRun }) => (acts ? (dryRun ? "rehearses" : "deploys") : undefined),
  verboseFlags: () => ["--output=json", "--show-status-events"],
  applierOf: () => ({ appliesFiles: false }),
  async prepare(call) {
    const { dryRun, verb, files, operands } = call.line;
    // A second operand is the value of a flag that is not known here, so it is unclear which is the folder.
    const folder = operands.length > 1 ? undefined : resolve(call.cwd ?? ".", operands[0] ?? ".");
    // If the package cannot be read, kpt will say what is wrong.
    const pkg = folder ? attempt(() => readKptPackage(folder)) : undefined;
    call.secrets.learnManifests(pkg?.documents ?? []);
    const forecast = call.wantsForecast && !dryRun && !files.includes("-") ? await forecastOf(call, pkg) : undefined;
    const follow = startWith<ApplierEvent>({ type: "start", dryRun, destroy: verb === "destroy" });
    return { forecast, templateOf: forecast?.templateOf, mayGoAnywhere: !forecast, follow };
  },
};

/**
 * What a `kpt live apply` or `destroy` is about to do: by its package and its inventory, or else by a dry run, or else
 * by the package alone, which does not show prunes. kpt must wait for this: it rewrites the inventory, and two logins at
 * once can spoil each other's token.
 */
async function forecastOf(call: Call, pkg: KptPackage | undefined): Promise<Forecast | undefined> {
  const forecast = (pkg && (await withInventory(pkg, call))) ?? (await call.rehearse("--output=json", "--dry-run"));
  if (forecast || call.signal.aborted) return forecast;
  if (pkg?.inventory && call.line.verb === "apply")
    return forecastFromManifests(pkg.documents, { appliesFiles: false, namespace: call.namespace });
  call.warn("going on without a plan: kpt's package and inventory could not be read, and its dry run failed");
  return undefined;
}

async function withInventory(pkg: KptPackage, call: Call): Promise<Forecast | undefined> {
  const { documents, objects, inventory } = pkg;
  const { line, connect, namespace, signal } = call;
  if (!inventory || !connect || !namespace) return undefined;
  const destroy = line.verb === "destroy";
  // kpt deletes only what still exists. It takes one list for each kind and namespace to find that.
  const forecastAt = (connection: Connection): Observable<Forecast> =>
    readInventory(connection, inventory).pipe(
      concatMap((held) => byCollection(destroy ? held : leftOver(held, objects, namespace))),
      mergeMap((alike) => findObjects(connection, alike), PARALLEL),
      toArray(),
      map((found) => forecastFromPackage(destroy ? [] : documents, asManifests(found.flat()), { destroy, namespace })),
    );
  return within(INVENTORY_MS, defer(connect).pipe(concatMap(forecastAt)), signal).catch(() => undefined);
}

/** What a ResourceGroup lists. Before the first install there is none, and perhaps no such kind. */
function readInventory(connection: Connection, group: { namespace: string; name: string }): Observable<Identifier[]> {
  const path = `namespaces/${encodeURIComponent(group.namespace)}/resourcegroups/${encodeURIComponent(group.name)}`;
  return connection.text(`/apis/kpt.dev/v1alpha1/${path}`).pipe(
    map((body) => parsedBy(inventorySchema)(body).spec?.resources ?? []),
    catchError((error) => (hasCode(error, 404) ? of([]) : throwError(() => error))),
  );
}

/** Manifests with just enough to put the objects in order. */
function asManifests(objects: Listed[]): object[] {
  // A CustomResourceDefinition's metadata does not show the kind that it defines, but its name is `plural.group`.
  const defined = new Map(
    objects.map(({ resource: { plural, group, kind } }) => [`${plural}.${group}`, { group, names: { kind } }]),
  );
  return objects.map(({ resource: { apiVersion, kind }, ...metadata }) => {
    const spec = kind === "CustomResourceDefinition" ? defined.get(metadata.name) : undefined;
    return { apiVersion, kind, metadata, spec };
  });
}
