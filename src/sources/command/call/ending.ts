import { concat, concatMap, from, type MonoTypeOperatorFunction, mergeAll, type ObservableInput } from "rxjs";
import { exactKey, refOf } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf, Producer } from "../../../mapping/event.js";
import type { Purpose } from "../../../tools/contract/driver.js";
import { UNMARKED } from "../../../tools/index.js";
import { type Meaning, meaningOf, subjectOf, type Terms } from "./meaning.js";

/** Settles once it is known whether the script goes on past this error of its call, and meets the terms. */
export type Tolerates = (error: string, terms: Terms) => Promise<boolean>;

export interface EndingOptions {
  purpose: Purpose;
  /** The tool and its verb, as in `kubectl wait`. */
  name: string;
  producer: Producer;
  /** Filled by the reader, by the time of the exit. */
  errors: readonly string[];
  /** Undefined for a direct command, after which nothing comes. */
  tolerates: Tolerates | undefined;
  /** Whether our own wait follows the command. */
  checkedLater: boolean;
}

const OUT_OF_TIME = /timed out waiting|context deadline exceeded|rate limiter Wait/;

/** Turns the end of a call into the events that say what {@link meaningOf} makes of it. */
export function withEnding(options: EndingOptions): MonoTypeOperatorFunction<ApplierEvent> {
  const { purpose, name, producer, errors, tolerates, checkedLater } = options;
  /** The waits that have begun and have no result yet. */
  const waiting = new Map<string, EventOf<"wait">>();
  /** The events that stand or fall with the call's meaning. */
  const held: ApplierEvent[] = [];
  const results = new Set<string>();

  const isHeld = (event: ApplierEvent): boolean => {
    // Nothing excuses the failure of a whole deploy, and kpt's failures come long before its end.
    if (purpose === "deploys") return false;
    if (purpose === "rehearses" || held.length > 0) return true;
    return purpose === "awaits-failure"
      ? event.type !== "wait" || event.operation !== "Pending"
      : "error" in event && !!event.error;
  };
  const endWaits = (operation: "Timeout" | "Skipped", message?: string): ApplierEvent[] =>
    [...waiting.values()].map((it) => ({ ...it, operation, message }));

  const eventsFor = (meaning: Meaning, exit: EventOf<"exit">): ObservableInput<ApplierEvent> => {
    const asWritten = [
      ...held.map((it) => (purpose === "amends" || purpose === "nudges" ? onItsObject(it, name) : it)),
      exit,
    ];
    const cleanExit: ApplierEvent = { type: "exit", code: 0, signal: null, producer: UNMARKED };
    const error = errors[0] ?? `${name} exited with code ${exit.code}`;
    const unlessTolerated = (terms: Terms): ObservableInput<ApplierEvent> => {
      if (!tolerates) return asWritten;
      const rest = tolerates(error, terms).then((wentOn) => (wentOn ? [cleanExit] : asWritten));
      return concat(endWaits("Skipped"), from(rest).pipe(mergeAll()));
    };

    switch (meaning.is) {
      case "harmless":
        return unlessTolerated(meaning);
      case "ran-out":
        // A wait that named no object may have been for the deploy itself, so it passes only if our own wait follows.
        if (waiting.size === 0 && !results.has("Timeout")) return checkedLater ? unlessTolerated({}) : asWritten;
        return [...endWaits("Timeout", errors.length === 0 || OUT_OF_TIME.test(error) ? undefined : error), exit];
      case "no-failure-came":
        return tolerates ? [...endWaits("Skipped"), cleanExit] : asWritten;
      case "cut-short":
        // A wait changes nothing, so a script may end it or leave it running. Its objects stay unfinished.
        if (purpose === "waits" && tolerates) return [];
        return exit.signal
          ? asWritten
          : [{ type: "malformed", message: `the end of ${name} was not seen` }, ...asWritten];
      default:
        return asWritten;
    }
  };

  return concatMap((event) => {
    if (event.type === "exit") {
      const end = { purpose, code: event.signal ? null : event.code, errors, gaveUp: results.has("Failed") };
      return eventsFor(meaningOf(end), { ...event, producer });
    }
    if (isHeld(event)) {
      held.push(event);
      return [];
    }
    if (event.type === "wait") {
      const key = exactKey(refOf(event.identifier));
      if (event.operation === "Pending") waiting.set(key, event);
      else waiting.delete(key);
      results.add(event.operation);
    }
    return [event];
  });
}

/** kubectl's NotFound does not look like the failure of an object, though it names one. */
function onItsObject(event: ApplierEvent, name: string): ApplierEvent {
  const [identifier] = event.type === "error" ? subjectOf(event.error) : [];
  if (event.type !== "error" || !identifier) return event;
  const verb = name.replace(/^\S+ /, "");
  return { type: "apply", producer: UNMARKED, identifier, operation: "Failed", error: event.error, verb };
}
