/** Conditions, whatever their types are called. */

import type { LooseCondition } from "./fields.js";
import { type Sign, type Tone, toneOf, withoutNames, wordsOf } from "./words.js";

/** These are about the whole object, and count even beside `Ready: True`, which may be about the last spec that worked. */
const VITAL = /^(?:ready|available|healthy|(?:ack resource )?synced|reconciled|reconcile success)$/;
/** `True` means that work is under way. The first are changes to the whole object, and the others may be to a part. */
const CHANGING = /^(?:progressing|upgrading|updating|issuing)$/;
const AT_WORK =
  /\b(?:progress|(?:progress|reconcil|pend|wait|creat|updat|upgrad|install|deploy|provision|initiali[sz]|issu|start|restart|scal|resiz|roll|migrat|restor|recover|unpack|delet|terminat)ing)\b(?! \w+ed\b)/;
/** `False` is a normal state for these: nothing to scale on, nothing to do, or mere advice. */
const OPTIONAL =
  /\b(?:active|running|started|latest|exists|present|enabled|updated|upgraded|restored|in use|no warnings|up(?:date|grade) available)$/;
const DONE = /(?:available|completed?|finished|succe\w+|ready|reconciled|deployed)$/i;
const FINAL = /^(?:stalled|failed|invalid spec|(?:ack )?terminal(?: error)?)$/;
const OPENSHIFT = ["Available", "Progressing", "Degraded"];

export function isReadyType({ type }: LooseCondition): boolean {
  return type.toLowerCase() === "ready";
}

/** The condition in which a controller sums up the others: `Ready`, or `Available` as one of OpenShift's three. */
export function summaryOf(conditions: readonly LooseCondition[]): LooseCondition | undefined {
  const [available, ...others] = OPENSHIFT.map((type) => conditions.find((it) => it.type === type));
  // Its time is dropped, so that `Progressing` and `Degraded` count even if they changed before it did.
  const ofThree = available && others.every(Boolean) ? { ...available, time: undefined } : undefined;
  return conditions.find(isReadyType) ?? ofThree;
}

export function saysAllIsWell({ type, status }: LooseCondition): boolean {
  return status === "true" && VITAL.test(wordsOf(type));
}

export function signOf(condition: LooseCondition): Sign | undefined {
  const { type, status, reason, message, time } = condition;
  const level = levelOf(condition);
  const bare = status && `${type} is ${status.replace(/^./, (first) => first.toUpperCase())}`;
  return level && { level, reason: reason || type, message: reason || message ? message : bare, time };
}

/** Whether it still counts beside a summary that is true. */
export function countsBeside(ready: LooseCondition, condition: LooseCondition): boolean {
  const { type, status, reason, time = 0 } = condition;
  const [words, is] = [wordsOf(type), toneOf(type)];
  if (VITAL.test(words)) return status === "true" || (status === "false" && toneOf(reason) !== "idle");
  // These two are kstatus's, and a controller removes them when they no longer hold.
  if (type === "Reconciling" || type === "Stalled") return true;
  // Any other that is older than `Ready: True` may be left over from an earlier failure.
  if (is === "lacking") return time > (ready.time ?? 0);
  return (CHANGING.test(words) || is === "bad" || is === "idle") && (!time || time >= (ready.time ?? 0));
}

/** Whether it still counts beside a good phase. `latest` is when the last of the good conditions came true. */
export function countsBesidePhase(condition: LooseCondition, latest: number): boolean {
  const { type, status, reason, time = latest } = condition;
  if (status === "true") return time >= latest;
  if (status === "false" && /(?:ready|healthy|available|synced)$/i.test(type)) return true;
  return toneOf(reason) === "bad" || toneOf(reason) === "busy";
}

/** A phase in `-ing` nearly always passes, but a type such as `Caching` may be true for good. */
function toneOfType(type: string): Tone | undefined {
  const tone = toneOf(type);
  if (tone !== "busy" || AT_WORK.test(wordsOf(type))) return tone;
  return /scheduled$/i.test(type) ? "good" : undefined;
}

function levelOf(condition: LooseCondition): Sign["level"] | undefined {
  const { type, status, reason, message } = condition;
  const [words, why] = [wordsOf(type), toneOf(reason)];
  const is = toneOfType(type);
  if (reason === "ProgressDeadlineExceeded") return "fatal";
  switch (is) {
    case "bad":
    case "lacking":
      if (status === "false") return "good";
      if (status !== "true" && status !== "") return undefined;
      if (FINAL.test(words)) return "fatal";
      return is === "bad" || isTrouble(condition) ? "bad" : "busy";
    case "idle":
      return status === "true" && /(?:paused|suspended|hibernation|unmanaged)$/.test(words) ? "idle" : undefined;
    case "busy":
      if (why === "bad" && isTrouble(condition)) return "bad";
      if (status !== "true") return status === "false" && why === "good" ? "good" : undefined;
      // A Deployment keeps `Progressing: True` for good, with `NewReplicaSetAvailable`, and many operators copy that.
      return type !== "Reconciling" && why === "good" && DONE.test(reason) ? "good" : "busy";
    case "good":
      // Some say that their work is `Complete` however it ended, and how only in the reason.
      if (status === "true" && /^(?:completed?|finished)$/.test(words) && /\bfailed$/.test(wordsOf(reason)))
        return "fatal";
      // Ansible's operators are always `Running`, and say in words whether they are at work.
      if (status === "true") return type === "Running" && message === "Running reconciliation" ? "busy" : "good";
      if (status === "") return undefined;
      if (!VITAL.test(words) && (why === "idle" || (OPTIONAL.test(words) && why !== "bad" && why !== "busy")))
        return undefined;
      if (!isTrouble(condition)) return "busy";
      // Tekton's and Knative's convention for what runs once.
      return type === "Succeeded" && status === "false" ? "fatal" : "bad";
    default:
      // Which way an unknown type points is not known, so only its reason can tell.
      if (status === "true") return why === "good" ? "good" : undefined;
      return status === "false" && why === "bad" ? "bad" : undefined;
  }
}

/** Whether an unmet condition tells of something wrong, and not just of work that is still to do. */
function isTrouble({ status, reason, message: written }: LooseCondition): boolean {
  const message = withoutNames(written);
  const why = toneOf(reason);
  const said = toneOf(message);
  if (said === "bad" && /\b(?:failed|error)\b/i.test(message)) return true;
  if (why === "busy" || /^\w+ing\b/.test(message)) return why === "bad" && !/exist|missing/i.test(reason);
  if (why === "bad" || said === "bad") return true;
  // What is left has no word that we know, as in "no key could decrypt secret".
  return status === "false" && !why && !said && !!written;
}
