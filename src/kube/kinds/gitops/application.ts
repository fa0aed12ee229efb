/** Argo CD's Application. */

import { causeAt } from "../../finding.js";
import type { Identifier } from "../../identity.js";
import { type KubeObject, millisOf } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { conditionsOf, type LooseCondition } from "../conventions/conditions.js";
import { dig, isFields, listAt, textAt } from "../conventions/fields.js";
import { NO_STATUS_YET, statusOf } from "../conventions/index.js";
import { READY, type Standing, troubled, waiting } from "../kind.js";
import { type Delivery, type Destination, type Hitch, INVALID, MAY_PASS, type Owner, unfetched } from "./delivery.js";
import { brief, type Feed, match, type Sought, trackOf } from "./revision.js";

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

export const application: Owner = { feedsOf: (object) => feedsAt(comparedOf(object), object), deliveryOf };

/** An Application has no `observedGeneration`, and writes to its status raise its generation. */
export function uncompared(object: KubeObject): string | undefined {
  if (dig(object.whole, "metadata", "annotations", "argocd.argoproj.io/refresh")) return "It is being refreshed";
  const compared = dig(statusOf(object), "sync", "comparedTo");
  const [wanted, seen] = [object.whole?.spec, compared].map((it) => textAt(it, "destination", "namespace"));
  const differs = compared && (wanted !== seen || !hasSpecsSources(compared, object));
  return differs ? "Its present spec has not been compared with the cluster" : undefined;
}

export function applicationHealth(object: KubeObject): Standing {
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
  if (awaitsHand(object)) return { ...READY, reason: sync, caveat: "is out of sync, and is synced only by hand" };
  if (sync !== "Synced" && !awaitsPruning(object)) return waiting(message, sync || undefined);
  if (health === "Suspended") return { ...READY, reason: health, caveat: "has something suspended" };
  if (health !== "Healthy") return waiting(message, health);
  return sync === "Synced" ? READY : { ...READY, reason: sync, caveat: "has objects that await pruning" };
}

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const stale = uncompared(object);
  if (stale) return { hitch: { step: "fetch", message: stale } };
  const [compared, last, error] = [comparedOf(object), syncOf(object), errorOf(object)];
  const counted = (revisions: readonly string[]): Delivery["revision"] => {
    const found = sought && match(feedsAt(revisions, object), sought, around);
    if (found) return found.is === "reached" ? found : undefined;
    return revisions.length > 0 ? { name: revisions.join(", ") } : undefined;
  };
  const inventory = { objects: resourcesOf(object), destination: destinationOf(object) };
  const written = { ...inventory, are: "written" } as const;
  const synced = sought || isOfCompared(last, object) ? counted(last.revisions) : undefined;

  // A later commit that cannot be built has changed nothing, so its failure is not the sought one's.
  if (
    error &&
    sought &&
    synced &&
    last.state === "succeeded" &&
    textAt(object.whole, "status", "sync", "status") === "Unknown"
  )
    return { revision: synced, parts: written, caveat: `cannot compare a later commit: ${error.message}` };
  if (error) return { hitch: unbuilt(object, error, sought, around) };
  const revision = synced ?? counted(compared);
  if (sought && !revision)
    return {
      hitch: unfetched("Argo CD", compared.join(", "), sought, match(feedsAt(compared, object), sought, around)),
    };

  const isOurs = !!synced || isOfCompared(last, object);
  if (last.state === "running" && !isOurs)
    return { revision, hitch: { step: "apply", message: `it is still syncing ${brief(last.revisions.join(", "))}` } };
  // A failure that a later commit has left behind is over.
  if (last.state === "running" || (last.state === "failed" && isOfCompared(last, object))) {
    const parts = { ...inventory, are: "being-written", since: last.startedAt || around.since } as const;
    return { revision, parts, hitch: unsynced(object, last, sought ? 0 : around.since) };
  }
  const isSynced = textAt(object.whole, "status", "sync", "status") === "Synced" || awaitsPruning(object);
  if (isSynced) return { revision: counted(compared) ?? revision, parts: written };
  if (synced && last.state === "succeeded") return { revision, parts: written };
  if (!awaitsHand(object))
    return { revision, hitch: { step: "apply", message: compared.length > 0 ? "its sync has not begun" : "" } };
  return sought
    ? { hitch: { step: "apply", message: "it is out of sync, and is synced only by hand", end: "Held" } }
    : { parts: { ...written, objects: resourcesOf(object, "Synced") } };
}

