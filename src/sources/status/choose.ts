import { statSync } from "node:fs";
import { combineLatest, defer, identity, lastValueFrom, map, type Observable, of, switchMap, toArray } from "rxjs";
import { InputError } from "../../core/limits.js";
import { messageOf } from "../../core/warning.js";
import { parseManifests } from "../../core/yaml.js";
import type { PlanChange } from "../../engine/model/change.js";
import { manifestFiles } from "../../forecasts/folder.js";
import { forecastFromManifests } from "../../forecasts/manifests.js";
import { isManifest } from "../../forecasts/read-manifests.js";
import { causeOf } from "../../kube/causes/cause.js";
import { type Identifier, labelOf, refOf } from "../../kube/identity.js";
import { OWNERS } from "../../kube/kinds/gitops/index.js";
import { entryOf, standingOf } from "../../kube/kinds/index.js";
import { POD } from "../../kube/kinds/kind.js";
import { parseOperands } from "../../kube/names.js";
import { identify, type KubeObject } from "../../kube/objects.js";
import { parseSelector } from "../../kube/selector.js";
import { lookUp } from "../../kube/surroundings.js";
import { type Contents, contentsOf, Records } from "../../tools/helm/record.js";
import type { Clusters } from "../cluster/clusters.js";
import type { Look } from "../cluster/look.js";
import type { StatusOptions } from "./options.js";
import { type Origin, readInput } from "./origin.js";
import { failedReleases } from "./releases.js";
import type { SoughtRevision } from "./revision.js";
import { survey } from "./survey.js";

/** What is to be judged, and what the report must say of how it was chosen. */
export interface Choice {
  objects: Identifier[];
  remarks: PlanChange[];
}

const NO_PODS = "the dump has no pods, which hold most causes: save it with kubectl get all,pvc,events -o yaml";

const warning = (message: string): PlanChange => ({ kind: "warning", message });
const doubt = (message: string): PlanChange => ({ kind: "doubt", message });

/** Finds the objects that the options mean. */
export function choose(
  options: StatusOptions,
  origin: Origin,
  clusters: Clusters,
  revision: SoughtRevision | undefined,
): Observable<Choice> {
  const { manifests = [], release } = options;
  const { connection, namespace } = origin;
  const asking = <Value>(read: (look: Look) => Value) => clusters.ask(origin.site, read);
  if (manifests.length > 0)
    return defer(() => fromManifests(manifests, origin)).pipe(map(revision ? withOwner : identity));
  if (revision && !options.objects?.length) return asking((look) => fromRepository(revision, options, origin, look));
  if (revision) return asking((look) => fromCluster(options, origin, look)).pipe(map(withOwner));
  if (!release || !connection) {
    const takesWholeReleases = !options.selector && wordsOf(options).length === 0;
    return combineLatest([
      asking((look) => fromCluster(options, origin, look)),
      takesWholeReleases ? failedReleases(options, origin, clusters) : of([]),
    ]).pipe(map(([{ objects, remarks }, failed]) => ({ objects, remarks: [...remarks, ...failed] })));
  }

  // Helm's record is in a Secret, which few may read. Its objects say whose they are too.
  const record = contentsOf(new Records(connection, namespace, options.env), release).catch((error) => {
    if (error instanceof InputError) throw error;
    return warning(
      `cannot read the release's record, so its objects were found by their annotations: ${messageOf(error)}`,
    );
  });
  return defer(() => record).pipe(
    switchMap((it) =>
      asking((look) => ("objects" in it ? fromRelease(it, look) : fromCluster(options, origin, look, it))),
    ),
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

/** The owners that deploy from the repository which the clone came from. */
function fromRepository({ repository }: SoughtRevision, options: StatusOptions, origin: Origin, look: Look): Choice {
  if (repository instanceof Error) throw repository;
  const groups = look.optional(look.cluster.groups(), "API groups");
  const kinds = OWNERS.filter(({ group }) => groups?.includes(group));
  const selects = parseSelector(options.selector ?? "");
  const isMeant = (it: KubeObject): boolean =>
    (!origin.namespace || it.metadata.namespace === origin.namespace) &&
    selects(it.metadata.labels) &&
    !!entryOf(it)
      ?.owner?.upstreamsOf(it, look)
      .some(({ branch }) => branch.startsWith(`${repository}#`));
  const objects = kinds
    .flatMap((kind) => look.objects(kind, origin.namespace)?.all.filter(isMeant) ?? [])
    .map(identify);
  const nothing =
    groups && kinds.length === 0
      ? `neither Flux nor Argo CD is installed for ${origin.where}`
      : `no Kustomization, HelmRelease or Application in ${origin.where} deploys from ${repository}`;
  // What could not be listed may deploy from there too.
  const doubts = look.troubles.length > 0 || objects.length > 0 ? look.troubles : [nothing];
  return { objects, remarks: doubts.map(doubt) };
}

function fromRelease({ objects, trouble }: Contents, look: Look): Choice {
  // Helm has made it, so it has been deleted, as a Job with a TTL is when it ends.
  const ended = objects.filter(({ namespace = "", name, ...kind }) => {
    const store = entryOf(kind)?.runsToEnd && look.objects(kind, namespace);
    return store && !store.get(namespace, name);
  });
  const remarks = ended.map((it) => warning(`${labelOf(refOf(it))} has been deleted, so how it ended is not known`));
  if (trouble) remarks.push({ kind: trouble.failed ? "error" : "doubt", message: trouble.message });
  if (objects.length === ended.length) remarks.push(doubt("the release has nothing to check"));
  return { objects: objects.filter((it) => !ended.includes(it)), remarks };
}

/** kubectl's `all` is no kind, and means about what no name at all does here. */
function wordsOf({ objects = [] }: StatusOptions): readonly string[] {
  return objects.join() === "all" ? [] : objects;
}

function fromCluster(options: StatusOptions, origin: Origin, look: Look, ...remarks: PlanChange[]): Choice {
  const { selector = "", release } = options;
  const { namespace, where, connection } = origin;
  const words = wordsOf(options);
  const selects = parseSelector(selector);
  const matches = ({ metadata }: KubeObject): boolean =>
    selects(metadata.labels) && (!release || metadata.annotations?.["meta.helm.sh/release-name"] === release);
  const { objects, warnings, unseen, why } = survey({ operands: parseOperands(words), namespace, matches }, look);
  // When the cluster is out of reach, every kind has the same trouble.
  if (unseen && objects.length === 0) return { objects, remarks: [doubt(`${unseen} in ${where}: ${why}`)] };
  const what = [
    words.join(" ") || "workload, pod, claim or load balancer",
    selector && `with the labels ${selector}`,
    release && `of release ${release}`,
  ];
  const nothing = `nothing to check was found in ${where}: no ${what.filter(Boolean).join(" ")}`;
  const lack = unseen ?? (objects.length === 0 ? nothing : undefined);
  if (!connection && lacksPods(objects, look)) warnings.push(NO_PODS);
  return {
    objects,
    remarks: [...(lack ? [doubt(lack)] : []), ...remarks, ...[...warnings, ...look.troubles].map(warning)],
  };
}

/** Whether a workload is not ready, and there is not one pod to say why. */
function lacksPods(objects: readonly Identifier[], look: Look): boolean {
  return objects.some((it) => {
    const object = entryOf(it)?.podsOf && lookUp(it, look);
    if (!object || look.objects(POD, it.namespace ?? "")?.all.length) return false;
    return standingOf(object, look).state !== "Ready" && !causeOf(object, look);
  });
}
