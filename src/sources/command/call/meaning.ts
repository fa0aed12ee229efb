/** What the end of a call means. docs/scripts.md has the same as a table. */
import type { Identifier } from "../../../kube/identity.js";
import { isWorkload } from "../../../kube/kinds/index.js";
import type { Complaint, Purpose } from "../../../tools/contract/driver.js";
import type { ToolCall } from "./call.js";

export type Meaning =
  /** Its output says what happened. A failure stands, unless the same command later gets past it. */
  | "as-written"
  /** A signal ended it, or its end was not seen, so its work may be half done. */
  | "cut-short"
  /** A wait or a poll that came to nothing. The object's own verdict decides, once the script has ended well. */
  | "ran-out"
  /** A wait for a failure that was not met, which is good news. */
  | "no-failure-came"
  /** Only a note, if the script goes on and meets the terms. */
  | "harmless";

/** What a script must go on to do, for a harmless error to be only a note. */
export interface Terms {
  /** It must write each of these objects. */
  mustWrite?: readonly Identifier[];
  /** The call was to restart or scale an object that is not there, so the script must change something else. */
  missedItsObject?: boolean;
}

/** A call that fails is harmless if all its errors make one of these complaints. */
const EXCUSES: Partial<Record<Purpose, Complaint[]>> = {
  creates: ["present"],
  amends: ["absent"],
  removes: ["absent"],
  nudges: ["absent"],
  marks: ["absent", "present"],
  waits: ["absent"],
};

/** `code` is null unless it was seen to exit. `gaveUp`: it said that an object has failed for good, as by a deadline. */
export function meaningOf(call: ToolCall, code: number | null, errors: readonly string[], gaveUp: boolean): Meaning {
  const { purpose, driver } = call;
  if (purpose === "awaits-failure") return code === 0 ? "as-written" : "no-failure-came";
  if (code === 0 && errors.length === 0) return "as-written";
  if (code === null) return "cut-short";
  if (purpose === "waits" && gaveUp) return "as-written";
  const allMake = (it: Complaint): boolean => errors.every((error) => driver.complaints?.[it]?.test(error));
  if (purpose === "rehearses" || (errors.length > 0 && EXCUSES[purpose]?.some(allMake))) return "harmless";
  return purpose === "waits" ? "ran-out" : "as-written";
}

export function termsOf({ purpose, driver }: ToolCall, errors: readonly string[]): Terms {
  if (purpose !== "creates" && purpose !== "amends") return { missedItsObject: purpose === "nudges" };
  // A workload that was neither made nor changed is a deploy that did not happen. Other objects only go with a deploy.
  return { mustWrite: errors.flatMap((it) => driver.subjectOf?.(it) ?? []).filter(isWorkload) };
}