/** The error seldom says which commit it is about. It is the sought one's once Argo CD must have asked git again. */
function unbuilt(
  object: KubeObject,
  error: LooseCondition,
  sought: Sought | undefined,
  { since }: Surroundings,
): Hitch {
  const isOurs =
    (!!sought?.commit && error.message.includes(sought.commit)) ||
    millisOf(textAt(object.whole, "status", "reconciledAt")) > since + POLL_MS;
  const isLasting = isOurs && error.message.includes("generate manifest") && !MAY_PASS.test(error.message);
  return {
    step: "build",
    message: error.message,
    finding: causeAt(object, { ...error, reason: error.type }, isLasting),
  };
}

/** While it retries, a sync stays Running and has the last try's error as its message. */
function unsynced(object: KubeObject, { state, message: said, results }: Sync, since: number): Hitch {
  const failures = results.filter((it) => /^(?:Failed|Error)$/.test(textAt(it, "hookPhase")));
  const hooks = [...failures, ...results.filter((it) => textAt(it, "hookPhase") === "Running")];
  const hook = hooks.filter((it) => textAt(it, "hookType")).map(identifierOf)[0];
  const details = failures.map((it) => `${textAt(it, "kind")} ${textAt(it, "name")}: ${textAt(it, "message")}`);
  const message = [said, ...details.filter((_, i) => !said.includes(textAt(failures[i], "message")))].join(" ");
  const time = millisOf(textAt(object.whole, "status", "operationState", "finishedAt")) || undefined;
  const isOver = state === "failed";
  const finding =
    isOver || /Retrying attempt/.test(said)
      ? causeAt(object, { reason: "SyncFailed", message, time }, isOver || INVALID.test(message), since)
      : undefined;
  const local = destinationOf(object) ? undefined : hook;
  return {
    step: "apply",
    message: message || "it is being synced",
    finding,
    hook: local,
    ...(isOver && { end: "Failed" }),
  };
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
  const isOfRevision = revisions.length === 0 || revisions.join() === comparedOf(object).join();
  return isOfRevision && hasSpecsSources(result, object);
}

/** `SyncError` only repeats a failed sync, and outlives it. */
function errorOf(object: KubeObject): LooseCondition | undefined {
  return conditionsOf(statusOf(object)).find(({ type }) => type.endsWith("Error") && type !== "SyncError");
}

function awaitsHand(object: KubeObject): boolean {
  const automated = dig(object.whole, "spec", "syncPolicy", "automated");
  const isManual = !!object.whole?.spec && (!automated || dig(automated, "enabled") === false);
  return isManual && textAt(object.whole, "status", "sync", "status") === "OutOfSync";
}

/** Unless it may prune, an Application stays out of sync for good once an object has left git. */
function awaitsPruning(object: KubeObject): boolean {
  const differing = listAt(object.whole, "status", "resources").filter((it) => textAt(it, "status") === "OutOfSync");
  const prunes = dig(object.whole, "spec", "syncPolicy", "automated", "prune");
  return !prunes && differing.length > 0 && differing.every((it) => dig(it, "requiresPruning"));
}

/** When a comparison fails, `sync.revision` is only the branch's name. */
function comparedOf(object: KubeObject): string[] {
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
function feedsAt(revisions: readonly string[], object: KubeObject): Feed[] {
  const hydration = dig(object.whole, "status", "sourceHydrator", "lastSuccessfulOperation");
  return sourcesIn(object.whole?.spec).map((source, i) => {
    const name = revisions[i] ?? "";
    const names = name === textAt(hydration, "hydratedSHA") ? [textAt(hydration, "drySHA"), name] : [name];
    return { track: trackOf(textAt(source, "repoURL"), textAt(source, "targetRevision")), names };
  });
}

/** Whether a part of the status names the sources that the spec has now, or names none. Go leaves out what is empty. */
function hasSpecsSources(part: unknown, object: KubeObject): boolean {
  const spell = (value: unknown): string => {
    if (!isFields(value) && !Array.isArray(value)) return value ? JSON.stringify(value) : "";
    const fields = Object.entries(value).map(([key, it]) => [key, spell(it)]);
    return fields
      .flatMap(([key, it]) => (it ? `${key}(${it})` : []))
      .sort()
      .join();
  };
  const named = spell(sourcesIn(part));
  return !named || !!dig(object.whole, "spec", "sourceHydrator") || named === spell(sourcesIn(object.whole?.spec));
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
