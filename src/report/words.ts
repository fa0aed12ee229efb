import { labelOf, namespaceOf, parseObjMetadata, refOf } from "../kube/identity.js";
import { isOnObject, isOnRelease, isPlaced, plannedTypeOf, stageNameOf } from "./operation.js";
import type { Operation, OperationType } from "./schema.js";
import { HELM_VERBS, isAchieved, isRollback } from "./standing.js";
import { REASONS } from "./vocabulary.js";

/** Each type while it runs, and once it is done. */
const VERBS = {
  Apply: ["applying", "applied"],
  Create: ["creating", "created"],
  Update: ["updating", "updated"],
  Recreate: ["recreating", "recreated"],
  Delete: ["deleting", "deleted"],
  NoOp: ["applying", "untouched"],
  TrackReadiness: ["waiting", "ready"],
  TrackPresence: ["waiting", "present"],
  TrackAbsence: ["waiting", "gone"],
  CreateRelease: ["installing", "installed"],
  UpdateRelease: ["deploying", "deployed"],
  DeleteRelease: ["uninstalling", "uninstalled"],
  StageStart: ["running", "done"],
  StageEnd: ["running", "done"],
} as const satisfies Record<OperationType, [running: string, done: string]>;

/** How an object stands, in a word or two. */
export type ObjectState =
  | (typeof VERBS)[OperationType][number]
  | (typeof REASONS)[keyof typeof REASONS]
  | "never ran"
  | "pending"
  | "failed"
  | "canceled";

/** An operation's state in a word or two. */
export function stateOf(operation: Operation): ObjectState {
  const { type, status, reason = "" } = operation;
  if (Object.hasOwn(REASONS, reason)) return REASONS[reason as keyof typeof REASONS];
  if (status === "Canceled" && !reason) return "never ran";
  if (status === "Progressing") return VERBS[type][0];
  if (status === "Completed" && isRollback(operation)) return "rolled back";
  if (status === "Completed") return VERBS[type][1];
  return status.toLowerCase() as Lowercase<typeof status>;
}

/** What the operation set out to do, for where its state alone does not say. */
export function taskOf(operation: Operation): string {
  if (operation.category === "release" && operation.verb === HELM_VERBS.upgrade) return "deploy";
  if (operation.verb && operation.category !== "track" && !operation.verb.startsWith("prune")) return operation.verb;
  if (operation.category === "track") return operation.type.slice("Track".length).toLowerCase();
  return plannedTypeOf(operation) === "Delete" && operation.type !== "Recreate" ? "delete" : "apply";
}

/** How work stood when its run ended: `apply interrupted`, or of what `status` found, `on its way`. */
export function stoppedAs(operation: Operation): string {
  const needsTask = operation.reason !== "Unfinished" && operation.reason !== "Held";
  return needsTask ? `${taskOf(operation)} ${stateOf(operation)}` : stateOf(operation);
}

/** `Deployment shop/web`, or `release shop`. */
export function subjectOf(operation: Operation): string {
  return isOnObject(operation) ? labelOf(operation) : `release ${operation.scope?.release ?? ""}`.trim();
}

/** `Deployment.apps shop/web`, or `Deployment shop/web` if short. A later iteration adds its number. */
export function nameOf(operation: Operation, short = false): string {
  const { Group, Kind, name, iteration, id } = operation;
  const namespace = namespaceOf(operation);
  if (isOnRelease(operation)) return subjectOf(operation);
  if (!Kind && !name) return stageNameOf(id) ?? operation.type;
  const kind = Group && !short ? `${Kind}.${Group}` : Kind;
  return `${kind} ${namespace ? `${namespace}/` : ""}${name || "(unnamed)"}${iteration > 0 && !isPlaced(operation) ? ` #${iteration + 1}` : ""}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 9950) return `${Math.round(Math.max(0, ms) / 100) / 10}s`;
  if (seconds < 60) return `${seconds}s`;
  const two = (value: number): string => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m${two(seconds)}s` : `${Math.floor(minutes / 60)}h${two(minutes)}m`;
}

/** Why it is stuck or failed: the cluster's account, or else the applier's. What has succeeded needs none. */
export function detailOf(operation: Operation): string {
  const { cause, message = "" } = operation;
  return isAchieved(operation) ? "" : cause ? `${cause.reason}: ${cause.message}` : withNames(message);
}

const CLI_UTILS_ID =
  /(?<![\w.-])[a-z0-9-]{0,63}_[\w.-]{1,300}?_(?:[a-z0-9-]{1,63}\.[a-z0-9.-]{1,253}|apps|batch|policy|autoscaling|extensions|)_[A-Z][A-Z0-9]{0,8}[a-z]\w{0,63}\b/g;

/** Spells cli-utils' `shop_web_apps_Deployment` as `Deployment shop/web`. */
export function withNames(message: string): string {
  if (!message.includes("_")) return message;
  return message.replace(CLI_UTILS_ID, (id) => {
    const identifier = parseObjMetadata(id);
    return identifier ? labelOf(refOf(identifier)) : id;
  });
}

/** The start of a text, with a mark if there was more. */
export function clipped(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

/** The first few names, and how many more there are. */
export function someOf(names: readonly string[], shown = 3): string {
  return names.slice(0, shown).join(", ") + (names.length > shown ? ` and ${names.length - shown} more` : "");
}
