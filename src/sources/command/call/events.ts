/** From the output and the exit of one call to its events. */
import { concat, concatMap, from, mergeAll, type ObservableInput, type OperatorFunction } from "rxjs";
import { transform } from "../../../core/transform.js";
import { exactKey, refOf } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import type { Invocation } from "../../../tools/contract/command-line.js";
import type { Tool } from "../../../tools/contract/tool.js";
import { PRODUCERS, UNMARKED } from "../../../tools/index.js";
import { cleanError } from "../../log/error-text.js";
import { LineReader } from "../../log/line-reader.js";
import type { Piece } from "../reading.js";
import type { ToolCall } from "./call.js";
import { meaningOf, type Terms, termsOf } from "./meaning.js";

/** Settles once it is known whether the script goes on past this error of its call, and meets the terms. */
export type Tolerates = (error: string, terms: Terms) => Promise<boolean>;

const CLEAN_EXIT: ApplierEvent = { type: "exit", code: 0, signal: null, producer: UNMARKED };

/**
 * Reads the output of one call, all of which is its tool's. A tool prints its errors as it exits, so they are given
 * just before the exit, and their texts are added to `errors`.
 */
export function readCall(
  tool: Tool,
  call: Invocation,
  errors: string[],
  maxMessageBytes: number | undefined,
): OperatorFunction<Piece | EventOf<"exit">, ApplierEvent> {
  return transform((emit) => {
    /** Only a failing tool prints a `certain` error. A plugin or a hook may print any other, and the call still succeed. */
    const printed: { text: string; event: ApplierEvent; certain: boolean }[] = [];

    const completed = (event: ApplierEvent): ApplierEvent => {
      tool.syntax?.complete?.(event, call);
      cleanError(event, maxMessageBytes);
      return event;
    };
    const printer = { commands: [call], isInsideRun: true };
    const lines = new LineReader([tool.dialectWhenWrapped ?? [], Object.values(tool.dialects)].flat(), printer, {
      onEvent: (event) => emit(completed(event)),
      beginError: (_, build, form) => (text) =>
        void printed.push({ text, event: completed(build(text)), certain: form !== "bare" }),
    });

    return {
      next(piece) {
        // What looks like another program's prefix is the tool's own text here.
        if (!("type" in piece)) return lines.read(piece.origin ? { ...piece, origin: undefined } : piece);
        if (piece.type === "exit") {
          lines.flush();
          const standing = printed.filter(({ certain }) => certain || piece.code !== 0);
          errors.push(...standing.map(({ text }) => text));
          for (const { event } of standing) emit(event);
        }
        emit(piece);
      },
      end() {},
    };
  });
}

/**
 * Turns the end of a call into the events that say what {@link meaningOf} makes of it. `checkedLater`: our own wait
 * follows the command.
 */
export function withEnding(
  call: ToolCall,
  errors: readonly string[],
  tolerates: Tolerates | undefined,
  checkedLater: boolean,
): OperatorFunction<ApplierEvent, ApplierEvent> {
  const { purpose, name, line, driver } = call;
  // kubectl prints nothing when it has nothing to do, so its exit must say whose it is.
  const producer = PRODUCERS.traitsOf(line.tool).endMarker === "none" ? line.tool : undefined;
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

  /** A NotFound does not look like the failure of an object, though it names one. */
  const onItsObject = (event: ApplierEvent): ApplierEvent => {
    if (event.type !== "error" || (purpose !== "amends" && purpose !== "nudges")) return event;
    const identifier = driver.subjectOf?.(event.error);
    if (!identifier) return event;
    return { type: "apply", producer: UNMARKED, identifier, operation: "Failed", error: event.error, verb: line.verb };
  };

  const eventsFor = (exit: EventOf<"exit">): ObservableInput<ApplierEvent> => {
    const asWritten = [...held.map(onItsObject), exit];
    const error = errors[0] ?? `${name} exited with code ${exit.code}`;
    const unlessTolerated = (): ObservableInput<ApplierEvent> => {
      if (!tolerates) return asWritten;
      const rest = tolerates(error, termsOf(call, errors)).then((wentOn) => (wentOn ? [CLEAN_EXIT] : asWritten));
      return concat(endWaits("Skipped"), from(rest).pipe(mergeAll()));
    };

    switch (meaningOf(call, exit.signal ? null : exit.code, errors, results.has("Failed"))) {
      case "harmless":
        return unlessTolerated();
      case "ran-out":
        // A wait that named no object may have been for the deploy itself, so it passes only if our own wait follows.
        if (waiting.size === 0 && !results.has("Timeout")) return checkedLater ? unlessTolerated() : asWritten;
        return [...endWaits("Timeout", driver.complaints?.late?.test(error) ? undefined : errors[0]), exit];
      case "no-failure-came":
        return tolerates ? [...endWaits("Skipped"), CLEAN_EXIT] : asWritten;
      case "cut-short":
        // A wait changes nothing, so a script may end it or leave it running. Its objects stay unfinished.
        if (purpose === "waits" && tolerates) return [];
        if (exit.signal) return asWritten;
        return [{ type: "malformed", message: `the end of ${name} was not seen` }, ...asWritten];
      case "as-written":
        return asWritten;
    }
  };

  return concatMap((event) => {
    if (event.type === "exit") return eventsFor({ ...event, producer });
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
