/** Finds the Helm releases whose newest revision failed. Their objects may all be ready, as after a hook that failed. */

import { catchError, map, type Observable, of, timeout } from "rxjs";
import type { PlanChange } from "../../engine/model/change.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { parseIgnored } from "../../kube/selector.js";
import { isRecord, PATIENCE_MS, Records, type Revision, revisionSchema } from "../../tools/helm/record.js";
import type { Clusters } from "../cluster/clusters.js";
import type { StatusOptions } from "./options.js";
import type { Origin } from "./origin.js";

/** An error for each, or only for `options.release`. Only the labels of Helm's records are listed, and nothing is said if that is not allowed. */
export function failedReleases(options: StatusOptions, origin: Origin, clusters: Clusters): Observable<PlanChange[]> {
  const ignores = parseIgnored(options.ignore);
  return revisionsIn(origin, options, clusters).pipe(
    map((revisions) => {
      const oldestFirst = revisions.toSorted((a, b) => a.labels.version - b.labels.version);
      const newest = new Map(oldestFirst.map((it) => [`${it.namespace}/${it.labels.name}`, it.labels]));
      return [...newest]
        .filter(([, { name, status }]) => status === "failed" && !ignores({ Kind: "release", name }))
        .filter(([, { name }]) => !options.release || name === options.release)
        .map(([release, { version }]) => ({
          kind: "error",
          message: `release ${release}: revision ${version} failed`,
        }));
    }),
  );
}

function revisionsIn(origin: Origin, { env }: StatusOptions, clusters: Clusters): Observable<Revision[]> {
  const { connection, namespace, site } = origin;
  if (connection)
    return list(connection, new Records(connection, namespace, env).collection(undefined)).pipe(
      map(({ items }) => items),
      timeout(PATIENCE_MS),
      catchError(() => of([])),
    );
  return clusters.ask(site, (look) =>
    (look.objects({ group: "", kind: "Secret" }, namespace)?.all ?? [])
      .filter(({ metadata }) => isRecord(metadata.labels) && (!namespace || metadata.namespace === namespace))
      .flatMap(({ metadata }) => revisionSchema.safeParse(metadata).data ?? []),
  );
}
