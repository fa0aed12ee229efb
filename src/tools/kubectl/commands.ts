import type { Progress } from "../../engine/model/change.js";
import type { EventOf, ObjectEvent } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { EXCUSED } from "../../mapping/results.js";
import type { Member } from "../../mapping/roster.js";
import type { CommandRules } from "../../mapping/traits.js";
import { UNCONFIRMED } from "../../report/standing.js";

/** The server's answer to one object, as opposed to a file that could not be read or a server that was not reached. */
const REFUSAL = /^(?:Apply failed with \d|Error from server|error when (?:creating|patching)|The request is invalid)/;
/** Such an object has no name, so no forecast lists it. */
const UNNAMED = /cannot use generate name/;

/** kubectl prints nothing for a failed object until it has been through them all. */
const isFailure = ({ operation }: ObjectEvent): boolean => operation === "Failed" || operation === "Timeout";

/** kubectl marks no runs, so what one pass of a script cannot do shows where the next begins. */
export const commands: CommandRules = {
  isPrintedAtExit: isFailure,

  cannotFollow(event, soFar) {
    if (soFar.afterError) return !isFailure(event) || soFar.newCommand;
    // `replace --force` deletes all of its objects first.
    const replaces = event.type === "apply" && event.verb === "replace" && soFar.destroy && !soFar.newCommand;
    return !replaces && soFar.changesCourse(event);
  },

  repeatsWait({ verb }, earlier, same) {
    // Only `kubectl wait` can wait for what the run deleted.
    if (earlier.removal && !verb) return true;
    if (!earlier.awaitedIn) return false;
    if (!same.wait || earlier.waitVerb !== verb) return true;
    return earlier.waitStatus === "Failed" || (earlier.waitStatus === "Completed" && !same.command);
  },

  explainNoShows,
};

/** Accounts for the planned objects that kubectl printed no line for. An object that gets no result here never ran. */
function explainNoShows(planned: Member[], forecast: Forecast, allErrors: EventOf<"error">[]): Map<Member, Progress> {
  const errors = allErrors.filter(({ error }) => !UNNAMED.test(error));
  const conditionOf = (member: Member): string | undefined => forecast.conditionOf?.(member.namesakes);
  // Some objects are applied only on a condition, such as `--recursive`. If one of them was, it held for them all.
  const held = new Set([undefined, ...planned.filter((it) => it.result).map(conditionOf)]);
  const silent = planned.filter((it) => !it.result);
  const due = silent.filter((it) => held.has(conditionOf(it)));
  const refusals = errors.filter(({ error }) => REFUSAL.test(error));

  // kubectl gives its errors in the order of its objects. Its lines do not tell namesakes apart.
  const certain = refusals.length === errors.length && !refusals.some((it) => it.provisional);
  const refused = [due, silent].find(
    (list) => certain && list.length === refusals.length && list.every((it) => it.namesakes.members.length === 1),
  );
  const results = new Map<Member, Progress>();
  for (const member of silent) if (forecast.unasked || !held.has(conditionOf(member))) results.set(member, EXCUSED);
  for (const [i, member] of refused?.entries() ?? []) {
    const message = refusals[i]?.error.split(/\sPlease review the fields above/)[0];
    results.set(member, { status: "Failed", reason: "Error", message });
  }
  if (!refused && refusals.length > 0) {
    const message = "kubectl printed no result for it, and an error that names no object may be about it";
    for (const member of due) results.set(member, { status: "Canceled", reason: UNCONFIRMED, message });
  }
  return results;
}
