/** Fields that say in a word or a count how an object stands: `phase: Failed`, `healthy: false`, `readyNodes: 2`. */

import type { Spec } from "../../object-schema.js";
import { type Fields, textAt } from "./fields.js";
import { type Sign, toneOf, withoutNames, wordsOf } from "./words.js";

/** Keys that are about the whole object, and those that may be about a part of it, as `backupStatus` is. */
const MAIN = /^(?:(?:current|overall|printable|health|cluster) )?(?:phase|state|status|health)$|^compliant$/;
const LESSER = /^(?!desired|target|previous|last).*\b(?:phase|state|status|health|stage|result)$/;
const FLAG = /^(?:is )?(?:ready|healthy|available|synced|valid|pass|passed|success|succeeded|successful)(?: to use)?$/;
const ERROR = /^(?:\w+ )?errors?$|^(?:err|error|failure) (?:message|msg|reason)$/;
/** `Error` and `Degraded` are left out: controllers mostly go on trying in those. */
const FINAL = /^(?:failed|aborted|rejected|invalid|fatal|cancell?ed)$/;

const UNIT = "(?:replicas?|instances|nodes|members|pods|machines)";
const WANTED = new RegExp(`^(?:desired|expected)(?: ${UNIT}| number scheduled)?$`);
const PRESENT = new RegExp(`^(?:total )?${UNIT}$|^size$`);
const READY = new RegExp(
  `^(?:number |current )?(?:ready|available|healthy)(?: ${UNIT})?$|^${UNIT} (?:ready|available)$`,
);
const UPDATED = /^(?:updated|up to date) (?:replicas|number scheduled)$/;

/** `runsToEnd`: for this kind, `Running` means not yet done. */
export function mainSigns(status: Fields, runsToEnd: boolean): Sign[] {
  const phases = phaseSigns(status, MAIN).map((it): Sign => {
    const words = wordsOf(it.reason);
    if (FINAL.test(words)) return { ...it, level: "fatal" };
    return runsToEnd && /^(?:running|active|started|created)$/.test(words) ? { ...it, level: "busy" } : it;
  });
  return [...phases, ...flagSigns(status)];
}

/** What may be about only a part of the object. It is never fatal. */
export function lesserSigns(part: Fields): Sign[] {
  return [...phaseSigns(part, LESSER).filter(({ level }) => level !== "idle"), ...flagSigns(part), ...errorSigns(part)];
}

/** The bad health of what an operator runs, which its own phase may not reflect. */
export function badHealthSigns(part: Fields): Sign[] {
  return phaseSigns(part, /^health$/).filter(({ level }) => level === "bad");
}

export function errorSigns(status: Fields): Sign[] {
  return entriesLike(status, ERROR).flatMap(([, value]): Sign[] => {
    const [first] = [value].flat();
    const message = textAt(first) || textAt(first, "message");
    return message ? [{ level: "bad", reason: "Error", message }] : [];
  });
}

function flagSigns(fields: Fields): Sign[] {
  return entriesLike(fields, FLAG).flatMap(([key, value]): Sign[] => {
    if (typeof value !== "boolean") return [];
    const message = messageOf(fields) || `${key} is ${value}`;
    return [{ level: value ? "good" : "busy", reason: "Progressing", message }];
  });
}

function phaseSigns(fields: Fields, keys: RegExp): Sign[] {
  return entriesLike(fields, keys).flatMap(([key, value]): Sign[] => {
    const text = textAt(value);
    const words = text.includes(" ") ? withoutNames(text) : text;
    // A phase that only denies something, as "Credentials are not set" does, is no good one.
    const tone = toneOf(words) ?? (/\b(?:not|no)\b/.test(wordsOf(words)) ? "lacking" : undefined);
    if (!tone) return [];
    const [level, said] = [tone === "lacking" ? "busy" : tone, messageOf(fields)];
    // A colour or a boolean makes no sense without its key.
    if (/^(?:red|yellow|false)$/i.test(text)) return [{ level, reason: "Unhealthy", message: `${key} is ${text}` }];
    if (/^[\w-]{1,64}$/.test(text)) return [{ level, reason: text, message: said }];
    const reason = tone === "bad" ? "Error" : tone === "idle" ? "Paused" : "Progressing";
    return [{ level, reason, message: said ? `${text}: ${said}` : text }];
  });
}

function messageOf(fields: Fields): string {
  const texts = entriesLike(fields, /\b(?:message|msg|reason|description)$/).map(([, value]) => textAt(value));
  return texts.reduce((longest, it) => (it.length > longest.length ? it : longest), "");
}

export function countSigns(status: Fields, spec: Partial<Spec> = {}): Sign[] {
  const counts = Object.entries(status).filter((it): it is [string, number] => typeof it[1] === "number");
  const like = (words: RegExp) => counts.filter(([key]) => words.test(wordsOf(key)));
  const want = like(WANTED)[0]?.[1] ?? spec.replicas ?? like(PRESENT)[0]?.[1];
  if (want === undefined) return fractionSigns(status);

  const [ready, updated] = [like(READY), like(UPDATED)];
  // Go leaves out a count of 0.
  if (ready.length === 0 && (updated.length > 0 || status.unavailableReplicas)) ready.push(["readyReplicas", 0]);
  // A pause or a partition keeps some replicas on the old template.
  const mayKeepOld =
    spec.paused || spec.updateStrategy?.type === "OnDelete" || spec.updateStrategy?.rollingUpdate?.partition;
  const { expectedUpdatedReplicas: expected } = status;
  const toUpdate = typeof expected === "number" ? expected : Math.max(want, like(/^replicas$/)[0]?.[1] ?? 0);
  return [
    ...(mayKeepOld ? [] : updated).map(([key, count]) => compare(key, count, toUpdate)),
    ...ready.map(([key, count]) => compare(key, count, want)),
    ...fractionSigns(status),
  ];
}

/** Counts that are written for `kubectl get` to print, as in `ready: 2/3`. */
function fractionSigns(status: Fields): Sign[] {
  return [...entriesLike(status, READY), ...entriesLike(status, /\breplicas$/)].flatMap(([key, value]) => {
    const [, count, want] = /^(\d{1,9})\/(\d{1,9})$/.exec(textAt(value)) ?? [];
    return want ? [compare(key, Number(count), Number(want))] : [];
  });
}

function compare(key: string, count: number, want: number): Sign {
  return { level: count < want ? "busy" : "good", reason: "Progressing", message: `${key}: ${count}/${want}` };
}

/** Its entries whose keys match, as words. */
function entriesLike(fields: Fields, words: RegExp): [key: string, value: unknown][] {
  return Object.entries(fields).filter(([key]) => words.test(wordsOf(key)));
}
