/** Argo CD's Application. */

import { causeAt, type Finding } from "../../finding.js";
import type { Identifier } from "../../identity.js";
import { type KubeObject, millisOf } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { canonical, normalised } from "../../template.js";
import { conditionsOf, dig, type LooseCondition, listAt, statusAt, statusOf, textAt } from "../conventions/fields.js";
import { NO_STATUS_YET } from "../conventions/index.js";
import { always, type Kind, READY, type Standing, troubled, waiting } from "../kind.js";
import { awaitingFetch, type Blocker, type Delivery, type Destination, INVALID, MAY_PASS } from "./delivery.js";
import { branchOf, brief, match, type Outgoing, type Sought, type Upstream } from "./revision.js";

/** The sync that is under way, or else the last one. */
interface Sync {
  state: "running" | "failed" | "succeeded" | "none";
  revisions: string[];
  message: string;
  /** Its results, one for each object and hook. */
  results: readonly unknown[];
  startedAt: number;
}

/** Argo CD asks git for news every two minutes, and up to a minute later. */
const POLL_MS = 180_000;

export const application: Kind = {
  group: "argoproj.io",
  kind: "Application",
  isListed: always,
  stale: whyNotCompared,
  health: applicationHealth,
  owner: { upstreamsOf: (object) => upstreamsAt(comparedRevisionsOf(object), object), deliveryOf },
};

/** An Application has no `observedGeneration`, and writes to its status raise its generation. */
function whyNotCompared(object: KubeObject): string | undefined {
  if (dig(object.whole, "metadata", "annotations", "argocd.argoproj.io/refresh")) return "It is being refreshed";
  const compared = dig(statusOf(object), "sync", "comparedTo");
  const [wanted, seen] = [object.whole?.spec, compared].map((it) => textAt(it, "destination", "namespace"));
  const differs = compared && (wanted !== seen || !namesPresentSources(compared, object));
  return differs ? "Its present spec has not been compared with the cluster" : undefined;
}

function applicationHealth(object: KubeObject): Standing {
  const status = statusOf(object);
  const [health, sync] = [textAt(status, "health", "status"), textAt(status, "sync", "status")];
  const [last, error] = [syncOf(object), errorOf(object)];
  if (last.state === "running") return waiting(last.message || "It is being synced", "Syncing");
  if (error) return troubled(error.message, error.type);
  if (!health) return NO_STATUS_YET;
  // A failed PostSync hook leaves it Synced and Healthy.
  if (last.state === "failed" && isOfCompared(last, object)) return troubled(last.message, "SyncFailed");
  const message = textAt(status, "health", "message") || `It is ${health} and ${sync || "not compared"}`;
  if (health === "Degraded") return troubled(message, health);
  if (needsManualSync(object)) return { ...READY, reason: sync, caveat: "is out of sync, and is synced only by hand" };
  if (sync !== "Synced" && !awaitsPruning(object)) return waiting(message, sync || undefined);
  if (health === "Suspended") return { ...READY, reason: health, caveat: "has something suspended" };
  if (health !== "Healthy") return waiting(message, health);
  return sync === "Synced" ? READY : { ...READY, reason: sync, caveat: "has objects that await pruning" };
}

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const stale = whyNotCompared(object);
  if (stale) return { blocker: { step: "fetch", message: stale } };
  const [compared, last, error] = [comparedRevisionsOf(object), syncOf(object), errorOf(object)];
  /** These revisions as one, unless another one is sought. */
  const ifWanted = (revisions: readonly string[]): Outgoing | undefined => {
    if (sought) return match(upstreamsAt(revisions, object), sought, around).reached;
    return revisions.length > 0 ? { name: revisions.join(", ") } : undefined;
  };
  const [syncStatus, isLastOfCompared] = [statusAt(object, "sync", "status"), isOfCompared(last, object)];
  const written = { objects: resourcesOf(object), destination: destinationOf(object) };
  const synced = sought || isLastOfCompared ? ifWanted(last.revisions) : undefined;

  // A later commit that cannot be built has changed nothing, so its failure is not the sought one's.
  if (error && sought && synced && last.state === "succeeded" && syncStatus === "Unknown")
    return { revision: synced, parts: written, caveat: `cannot compare a later commit: ${error.message}` };
  if (error) return { blocker: buildBlocker(object, error, around, sought) };
  const revision = synced ?? ifWanted(compared);
  if (sought && !revision) {
    const { doubt } = match(upstreamsAt(compared, object), sought, around);
    return { blocker: awaitingFetch("Argo CD", compared.join(", "), sought, doubt) };
  }

  if (last.state === "running" && !synced && !isLastOfCompared)
    return { revision, blocker: { step: "apply", message: `it is still syncing ${brief(last.revisions.join(", "))}` } };
  // A failed sync counts only while no later commit has been compared.
  if (last.state === "running" || (last.state === "failed" && isLastOfCompared)) {
    const parts = { ...written, writingSince: last.startedAt || around.since };
    return { revision, parts, blocker: syncBlocker(object, last, sought ? 0 : around.since) };
  }
  if (syncStatus === "Synced" || awaitsPruning(object))
    return { revision: ifWanted(compared) ?? revision, parts: written };
  if (synced && last.state === "succeeded") return { revision, parts: written };
  if (!needsManualSync(object))
    return { revision, blocker: { step: "apply", message: compared.length > 0 ? "its sync has not begun" : "" } };
  return sought
    ? { blocker: { step: "apply", message: "it is out of sync, and is synced only by hand", end: "Held" } }
    : { parts: { ...written, objects: resourcesOf(object, "Synced") } };
}

