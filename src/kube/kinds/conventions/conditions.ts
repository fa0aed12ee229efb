/** Conditions, whatever their types are called. */

import { millisOf } from "../../objects.js";
import type { Fields } from "./fields.js";
import { isFields, textAt } from "./fields.js";
import type { Sign } from "./sign.js";
import { toneOf, wordsOf } from "./words.js";

/** A condition, with room for the ways in which operators stray from Kubernetes' form. */
export interface LooseCondition {
  type: string;
  /** In lower case. Mostly `true`, `false` or `unknown`; `""` if it has none. */
  status: string;
  reason: string;
  message: string;
  /** The generation that it is about. */
  generation: number | undefined;
  time: number | undefined;
}

/** These count even beside `Ready: True`, which may be about the last spec that worked. */
const VITAL = /^(?:ready|available|healthy|(?:ack resource )?synced|reconciled|reconcile success)$/;
const CHANGING = /^(?:progressing|upgrading|updating|issuing)$/;
/** `False` is a normal state for these: nothing to scale on, or nothing to do. */
const OPTIONAL = /\b(?:active|running|started|latest|exists|present|upgraded|updated|restored)$/;
const FINAL = /^(?:stalled|failed|invalid spec|(?:ack )?terminal(?: error)?)$/;

/** As a list or by type. Some operators append for ever, so the last of each type is taken. */
export function conditionsOf({ conditions }: Fields): LooseCondition[] {
  const entries = typeof conditions === "object" && conditions ? Object.entries(conditions) : [];
  const all = entries.flatMap(([key, it]) => (isFields(it) ? read(it, key) : []));
  const oldestFirst = all.toSorted((a, b) => (a.time ?? 0) - (b.time ?? 0));
  return [...new Map(oldestFirst.map((it) => [it.type, it])).values()];
}

function read(it: Fields, key: string): LooseCondition {
  return {
    type: textAt(it, "type") || key,
    status: typeof it.status === "boolean" ? String(it.status) : textAt(it, "status").toLowerCase(),
    reason: textAt(it, "reason"),
    message: textAt(it, "message"),
    // Go writes 0 for a field that the controller never sets.
    generation:
      (/^(?:number|string)$/.test(typeof it.observedGeneration) && Number(it.observedGeneration)) || undefined,
    time: millisOf(textAt(it, "lastTransitionTime")) || undefined,
  };
}

/** What a condition says. `ready` is the object's `Ready: True`, if it has that, which outweighs most others. */
export function signOf(condition: LooseCondition, ready?: LooseCondition): Sign | undefined {
  const { type, status, reason, message, time } = condition;
  const level = levelOf(condition);
  if (!level || (ready && isOutweighed(condition, ready))) return undefined;
  const isBare = !reason && !message && status;
  return { level, reason: reason || type, message: isBare ? `${type} is ${capitalised(status)}` : message, time };
}

const capitalised = (word: string): string => word.replace(/^./, (first) => first.toUpperCase());

function isOutweighed({ type, status, reason, time }: LooseCondition, ready: LooseCondition): boolean {
  const words = wordsOf(type);
  if (VITAL.test(words)) return status !== "false" || toneOf(reason) === "idle";
  // These two are kstatus's, and a controller removes them when they no longer hold.
  if (type === "Reconciling" || type === "Stalled") return false;
  const isLeftOver = !!time && !!ready.time && time < ready.time;
  return isLeftOver || !(CHANGING.test(words) || /^(?:bad|lacking|idle)$/.test(toneOf(type) ?? ""));
}

function levelOf(condition: LooseCondition): Sign["level"] | undefined {
  const { type, status, reason, message } = condition;
  const [words, is, why] = [wordsOf(type), toneOf(type), toneOf(reason)];
  if (reason === "ProgressDeadlineExceeded") return "fatal";
  switch (is) {
    case "bad":
    case "lacking":
      if (status === "false") return "good";
      if (status !== "true" && status !== "") return undefined;
      if (FINAL.test(words)) return "fatal";
      return is === "bad" || isTrouble(condition) ? "trouble" : "working";
    case "idle":
      return status === "true" && /(?:paused|suspended|hibernation)$/.test(words) ? "idle" : undefined;
    case "busy":
      if (/\bwarning$/.test(words)) return undefined;
      if (why === "bad") return "trouble";
      // A Deployment keeps `Progressing: True` for good, with `NewReplicaSetAvailable`, and many operators copy that.
      if (status !== "true") return status === "false" && why === "good" ? "good" : undefined;
      if (type !== "Reconciling" && /(?:available|complete|completed|succeeded|successful|ready)$/i.test(reason))
        return why === "lacking" ? "working" : "good";
      return /\b(?:needed|required|unknown)$/.test(words) ? undefined : "working";
    case "good":
      // Ansible's operators are always `Running`, and say in words whether they are at work.
      if (status === "true") return type === "Running" && toneOf(message) === "busy" ? "working" : "good";
      if (status === "") return undefined;
      if (!VITAL.test(words) && (why === "idle" || (OPTIONAL.test(words) && why !== "bad" && why !== "busy")))
        return undefined;
      if (!isTrouble(condition)) return "working";
      // Tekton's and Knative's convention for what runs once.
      return type === "Succeeded" && status === "false" ? "fatal" : "trouble";
    default:
      if (status === "true") return why === "good" || (!why && words.endsWith("ed")) ? "good" : undefined;
      return why === "bad" ? "trouble" : undefined;
  }
}

/** Whether an unmet condition tells of something wrong, and not just of work that is still to do. */
function isTrouble({ status, reason, message }: LooseCondition): boolean {
  const why = toneOf(reason);
  const said = toneOf(message);
  if (said === "bad" && /\b(?:failed|error)\b/i.test(message)) return true;
  if (why === "busy" || /^\w+ing\b/.test(message)) return why === "bad" && !/exist|missing/i.test(reason);
  if (why === "bad" || said === "bad") return true;
  // What is left has no word that we know, as in "no key could decrypt secret".
  return status === "false" && !why && !said && !!message;
}
