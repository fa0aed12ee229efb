import { causeAt } from "../../finding.js";
import type { Identifier } from "../../identity.js";
import { changedAt, identify, type KubeObject, millisOf } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { dig, listAt, textAt } from "../conventions/fields.js";
import { unseenGeneration } from "../kind.js";
import { type Delivery, type Hitch, type Owner, unfetched } from "./delivery.js";
import {
  currentCondition,
  dependencyWait,
  destinationOf,
  faultOf,
  inventoryOf,
  type Source,
  sourceAt,
  suspension,
  unsettled,
} from "./flux.js";
import { KUSTOMIZATION, writtenFeedOf } from "./kustomization.js";
import { commitIn, type Feed, match, type Sought } from "./revision.js";

/** A release's chart, and the source that it is built from. An OCIRepository is both. */
interface Chart extends Feed {
  built: Source;
  source: Source;
  /** The source's revision that was examined last. */
  examined: string;
}

const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet"].map((kind) => ({ group: "apps", kind }));
/** The reasons with which `Ready` repeats how Helm's last action ended, whichever chart and values that had. */
const OF_ACTION = /^(?:Install|Upgrade|Test|Rollback|Uninstall)(?:Failed|Succeeded)$/;
/** As Helm 3 and Helm 4 name a hook. */
const HOOK_JOB = /\bjob ([\w.-]+) failed|\bJob\/(?:[\w.-]+\/)?([\w.-]*\w)/;

/** A commit reaches a release through its chart, or through the Kustomization that writes its spec, or both. */
export const helmRelease: Owner = {
  feedsOf(object, around) {
    const manager = managerOf(object, around);
    return [chartOf(object, around), ...(manager ? [writtenFeedOf(manager, around)] : [])];
  },
  deliveryOf,
};

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const chart = chartOf(object, around);
  const isVersion = sought && !sought.commit && match([chart], sought, around).is === "reached";
  const found = sought && match(isVersion ? [chart] : helmRelease.feedsOf(object, around), sought, around);
  if (sought && found?.is === "short") return awaitingRevision(object, chart, sought, around);

  const attempted = textAt(object.whole, "status", "lastAttemptedRevision");
  const version = chart.built.revision || attempted;
  const revision: Delivery["revision"] = found?.is === "reached" ? found : version ? { name: version } : undefined;
  const chartHitch = unbuilt(object, chart, !!sought);
  const release = chartHitch ? { hitch: chartHitch } : releaseOf(object, chart, around);
  if (object.spec.suspend && release.hitch)
    return sought ? { hitch: suspension(object, "apply") } : { parts: { ...partsOf(object, around), are: "written" } };
  const isFromCommit = !!sought?.commit && revision?.track === chart.track;
  const caveat = sought && ((isFromCommit && notRebuilt(chart)) || newerValues(object, around));
  return { revision, ...release, caveat };
}

function awaitingRevision(object: KubeObject, chart: Chart, sought: Sought, around: Surroundings): Delivery {
  const manager = managerOf(object, around);
  const ofManager = manager && sought.commit ? match([writtenFeedOf(manager, around)], sought, around) : undefined;
  if (manager && ofManager?.is === "short") {
    const message = `Kustomization ${manager.metadata.name}, which writes its spec, has not applied the revision`;
    const hitch: Hitch = { step: "dependency", message, doubt: ofManager.doubt };
    return { hitch, parts: { are: "awaited", objects: [identify(manager)] } };
  }
  const [{ label }, has] = sought.commit ? [chart.source, chart.examined] : [chart.built, chart.built.revision];
  const finding = faultOf(chart.source) ?? faultOf(chart.built);
  const hitch = { ...unfetched(label, has, sought, match([chart], sought, around)), finding };
  return { hitch: suspension(object, "apply") ?? suspension(chart.source.object, "fetch") ?? hitch };
}

/** What keeps the chart from being the one that the spec and the source now call for. */
function unbuilt(object: KubeObject, { built, source, examined }: Chart, isPinned: boolean): Hitch | undefined {
  const template = dig(object.whole, "spec", "chart", "spec");
  const differs = (field: string): boolean =>
    !!textAt(template, field) && textAt(template, field) !== textAt(built.object?.whole, "spec", field);
  const lags = !isPinned && !!commitIn(source.revision) && examined !== source.revision;
  const hitch = unsettled(built, "build");
  if (built.object && (differs("chart") || differs("version") || (lags && !hitch)))
    return { step: "build", message: `${built.label} has not been built anew` };
  // A source that cannot be fetched matters only if the chart needs more from it.
  return (hitch && faultOf(source) && unsettled(source, "fetch")) || hitch;
}

