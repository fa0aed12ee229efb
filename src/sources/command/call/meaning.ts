/** What the end of a call means. docs/scripts.md has the same as a table. */
import type { Identifier } from "../../../kube/identity.js";
import { isWorkload } from "../../../kube/kinds/index.js";
import { guessKind } from "../../../kube/names.js";
import type { Purpose } from "../../../tools/contract/driver.js";

export interface CallEnd {
  purpose: Purpose;
  /** Null if a signal ended it, or if its end was not seen. */
  code: number | null;
  /** The errors that it printed. */
  errors: readonly string[];
  /** Whether it said that an object has failed for good, as by passing its progress deadline. */
  gaveUp: boolean;
}

export type Meaning =
  /** Its output says what happened. */
  | { is: "done" }
  /** It stands as a failure, unless the same command later gets past it. */
  | { is: "failed" }
  /** A signal ended it, so its work may be half done. */
  | { is: "cut-short" }
  /** A wait or a poll that came to nothing. The object's own verdict decides, once the script has ended well. */
  | { is: "ran-out" }
  /** A wait for a failure that was not met, which is good news. */
  | { is: "no-failure-came" }
  /** Only a note, if the script goes on and meets the terms. */
  | ({ is: "harmless" } & Terms);

/** What a script must go on to do, for a harmless error to be only a note. */
export interface Terms {
  /** It must write each of these objects. */
  mustWrite?: readonly Identifier[];
  /** The call was to restart or scale an object that is not there, so the script must change something else. */
  missedItsObject?: boolean;
}

const ABSENT = /\(NotFound\)|: not found$|" not found$|no matching resources found/;
const PRESENT = /" already exists$|already has a value \(|--overwrite is false/;
const SUBJECT = /([\w.-]{1,320}) "([^"]{1,512})" (?:already exists|not found)$/;

export function meaningOf({ purpose, code, errors, gaveUp }: CallEnd): Meaning {
  if (purpose === "awaits-failure") return { is: code === 0 ? "failed" : "no-failure-came" };
  if (code === 0 && errors.length === 0) return { is: "done" };
  if (code === null) return { is: "cut-short" };

  const all = (form: RegExp): boolean => errors.length > 0 && errors.every((it) => form.test(it));
  const harmlessIf = (harmless: boolean, terms?: Terms): Meaning =>
    harmless ? { is: "harmless", ...terms } : { is: "failed" };
  // A workload that was neither made nor changed is a deploy that did not happen. Other objects only go with a deploy.
  const mustWrite = errors.flatMap(subjectOf).filter(isWorkload);
  switch (purpose) {
    case "rehearses":
      return { is: "harmless" };
    case "waits":
      return gaveUp ? { is: "failed" } : all(ABSENT) ? { is: "harmless" } : { is: "ran-out" };
    case "removes":
    case "nudges":
      return harmlessIf(all(ABSENT), { missedItsObject: purpose === "nudges" });
    case "marks":
      return harmlessIf(all(ABSENT) || all(PRESENT));
    case "creates":
      return harmlessIf(all(PRESENT), { mustWrite });
    case "amends":
      return harmlessIf(all(ABSENT), { mustWrite });
    default:
      return { is: "failed" };
  }
}

/** The object that an error says is there already, or is not there. */
export function subjectOf(error: string): Identifier[] {
  const [, resource, name] = SUBJECT.exec(error.slice(-1024)) ?? [];
  return resource && name ? [{ ...guessKind(resource), name }] : [];
}
