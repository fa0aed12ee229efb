import { causeAt } from "../../finding.js";
import {
  describeObject,
  identify,
  type KubeObject,
  millisOf,
  reportedAt,
  specWriteOf,
  unseenGeneration,
} from "../../objects.js";
import { lookUp, type Surroundings } from "../../surroundings.js";
import { dig, listAt, statusAt, textAt } from "../conventions/fields.js";
import { ROLLING_WORKLOADS } from "../kind.js";
import { awaitingFetch, type Blocker, type Delivery, type Owner, type Parts } from "./delivery.js";
import * as flux from "./flux.js";
import { KUSTOMIZATION, writtenUpstreamOf } from "./kustomization.js";
import { commitIn, match, type Sought, type Upstream } from "./revision.js";

/** A release's chart, and the source that it is built from. An OCIRepository is both. */
interface Chart extends Upstream {
  built: flux.Source;
  source: flux.Source;
  /** The source's revision that was examined last. */
  examined: string;
}

/** The reasons with which `Ready` repeats how Helm's last action ended, whichever chart and values that had. */
const OF_ACTION = /^(?:Install|Upgrade|Test|Rollback|Uninstall)(?:Failed|Succeeded)$/;
/** The conditions that say how that action ended, and how long the controller may go on writing the status afterwards. */
const RESULTS = ["Released", "TestSuccess"];
const WIND_UP_MS = 5000;
/** As Helm 3 and Helm 4 name a hook. */
const HOOK_JOB = /\bjob ([\w.-]+) failed|\bJob\/(?:[\w.-]+\/)?([\w.-]*\w)/;

/** A commit reaches a release through its chart, or through the Kustomization that writes its spec, or both. */
export const helmRelease: Owner = {
  upstreamsOf(object, around) {
    const manager = managerOf(object, around);
    return [chartOf(object, around), ...(manager ? [writtenUpstreamOf(manager, around)] : [])];
  },
  deliveryOf,
};

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const chart = chartOf(object, around);
  const byVersion = sought && !sought.commit && match([chart], sought, around).reached;
  const reached = sought && (byVersion || match(helmRelease.upstreamsOf(object, around), sought, around).reached);
  if (sought && !reached) return awaitingRevision(object, chart, sought, around);

  const version = chart.built.revision || statusAt(object, "lastAttemptedRevision");
  const revision = reached ?? (version ? { name: version } : undefined);
  const ofChart = chartBlocker(object, chart, !!sought);
  const ofHelm = ofChart ? { blocker: ofChart } : releaseOf(object, chart, around);
  const release = ofHelm.blocker ? ofHelm : withValues(ofHelm, object, around, !!sought);
  if (object.spec.suspend && release.blocker)
    return sought ? { blocker: flux.suspension(object, "apply") } : { parts: partsOf(object, around) };
  const isFromCommit = !!sought?.commit && reached?.branch === chart.branch;
  const caveats = [isFromCommit && keptChartCaveat(chart), release.caveat];
  return { revision, ...release, caveat: caveats.filter(Boolean).join("; it ") };
}

function awaitingRevision(object: KubeObject, chart: Chart, sought: Sought, around: Surroundings): Delivery {
  const manager = managerOf(object, around);
  const ofManager = manager && sought.commit ? match([writtenUpstreamOf(manager, around)], sought, around) : undefined;
  if (manager && ofManager && !ofManager.reached) {
    const message = `Kustomization ${manager.metadata.name}, which writes its spec, has not applied the revision`;
    const blocker: Blocker = { step: "dependency", message, doubt: ofManager.doubt };
    return { blocker, parts: { areAwaited: true, objects: [identify(manager)] } };
  }
  const [{ label }, has] = sought.commit ? [chart.source, chart.examined] : [chart.built, chart.built.revision];
  const finding = flux.faultOf(chart.source) ?? flux.faultOf(chart.built);
  const blocker = { ...awaitingFetch(label, has, sought, match([chart], sought, around).doubt), finding };
  return { blocker: flux.suspension(object, "apply") ?? flux.suspension(chart.source.object, "fetch") ?? blocker };
}

