/** How an object of any kind stands, by what operators commonly write in a status. */

import type { KubeObject } from "../../objects.js";
import { failed, READY, type Standing, unknown, waiting } from "../kind.js";
import { countsBeside, countsBesidePhase, isReadyType, saysAllIsWell, signOf, summaryOf } from "./conditions.js";
import { conditionsOf, type Fields, isFields, type LooseCondition, statusOf } from "./fields.js";
import { badHealthSigns, countSigns, errorSigns, lesserSigns, mainSigns } from "./indicators.js";
import { type Sign, toneOf, wordsOf } from "./words.js";

const NO_STATUS: Standing = unknown("It has no status", "NoStatus");
/** For a kind that is known to get one. */
export const NO_STATUS_YET: Standing = waiting("It has no status yet: is its controller running?");
const NOT_UNDERSTOOD = unknown("Its status has no condition, phase or count that is understood", "StatusNotUnderstood");
const UNSEEN: Sign = { level: "busy", reason: "Progressing", message: "Its controller has not seen its latest spec" };
const SWITCHED_OFF = /^(?:stopped|halted|hibernated|suspended)$/i;
const RUNS_TO_END = /(?:run|(?<!cron)workflow|experiment|(?<!scheduled)backup|restore|migration|build)$/i;
const MAX_DEPTH = 3;
/** What is told of the past, or of what is wanted, says nothing of the present. */
const NOT_PRESENT = /\b(?:history|last|previous|old|desired|target|spec|template|events|at provider|conditions)\b/;

/** `expected`: types of condition that this kind is known to get. It waits until it has them, at any depth. */
export function byConvention(object: KubeObject, expected: readonly string[] = []): Standing {
  const status = statusOf(object);
  const standing: Standing =
    weigh(signsIn(status, object)) ?? (Object.keys(status).length > 0 ? NOT_UNDERSTOOD : NO_STATUS);
  if (standing.caveat || standing.state === "Progressing" || standing.state === "Failed") return standing;
  const has = (type: string): boolean =>
    [status, ...partsOf(status)].flatMap(conditionsOf).some((it) => it.type === type);
  const missing = expected.find((type) => !has(type));
  if (!missing) return standing;
  return standing === NO_STATUS ? NO_STATUS_YET : waiting(`It has no ${missing} condition yet`);
}

/** For a kind that always gets a status, but no one condition. */
export function reported(object: KubeObject): Standing {
  const standing = byConvention(object);
  return standing.state === "Unknown" ? NO_STATUS_YET : standing;
}

/** A summary condition outranks most other conditions, and a good phase most details. With neither, every detail counts. */
function signsIn(status: Fields, { kind, metadata, spec }: KubeObject): Sign[] {
  const isCurrent = ({ generation = Infinity }: LooseCondition): boolean => generation >= (metadata.generation ?? 0);
  const signsOf = (conditions: LooseCondition[]): Sign[] => conditions.flatMap((it) => signOf(it) ?? []);
  const parts = partsOf(status);
  const main = mainSigns(status, RUNS_TO_END.test(kind));
  // What is switched off says that it is not ready, and never will be.
  const off = main.find(({ reason }) => SWITCHED_OFF.test(reason));
  if (off) return [off];
  const always = [...main, ...parts.flatMap(badHealthSigns)];

  // `Ready` goes first, since the first of equally informative conditions gives the message.
  const own = conditionsOf(status).toSorted((a, b) => Number(isReadyType(b)) - Number(isReadyType(a)));
  const summary = summaryOf(own);
  // Crossplane's providers give a generation to `Synced` alone.
  const isUnseen = [summary, own.find(({ type }) => type === "Synced")].some((it) => it && !isCurrent(it));
  if (summary?.status === "true" && !isUnseen)
    return [...signsOf(own.filter((it) => isCurrent(it) && countsBeside(summary, it))), ...always];

  const all = [...own, ...parts.flatMap(conditionsOf)];
  const current = all.filter(isCurrent);
  const dated = all.filter(({ generation }) => generation);
  if (isUnseen || (!summary && dated.length > 0 && !dated.some(isCurrent)))
    return [UNSEEN, ...signsOf(current), ...always].map((it) => (it.level === "fatal" ? { ...it, level: "bad" } : it));

  const counts = main.some(({ level }) => level === "idle") ? [] : countSigns(status, spec);
  if (main.length > 0 && main.every(({ level }) => level === "good")) {
    // What has run to its end has no pods left to be ready.
    const canEnd = RUNS_TO_END.test(kind) || /job$/i.test(kind);
    if (canEnd && main.some(({ reason }) => /^(?:succe|complete)/i.test(reason))) return always;
    const latest = signsOf(current).reduce((at, it) => (it.level === "good" ? Math.max(at, it.time ?? 0) : at), 0);
    return [...signsOf(current.filter((it) => countsBesidePhase(it, latest))), ...always, ...counts];
  }

  const signs = [...signsOf(current), ...always, ...counts];
  if (current.some(saysAllIsWell)) return signs;
  if (main.length > 0) return [...signs, ...errorSigns(status)];
  if (signs.length > 0) return [...signs, ...lesserSigns(status)];
  return [...[status, ...parts].flatMap(lesserSigns), ...parts.flatMap((part) => countSigns(part))];
}

/** The objects within a status, such as a route's parents or a database's members. */
function partsOf(fields: Fields, depth = MAX_DEPTH): Fields[] {
  if (depth === 0) return [];
  return Object.entries(fields)
    .flatMap(([key, value]) => (typeof value === "object" && !NOT_PRESENT.test(wordsOf(key)) ? value : []))
    .filter(isFields)
    .flatMap((part) => [part, ...partsOf(part, depth - 1)]);
}

/** The worst sign gives the state, and the one that says most gives the words. Undefined with no sign at all. */
function weigh(signs: readonly Sign[]): Standing | undefined {
  const at = (...levels: Sign["level"][]): Sign[] => signs.filter(({ level }) => levels.includes(level));
  const rank = ({ level, reason, message }: Sign): number =>
    (message ? 4 : 0) + (level === "fatal" ? 2 : 0) + (level === "bad" && toneOf(reason) === "bad" ? 1 : 0);
  const [[fatal], [idle], troubles] = [at("fatal"), at("idle"), at("fatal", "bad")];
  const [sign] = (troubles.length > 0 ? troubles : at("busy")).sort((a, b) => rank(b) - rank(a));
  if (sign) {
    const standing = (fatal ? failed : waiting)(sign.message || sign.reason, sign.reason);
    return troubles.length > 0 ? { ...standing, trouble: { since: fatal?.time ?? sign.time } } : standing;
  }
  if (idle) return { ...READY, reason: idle.reason, caveat: `is at rest (${idle.reason})` };
  return signs.length > 0 ? READY : undefined;
}