/** The error seldom says which commit it is about. It is the sought one's once Argo CD must have asked git again. */
function buildBlocker(object: KubeObject, error: LooseCondition, { since }: Surroundings, sought?: Sought): Blocker {
  const { type, message, time } = error;
  const hasAskedAgain = millisOf(statusAt(object, "reconciledAt")) > since + POLL_MS;
  const isAboutSought = hasAskedAgain || (!!sought?.commit && message.includes(sought.commit));
  const isLasting = isAboutSought && message.includes("generate manifest") && !MAY_PASS.test(message);
  return { step: "build", message, finding: causeAt(object, { reason: type, message, time }, isLasting) };
}

/** While it retries, a sync stays Running and has the last try's error as its message. */
function syncBlocker(object: KubeObject, { state, message: said, results }: Sync, since: number): Blocker {
  const failures = results.filter((it) => /^(?:Failed|Error)$/.test(textAt(it, "hookPhase")));
  const hooks = [...failures, ...results.filter((it) => textAt(it, "hookPhase") === "Running")];
  const [hook] = destinationOf(object) ? [] : hooks.filter((it) => textAt(it, "hookType")).map(identifierOf);
  const details = failures
    .filter((it) => !said.includes(textAt(it, "message")))
    .map((it) => `${textAt(it, "kind")} ${textAt(it, "name")}: ${textAt(it, "message")}`);
  const message = [said, ...details].join(" ");
  const time = millisOf(statusAt(object, "operationState", "finishedAt")) || undefined;
  const blocker: Blocker = { step: "apply", message: message || "it is being synced", hook };
  const cause = (lasting: boolean): Finding => causeAt(object, { reason: "SyncFailed", message, time }, lasting, since);
  if (state === "failed") return { ...blocker, finding: cause(true), end: "Failed" };
  return said.includes("Retrying attempt") ? { ...blocker, finding: cause(INVALID.test(message)) } : blocker;
}

function syncOf(object: KubeObject): Sync {
  const [asked, last] = [object.whole?.operation, dig(object.whole, "status", "operationState")];
  const phase = textAt(last, "phase");
  const isRunning = /^(?:Running|Terminating)$/.test(phase);
  if (asked && !isRunning)
    return { state: "running", revisions: revisionsIn(dig(asked, "sync")), message: "", results: [], startedAt: 0 };
  // A sync by hand may be asked for by a branch's name, which only its result resolves.
  const resolved = revisionsIn(dig(last, "syncResult"));
  return {
    state: isRunning ? "running" : phase === "Succeeded" ? "succeeded" : phase ? "failed" : "none",
    revisions: resolved.length > 0 ? resolved : revisionsIn(dig(last, "operation", "sync")),
    message: textAt(last, "message"),
    results: listAt(last, "syncResult", "resources"),
    startedAt: millisOf(textAt(last, "startedAt")),
  };
}

