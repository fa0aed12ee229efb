/** Plays a recording of watch events as a cluster, in virtual time. */
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { defer, filter, from, map, merge, of, Subject, throwError } from "rxjs";
import { onTestFinished, vi } from "vitest";
import { ApiError } from "../../src/io/kubernetes/connection.js";
import { liveClusters } from "../../src/sources/cluster/live.js";
import { checkStatus } from "../../src/sources/status/check.js";
import * as origins from "../../src/sources/status/origin.js";
import { Clone } from "../../src/sources/status/revision.js";
import { fixturePath } from "./reports.js";

const SERVED = {
  v1: "Pod Event Service ConfigMap Secret PersistentVolumeClaim ReplicationController Namespace Node",
  "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
  "batch/v1": "Job CronJob",
  "autoscaling/v2": "HorizontalPodAutoscaler",
  "networking.k8s.io/v1": "Ingress",
  "source.toolkit.fluxcd.io/v1": "GitRepository OCIRepository Bucket HelmRepository HelmChart",
  "kustomize.toolkit.fluxcd.io/v1": "Kustomization",
  "helm.toolkit.fluxcd.io/v2": "HelmRelease",
  "argoproj.io/v1alpha1": "Application Rollout AnalysisRun",
};
const pluralOf = (kind) =>
  `${kind
    .toLowerCase()
    .replace(/s$/, "se")
    .replace(/(?<![aeo])y$/, "ie")}s`;

/** The events `{ ms, type, object }` of `fixtures/gitops/NAME.jsonl.gz`, or of the file at a path. */
export function recording(name) {
  const path = name.includes("/") ? resolve(name) : fixturePath(`gitops/${name}.jsonl.gz`);
  const bytes = path.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path);
  return `${bytes}`
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The objects that exist at a moment of a recording. */
export function objectsAt(events, moment = Infinity) {
  const latest = new Map(events.filter(({ ms }) => ms <= moment).map((it) => [it.object.metadata.uid, it]));
  return [...latest.values()].filter(({ type }) => type !== "DELETED").map(({ object }) => object);
}

/** What `kubectl get -o json` would have printed at that moment. */
export const dumpAt = (events, moment) =>
  JSON.stringify({ apiVersion: "v1", kind: "List", items: objectsAt(events, moment) });

/** The time of day at which a recording began. No event can have come before the newest time that it holds. */
function startOf(events) {
  const timesIn = (object) => (JSON.stringify(object).match(/\d{4}-\d\d-\d\dT[\d:.]+Z/g) ?? []).map(Date.parse);
  return Math.max(...events.map(({ ms, object }) => Math.max(...timesIn(object)) - ms));
}

/** Discovery's answers, by path. */
function discoveryOf(kinds) {
  const versions = [...new Set(kinds.map(({ apiVersion }) => apiVersion))];
  const groups = versions
    .filter((it) => it !== "v1")
    .map((groupVersion) => {
      const [name, version] = groupVersion.split("/");
      return { name, preferredVersion: { groupVersion, version }, versions: [{ groupVersion, version }] };
    });
  const resourcesOf = (version) =>
    kinds
      .filter(({ apiVersion }) => apiVersion === version)
      .flatMap(({ kind }) =>
        ["", "/status"].map((part) => ({
          ...{ kind, name: pluralOf(kind) + part, verbs: part ? ["get"] : ["get", "list", "watch"] },
          namespaced: !/^(?:Namespace|Node)$/.test(kind),
        })),
      );
  return new Map([
    ["/api", { versions: ["v1"] }],
    ["/apis", { groups }],
    ...groups.map((it) => [`/apis/${it.name}`, it]),
    ...versions.map((it) => [it === "v1" ? "/api/v1" : `/apis/${it}`, { resources: resourcesOf(it) }]),
  ]);
}

/**
 * Sets the fake clock to the moment `start` of a recording, and plays the rest as that clock advances, until the test
 * ends. `refusal` gives the status code with which a path is refused, if it is.
 */
