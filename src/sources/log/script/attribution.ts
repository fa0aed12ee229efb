import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { PRODUCERS } from "../../../tools/index.js";
import { isSame, type Suspect, sharedScope } from "./script.js";

/** Whether a command can have printed an event. */
export function canPrint(command: Suspect, event: ApplierEvent): boolean {
  return command.acts && command.syntax.canPrint(command, event, PRODUCERS.traitsOf(event.producer).tool);
}

/** Of several commands, those whose file or object an error names. Undefined if that does not narrow them. */
export function namedBy(error: string, suspects: readonly (Suspect | undefined)[]): Suspect[] | undefined {
  const words = new Set(error.slice(0, 4096).split(/[\s":]+/));
  const named = suspects.filter(
    (it): it is Suspect =>
      !!it &&
      (it.args
        .all("-f", "--filename")
        .some((file) => file !== "-" && (words.has(file) || error.includes(` ${file}/`))) ||
        it.operands.some((operand) => error.includes(`"${operand.replace(/.*\//, "")}"`))),
  );
  return named.length > 0 && named.length < suspects.length ? named : undefined;
}

/**
 * Says which command the events that follow are of, or what all that they can be of have in common.
 * `context` is where a command that was not echoed acts.
 */
export function commandEvent(suspects: readonly Suspect[], context: string | undefined): EventOf<"command"> {
  const [only] = suspects.every((it) => isSame(it, suspects[0])) ? suspects : [];
  return {
    type: "command",
    ...(only?.echoedAt && { time: suspects.at(-1)?.echoedAt }),
    command: only && { tool: only.tool, verb: only.retriedAs ?? only.verb, targets: only.targets },
    scope: suspects.length === 0 && context ? { context } : sharedScope(suspects),
    dryRun: suspects.length > 0 && suspects.every(({ dryRun }) => dryRun),
  };
}