/** What keeps the chart from being the one that the spec and the source now call for. */
function chartBlocker(object: KubeObject, { built, source, examined }: Chart, isSought: boolean): Blocker | undefined {
  const template = dig(object.whole, "spec", "chart", "spec");
  const differs = (field: string): boolean =>
    !!textAt(template, field) && textAt(template, field) !== textAt(built.object?.whole, "spec", field);
  const lags = !isSought && !!commitIn(source.revision) && examined !== source.revision;
  const blocker = flux.sourceBlocker(built, "build");
  if (built.object && (differs("chart") || differs("version") || (lags && !blocker)))
    return { step: "build", message: `${built.label} has not been built anew` };
  // A source that cannot be fetched matters only if the chart needs more from it.
  return (blocker && flux.faultOf(source) && flux.sourceBlocker(source, "fetch")) || blocker;
}

/** How Helm has fared with the present chart and spec. */
function releaseOf(object: KubeObject, { built }: Chart, around: Surroundings): Delivery {
  const status = object.whole?.status;
  const [ready, stalled] = [flux.currentCondition(object, "Ready"), flux.currentCondition(object, "Stalled")];
  const [attempted, [last]] = [textAt(status, "lastAttemptedRevision"), listAt(status, "history")];
  const digest = textAt(status, "lastAttemptedRevisionDigest");
  const isOfChart = !built.revision || (digest ? built.revision.endsWith(digest) : built.revision === attempted);
  // `observedGeneration` stays behind for as long as an upgrade is failing.
  const isOfSpec =
    !unseenGeneration(object) || !unseenGeneration(object, Number(dig(status, "lastAttemptedGeneration") ?? Infinity));
  const dependency = flux.dependencyWait(object);
  if (dependency) return dependency;
  const isFault = ready?.status === "false" && !OF_ACTION.test(ready.reason);
  if (!ready || !isOfChart || !isOfSpec || isFault) {
    const finding = isFault ? causeAt(object, ready, stalled?.status === "true", around.since) : undefined;
    return { blocker: { step: "apply", message: finding?.message ?? (ready ? "Helm has not begun" : ""), finding } };
  }

  const parts = partsOf(object, around);
  if (ready.status === "true" && (!last || textAt(last, "chartVersion") === attempted)) return { parts };
  if (ready.status !== "false") {
    const writingSince = ready.time ?? around.since;
    return { blocker: { step: "apply", message: ready.message }, parts: { ...parts, writingSince } };
  }

  // After a rollback `Ready` says only that the rollback worked.
  const failure = RESULTS.map((it) => flux.currentCondition(object, it)).find((it) => it?.status === "false") ?? ready;
  const isUndone = flux.currentCondition(object, "Remediated")?.status === "true";
  // New values in a ConfigMap or a Secret make a stalled release try again, with no sign of it until then.
  const mayRetry = listAt(object.whole, "spec", "valuesFrom").length > 0 && (stalled?.time ?? 0) < around.since;
  const isFinal = stalled?.status === "true" && !mayRetry;
  const [, ofHelm3, ofHelm4] = HOOK_JOB.exec(failure.message) ?? [];
  const namespace = targetNamespaceOf(object);
  const hook = ofHelm3 ?? ofHelm4;
  const blocker: Blocker = {
    ...{ step: "apply", message: failure.message, finding: causeAt(object, failure, isFinal, around.since) },
    ...(isFinal && { end: isUndone ? "RolledBack" : "Failed" }),
    ...(hook && !parts.destination && { hook: { group: "batch", kind: "Job", name: hook, namespace } }),
  };
  return isUndone ? { blocker } : { blocker, parts: { ...parts, writingSince: deployedAt(object) } };
}

/** The inventory is written only after Helm has ended, and older controllers keep none. Labels show the rest. */
function partsOf(object: KubeObject, around: Surroundings): Parts {
  const inventory = flux.inventoryOf(object);
  const isWhole = inventory.objects.length > 0 && flux.currentCondition(object, "Ready")?.status === "true";
  if (isWhole || inventory.destination) return inventory;
  const isOfRelease = ({ metadata: { labels = {} } }: KubeObject): boolean =>
    labels["helm.toolkit.fluxcd.io/name"] === object.metadata.name &&
    labels["helm.toolkit.fluxcd.io/namespace"] === object.metadata.namespace;
  const workloads = ROLLING_WORKLOADS.flatMap((kind) => around.objects(kind, targetNamespaceOf(object))?.all ?? []);
  return { objects: [...inventory.objects, ...workloads.filter(isOfRelease).map(identify)] };
}