/** Whether a sync is of the revision and the spec that were compared last. */
function isOfCompared({ revisions, state }: Sync, object: KubeObject): boolean {
  const result = state === "running" ? undefined : dig(object.whole, "status", "operationState", "syncResult");
  const isOfRevision = revisions.length === 0 || revisions.join() === comparedRevisionsOf(object).join();
  return isOfRevision && namesPresentSources(result, object);
}

/** `SyncError` only repeats a failed sync, and outlives it. */
function errorOf(object: KubeObject): LooseCondition | undefined {
  return conditionsOf(statusOf(object)).find(({ type }) => type.endsWith("Error") && type !== "SyncError");
}

function needsManualSync(object: KubeObject): boolean {
  const automated = dig(object.whole, "spec", "syncPolicy", "automated");
  const isManual = !!object.whole?.spec && (!automated || dig(automated, "enabled") === false);
  return isManual && statusAt(object, "sync", "status") === "OutOfSync";
}

/** Unless it may prune, an Application stays out of sync for good once an object has left git. */
function awaitsPruning(object: KubeObject): boolean {
  const differing = listAt(object.whole, "status", "resources").filter((it) => textAt(it, "status") === "OutOfSync");
  const prunes = dig(object.whole, "spec", "syncPolicy", "automated", "prune");
  return !prunes && differing.length > 0 && differing.every((it) => dig(it, "requiresPruning"));
}

/** When a comparison fails, `sync.revision` is only the branch's name. */
function comparedRevisionsOf(object: KubeObject): string[] {
  const sync = dig(object.whole, "status", "sync");
  return textAt(sync, "status") === "Unknown" ? [] : revisionsIn(sync);
}

function revisionsIn(part: unknown): string[] {
  const several = dig(part, "revisions");
  return Array.isArray(several) && several.length > 0
    ? several.map(String)
    : [textAt(part, "revision")].filter(Boolean);
}

function sourcesIn(part: unknown): readonly unknown[] {
  const several = listAt(part, "sources");
  return several.length > 0
    ? several
    : [dig(part, "source") ?? dig(part, "sourceHydrator", "drySource")].filter(Boolean);
}

/** `revisions` are in the order of its sources. A hydrated commit also goes by the one that it was made from. */
function upstreamsAt(revisions: readonly string[], object: KubeObject): Upstream[] {
  const hydration = dig(object.whole, "status", "sourceHydrator", "lastSuccessfulOperation");
  return sourcesIn(object.whole?.spec).map((source, i) => {
    const name = revisions[i] ?? "";
    const names = name === textAt(hydration, "hydratedSHA") ? [textAt(hydration, "drySHA"), name] : [name];
    return { branch: branchOf(textAt(source, "repoURL"), textAt(source, "targetRevision")), names };
  });
}

/** Whether a part of the status names the sources that the spec has now, or names none. Go leaves out what is empty. */
function namesPresentSources(part: unknown, object: KubeObject): boolean {
  const [named, wanted] = [part, object.whole?.spec].map((it) => normalised(sourcesIn(it)));
  return !named || !!dig(object.whole, "spec", "sourceHydrator") || canonical(named) === canonical(wanted);
}

/** Hooks come and go, and their results are the sync's. */
function resourcesOf(object: KubeObject, status?: string): Identifier[] {
  return listAt(object.whole, "status", "resources")
    .filter((it) => !dig(it, "hook") && !dig(it, "requiresPruning") && (!status || textAt(it, "status") === status))
    .map(identifierOf);
}

function identifierOf(resource: unknown): Identifier {
  const at = (field: string): string => textAt(resource, field);
  return { group: at("group"), version: at("version"), kind: at("kind"), name: at("name"), namespace: at("namespace") };
}

function destinationOf(object: KubeObject): Destination | undefined {
  const destination = dig(object.whole, "spec", "destination");
  const [server, name] = [textAt(destination, "server"), textAt(destination, "name")];
  const isHere = server ? /^https:\/\/kubernetes\.default\.svc\b/.test(server) : name === "in-cluster" || !name;
  return isHere ? undefined : { server, name };
}
