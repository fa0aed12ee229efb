import { statSync } from "node:fs";
import { catchError, concatMap, defer, lastValueFrom, map, type Observable, of, timeout, toArray, zip } from "rxjs";
import { InputError } from "../../core/limits.js";
import { messageOf } from "../../core/warning.js";
import { parseManifests } from "../../core/yaml.js";
import type { PlanChange } from "../../engine/model/change.js";
import { manifestFiles } from "../../forecasts/folder.js";
import { forecastFromManifests } from "../../forecasts/manifests.js";
import { isManifest } from "../../forecasts/read-manifests.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { refOf } from "../../kube/identity.js";
import { entryOf } from "../../kube/kinds/index.js";
import { parseIgnored } from "../../kube/selector.js";
import {
  type Contents,
  contentsOf,
  isRecord,
  PATIENCE_MS,
  Records,
  type Revision,
  revisionSchema,
} from "../../tools/helm/record.js";
import type { Clusters } from "../cluster/clusters.js";
import type { Look } from "../cluster/look.js";
import { endIsUnknown } from "../cluster/wait.js";
import type { StatusOptions } from "./options.js";
import { type Origin, readInput } from "./origin.js";
import type { SoughtRevision } from "./revision.js";
import { type Choice, doubt, Survey, warning, wordsOf } from "./survey.js";

const BY_ANNOTATIONS = "cannot read the release's record, so its objects were found by their annotations";

/** Finds the objects that the options mean. */
export function choose(
  options: StatusOptions,
  origin: Origin,
  clusters: Clusters,
  revision: SoughtRevision | undefined,
): Observable<Choice> {
  const { manifests = [], release } = options;
  const { connection, namespace, site } = origin;
  const surveying = (read: (it: Survey) => Choice) => clusters.ask(site, (it) => read(new Survey(options, origin, it)));
  const meant = (...remarks: PlanChange[]) => surveying((it) => it.meant(...remarks));
  if (manifests.length > 0) return defer(() => fromManifests(manifests, origin).then(revision && withOwner));
  if (revision && !options.objects?.length) return surveying((it) => it.deployingFrom(revision.repository));
  if (revision) return meant().pipe(map(withOwner));
  if (release && connection)
    return defer(() => contentsOf(new Records(connection, namespace, options.env), release)).pipe(
      concatMap((contents) => clusters.ask(site, (look) => fromRelease(contents, look))),
      // Helm's record is in a Secret, which few may read. Its objects say whose they are too.
      catchError((error) => {
        if (error instanceof InputError) throw error;
        return meant(warning(`${BY_ANNOTATIONS}: ${messageOf(error)}`));
      }),
    );
  if (options.selector || wordsOf(options).length > 0) return meant();
  return zip([meant(), revisionsIn(origin, options, clusters)]).pipe(
    map(([{ objects, remarks }, all]) => ({ objects, remarks: [...remarks, ...failedReleases(all, options)] })),
  );
}

async function fromManifests(paths: readonly string[], { site }: Origin): Promise<Choice> {
  const files = paths.flatMap((path) =>
    statSync(path, { throwIfNoEntry: false })?.isDirectory() ? manifestFiles(path, false).map((it) => it.path) : path,
  );
  const parsed = files.map(readInput).map(async ({ name, content }) => {
    const pieces = await lastValueFrom(content.pipe(toArray()));
    return parseManifests(pieces.join(""), name);
  });
  const documents = (await Promise.all(parsed)).flat();
  const applier = { appliesFiles: true, namespace: site.namespace };
  const objects = documents.some(isManifest) ? forecastFromManifests(documents, applier).objects() : [];
  if (objects.length === 0) throw new InputError(`there are no manifests in ${paths.join(", ")}`);
  return { objects, remarks: [] };
}

/** Only an owner can show a revision, and without one the verdict would be about whatever happens to be live. */
function withOwner(choice: Choice): Choice {
  if (choice.objects.length === 0 || choice.objects.some((it) => entryOf(it)?.owner)) return choice;
  throw new InputError("a revision needs the Kustomization, HelmRelease or Application that deploys it");
}

function fromRelease({ objects, trouble }: Contents, look: Look): Choice {
  // Helm has made it, so it has been deleted, as a Job with a TTL is when it ends.
  const ended = objects.filter(({ namespace = "", name, ...kind }) => {
    const store = entryOf(kind)?.runsToEnd && look.objects(kind, namespace);
    return store && !store.get(namespace, name);
  });
  const remarks = ended.map((it) => warning(endIsUnknown(refOf(it))));
  if (trouble) remarks.push({ kind: trouble.failed ? "error" : "doubt", message: trouble.message });
  if (objects.length === ended.length) remarks.push(doubt("the release has nothing to check"));
  return { objects: objects.filter((it) => !ended.includes(it)), remarks };
}

/** An error for each release whose newest revision failed. Its objects may all be ready, as after a hook that failed. */
function failedReleases(revisions: readonly Revision[], { ignore, release }: StatusOptions): PlanChange[] {
  const ignores = parseIgnored(ignore);
  const oldestFirst = revisions.toSorted((a, b) => a.labels.version - b.labels.version);
  const newest = new Map(oldestFirst.map((it) => [`${it.namespace}/${it.labels.name}`, it.labels]));
  return [...newest]
    .filter(([, { name, status }]) => status === "failed" && !ignores({ Kind: "release", name }))
    .filter(([, { name }]) => !release || name === release)
    .map(([label, { version }]) => ({ kind: "error", message: `release ${label}: revision ${version} failed` }));
}

/** Only the labels of Helm's records are listed, and nothing is said if that is not allowed. */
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