/** By default Flux builds a chart from git again only when its version changes. */
function keptChartCaveat({ built, source }: Chart): string | undefined {
  return built.storedAt < source.storedAt
    ? `kept its chart, as the version is still ${built.revision}: a change to the chart itself is not deployed`
    : undefined;
}

/**
 * New values in a ConfigMap or a Secret change no generation, and the controller may not read them until its next
 * interval. It writes the status at each pass, so a pass that came later and upgraded nothing shows that they changed
 * nothing. Until then only their data could tell, and that is never read.
 */
function withValues(release: Delivery, object: KubeObject, around: Surroundings, isSought: boolean): Delivery {
  const { namespace } = object.metadata;
  const isAtWork = flux.currentCondition(object, "Reconciling")?.status === "true";
  const endedAt = Math.max(...RESULTS.map((it) => flux.currentCondition(object, it)?.time ?? 0));
  const hasPassedSince = !isAtWork && reportedAt(object) > endedAt + WIND_UP_MS;
  // Times are cut to the second, so values of the very second of that pass may have come after it.
  const readAt = hasPassedSince ? reportedAt(object) - 1 : deployedAt(object) || Infinity;
  const references = listAt(object.whole, "spec", "valuesFrom")
    .map((it) => ({ group: "", kind: textAt(it, "kind"), namespace, name: textAt(it, "name") }))
    .filter(({ kind }) => kind === "ConfigMap" || kind === "Secret");
  // A commit may have been applied before we began to look. With no record of passes, old values would be awaited for good.
  const deployBegan = isSought && reportedAt(object) > 0 ? 0 : around.since;
  const unread = references.flatMap((it) => lookUp(it, around) ?? []).filter((it) => specWriteOf(it).time > readAt);
  const awaited = unread.find((it) => specWriteOf(it).time >= deployBegan);
  const values = awaited ?? unread[0];
  const lag = values && `has not been upgraded since its values in ${describeObject(values)} were written`;
  if (awaited) return { blocker: { step: "apply", message: `it ${lag}`, doubt: "whether they differ cannot be told" } };
  const unseen = isSought ? references.find((it) => !around.objects(it, namespace)) : undefined;
  const caveat = lag ?? (unseen && `may lack new values, as ${unseen.kind} ${unseen.name} cannot be seen`);
  return isAtWork ? release : { ...release, caveat };
}

/** When Helm last began to act on it, having read its values. */
function deployedAt(object: KubeObject): number {
  return millisOf(textAt(listAt(object.whole, "status", "history")[0], "lastDeployed"));
}

function chartOf(object: KubeObject, around: Surroundings): Chart {
  const [namespace, name] = statusAt(object, "helmChart").split("/");
  const reference = dig(object.whole, "spec", "chartRef") ?? { kind: "HelmChart", namespace, name };
  const built = flux.sourceAt(reference, object, around);
  const [ofChart, ofSpec] = [dig(built.object?.whole, "spec"), dig(object.whole, "spec", "chart", "spec")];
  const sourceRef = dig(ofChart, "sourceRef") ?? dig(ofSpec, "sourceRef");
  const source = sourceRef ? flux.sourceAt(sourceRef, built.object ?? object, around) : built;
  const examined = textAt(built.object?.whole, "status", "observedSourceArtifactRevision");
  const names = built.object ? [...built.names, examined] : [statusAt(object, "lastAttemptedRevision")];
  const unseen = source.unseen ?? (textAt(sourceRef, "kind") === "HelmRepository" ? undefined : built.unseen);
  return { built, source, examined, branch: source.branch, names, unseen };
}

/** The Kustomization that writes the release's spec, if one does. */
function managerOf({ metadata: { labels = {} } }: KubeObject, around: Surroundings): KubeObject | undefined {
  const [namespace, name] = ["namespace", "name"].map((it) => labels[`${KUSTOMIZATION.group}/${it}`]);
  return namespace && name ? lookUp({ ...KUSTOMIZATION, namespace, name }, around) : undefined;
}

function targetNamespaceOf(object: KubeObject): string {
  return textAt(object.whole, "spec", "targetNamespace") || object.metadata.namespace;
}