export function play(events, { start = 0, refusal = (_path) => undefined } = {}) {
  const began = startOf(events);
  vi.useFakeTimers({ now: began + start });
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const told = events.filter(({ ms }) => ms <= start);
  const news = new Subject();
  for (const event of events.filter(({ ms }) => ms > start))
    setTimeout(() => {
      told.push(event);
      news.next(event);
    }, event.ms - start);

  const served = Object.entries(SERVED).flatMap(([apiVersion, kinds]) =>
    kinds.split(" ").map((kind) => ({ apiVersion, kind })),
  );
  const kinds = [...new Map([...served, ...events.map(({ object }) => object)].map((it) => [it.kind, it])).values()];
  const discovery = discoveryOf(kinds);
  const requests = [];
  const answer = (path, respond) =>
    defer(() => {
      requests.push(path);
      const { pathname, searchParams } = new URL(path, "http://played");
      const [, namespace, plural, name] =
        /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/.exec(pathname) ?? [];
      const isAsked = ({ kind, metadata }) =>
        pluralOf(kind) === plural &&
        (!namespace || metadata.namespace === namespace) &&
        (!name || metadata.name === name);
      const exists = discovery.has(pathname) || (name ? objectsAt(told).some(isAsked) : plural);
      const code = refusal(path) ?? (exists ? undefined : 404);
      if (code) return throwError(() => new ApiError(code, `${pathname} was refused with ${code}`));
      return respond({ pathname, name, isAsked, version: Number(searchParams.get("resourceVersion")) });
    });
  const connection = {
    skew: () => 0,
    text: (path) =>
      answer(path, ({ pathname, name, isAsked }) => {
        const items = objectsAt(told).filter(isAsked);
        const list = { metadata: { resourceVersion: `${told.length}` }, items };
        return of(JSON.stringify(discovery.get(pathname) ?? (name ? items[0] : list)));
      }),
    stream: (path) =>
      answer(path, ({ isAsked, version }) =>
        merge(from(told.slice(version)), news).pipe(
          filter(({ object }) => isAsked(object)),
          map(({ type, object }) => new TextEncoder().encode(`${JSON.stringify({ type, object })}\n`)),
        ),
      ),
  };
  return { connection, requests, reached: () => Date.now() - began };
}

/**
 * Runs `status --wait` against a recording, to its end. Gives the last `report`, all `reports`, the moment of the
 * recording that it `endedAt`, and its `requests`. Takes the options of {@link play} and of `checkStatus`.
 */
export async function playedStatus(events, { start, refusal, history, origin, elsewhere, ...options }) {
  const { connection, requests, reached } = play(events, { start, refusal });
  const { namespace } = options;
  vi.spyOn(origins, "originOf").mockResolvedValue({
    ...{ namespace, connection, where: `namespace ${namespace}`, scope: { context: "prod" } },
    site: { key: "played", namespace, context: "prod", elsewhere },
    open: liveClusters(async (site) => site.connection ?? connection),
  });
  // Git runs in real time, so it is left out. `history` has the commits of the clone, oldest first.
  const clone = history && {
    origin: async () => origin,
    commitOf: async (name) => history.find((it) => it.startsWith(name)),
    kinshipOf: async (commit, earlier) => (history.indexOf(commit) > history.indexOf(earlier) ? "later" : "other"),
  };
  vi.spyOn(Clone, "open").mockResolvedValue(clone);
  const run = { reports: [], requests };
  checkStatus({ wait: true, ...options }).subscribe({
    next: (report) => run.reports.push(report),
    error: (error) => Object.assign(run, { error }),
    complete: () => Object.assign(run, { report: run.reports.at(-1), endedAt: reached() }),
  });
  while (!run.report && !run.error) await vi.advanceTimersByTimeAsync(250);
  if (run.error) throw run.error;
  return run;
}