/** How Helm has fared with the present chart and spec. */
function releaseOf(object: KubeObject, { built }: Chart, around: Surroundings): Delivery {
  const status = object.whole?.status;
  const [ready, stalled] = [currentCondition(object, "Ready"), currentCondition(object, "Stalled")];
  const [attempted, [last]] = [textAt(status, "lastAttemptedRevision"), listAt(status, "history")];
  const digest = textAt(status, "lastAttemptedRevisionDigest");
  const isOfChart = !built.revision || (digest ? built.revision.endsWith(digest) : built.revision === attempted);
  // `observedGeneration` stays behind for as long as an upgrade is failing.
  const isOfSpec =
    !unseenGeneration(object) || !unseenGeneration(object, Number(dig(status, "lastAttemptedGeneration") ?? Infinity));
  const dependency = dependencyWait(object);
  if (dependency) return dependency;
  if (!ready || !isOfChart || !isOfSpec || (ready.status === "false" && !OF_ACTION.test(ready.reason))) {
    const isFault = ready?.status === "false" && !OF_ACTION.test(ready.reason);
    const finding = isFault ? causeAt(object, ready, stalled?.status === "true", around.since) : undefined;
    return { hitch: { step: "apply", message: finding?.message ?? (ready ? "Helm has not begun" : ""), finding } };
  }

  const parts = partsOf(object, around);
  if (ready.status === "true" && (!last || textAt(last, "chartVersion") === attempted))
    return { parts: { ...parts, are: "written" } };
  if (ready.status !== "false") {
    const since = ready.time ?? around.since;
    return { hitch: { step: "apply", message: ready.message }, parts: { ...parts, are: "being-written", since } };
  }

  // After a rollback `Ready` says only that the rollback worked.
  const failure = ["Released", "TestSuccess"].map((it) => currentCondition(object, it));
  const told = failure.find((it) => it?.status === "false") ?? ready;
  const isUndone = currentCondition(object, "Remediated")?.status === "true";
  // New values in a ConfigMap or a Secret make a stalled release try again, with no sign of it until then.
  const mayRetry = listAt(object.whole, "spec", "valuesFrom").length > 0 && (stalled?.time ?? 0) < around.since;
  const isFinal = stalled?.status === "true" && !mayRetry;
  const [, old, recent] = HOOK_JOB.exec(told.message) ?? [];
  const namespace = targetOf(object);
  const hook = old ?? recent;
  const hitch: Hitch = {
    ...{ step: "apply", message: told.message, finding: causeAt(object, told, isFinal, around.since) },
    ...(isFinal && { end: isUndone ? "RolledBack" : "Failed" }),
    ...(hook && !parts.destination && { hook: { group: "batch", kind: "Job", name: hook, namespace } }),
  };
  const since = millisOf(textAt(last, "lastDeployed"));
  return isUndone ? { hitch } : { hitch, parts: { ...parts, are: "being-written", since } };
}

/** The inventory is written only after Helm has ended, and older controllers keep none. Labels show the rest. */
function partsOf(
  object: KubeObject,
  around: Surroundings,
): Pick<NonNullable<Delivery["parts"]>, "objects" | "destination"> {
  const [inventory, destination] = [inventoryOf(object), destinationOf(object)];
  const isWhole = inventory.length > 0 && currentCondition(object, "Ready")?.status === "true";
  if (isWhole || destination) return { objects: inventory, destination };
  const isIts = ({ metadata: { labels = {} } }: KubeObject): boolean =>
    labels["helm.toolkit.fluxcd.io/name"] === object.metadata.name &&
    labels["helm.toolkit.fluxcd.io/namespace"] === object.metadata.namespace;
  const labelled: Identifier[] = WORKLOADS.flatMap(
    (kind) => around.objects(kind, targetOf(object))?.all.filter(isIts).map(identify) ?? [],
  );
  return { objects: [...inventory, ...labelled] };
}

/** By default Flux builds a chart from git again only when its version changes. */
function notRebuilt({ built, source }: Chart): string | undefined {
  return built.storedAt < source.storedAt
    ? `kept its chart, as the version is still ${built.revision}: a change to the chart itself is not deployed`
    : undefined;
}

/** The controller may not notice new values until its next interval, and values that change nothing are never deployed. */
function newerValues(object: KubeObject, around: Surroundings): string | undefined {
  const { namespace = "" } = object.metadata;
  const deployedAt = millisOf(textAt(listAt(object.whole, "status", "history")[0], "lastDeployed"));
  const newer = listAt(object.whole, "spec", "valuesFrom")
    .filter((it) => textAt(it, "kind") === "ConfigMap")
    .map((it) => around.objects({ group: "", kind: "ConfigMap" }, namespace)?.get(namespace, textAt(it, "name")))
    .find((it) => it && deployedAt > 0 && changedAt(it) > deployedAt);
  return newer && `has not been upgraded since its values in ConfigMap ${newer.metadata.name} were written`;
}

function chartOf(object: KubeObject, around: Surroundings): Chart {
  const [namespace, name] = textAt(object.whole, "status", "helmChart").split("/");
  const reference = dig(object.whole, "spec", "chartRef") ?? { kind: "HelmChart", namespace, name };
  const built = sourceAt(reference, object, around);
  const [ofChart, ofSpec] = [dig(built.object?.whole, "spec"), dig(object.whole, "spec", "chart", "spec")];
  const sourceRef = dig(ofChart, "sourceRef") ?? dig(ofSpec, "sourceRef");
  const source = sourceRef ? sourceAt(sourceRef, built.object ?? object, around) : built;
  const examined = textAt(built.object?.whole, "status", "observedSourceArtifactRevision");
  const names = built.object ? [...built.names, examined] : [textAt(object.whole, "status", "lastAttemptedRevision")];
  const unseen = source.unseen ?? (textAt(sourceRef, "kind") === "HelmRepository" ? undefined : built.unseen);
  return { built, source, examined, track: source.track, names, unseen };
}

function managerOf({ metadata: { labels = {} } }: KubeObject, around: Surroundings): KubeObject | undefined {
  const [namespace, name] = ["namespace", "name"].map((it) => labels[`${KUSTOMIZATION.group}/${it}`]);
  return namespace && name ? around.objects(KUSTOMIZATION, namespace)?.get(namespace, name) : undefined;
}

function targetOf(object: KubeObject): string {
  return textAt(object.whole, "spec", "targetNamespace") || object.metadata.namespace || "";
}
