/** Counts of replicas, instances, nodes and the like. */

import type { Spec } from "../../object-schema.js";
import { entriesLike, type Fields, textAt } from "./fields.js";
import type { Sign } from "./sign.js";
import { wordsOf } from "./words.js";

const UNIT = "(?:replicas?|instances|nodes|members|pods|machines)";
const WANTED = new RegExp(`^(?:desired|expected)(?: ${UNIT}| number scheduled)?$`);
const PRESENT = new RegExp(`^(?:total )?${UNIT}$|^size$`);
const READY = new RegExp(
  `^(?:number |current )?(?:ready|available|healthy)(?: ${UNIT})?$|^${UNIT} (?:ready|available)$`,
);
const UPDATED = /^(?:updated|up to date) (?:replicas|number scheduled)$/;

export function countSigns(status: Fields, spec: Partial<Spec> = {}): Sign[] {
  return [...numberSigns(status, spec), ...fractionSigns(status)];
}

function numberSigns(status: Fields, spec: Partial<Spec>): Sign[] {
  const counts = Object.entries(status).filter((it): it is [string, number] => typeof it[1] === "number");
  const like = (words: RegExp) => counts.filter(([key]) => words.test(wordsOf(key)));
  const want = like(WANTED)[0]?.[1] ?? spec.replicas ?? like(PRESENT)[0]?.[1];
  if (want === undefined) return [];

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
  return { level: count < want ? "working" : "good", reason: "Progressing", message: `${key}: ${count}/${want}` };
}
