import type { ObjectEvent } from "../../mapping/event.js";
import type { CommandRules } from "../../mapping/traits.js";
import { explainNoShows } from "./no-shows.js";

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
