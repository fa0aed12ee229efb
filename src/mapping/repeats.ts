/** kubectl marks no runs, so work that one run cannot do twice shows where the next begins. */
import { PRUNE } from "../report/standing.js";
import { verbOf } from "./actions.js";
import type { RepeatTest } from "./boundaries.js";
import type { ActionEvent, EventOf } from "./event.js";
import type { Member } from "./roster.js";
import type { Run } from "./run.js";

/** Compares an event with what the run has done to its object so far. */
export function repeatsIn(run: Run): RepeatTest {
  return (event) => {
    const { identifier } = event;
    if (identifier.name === "") return false;
    const namesakes = run.roster.namesakes(identifier);
    const earlier = identifier.namespace === undefined ? namesakes.members.at(-1) : namesakes.find(identifier);
    if (!earlier) return false;
    return event.type === "wait" ? repeatsWait(run, earlier, event) : repeatsAction(run, earlier, event);
  };
}

function repeatsWait(run: Run, earlier: Member, event: EventOf<"wait">): boolean {
  if (!run.bounds.traitsOf(event.producer).waitsByName) return false;
  // Only `kubectl wait` can wait for what the run deleted.
  if (earlier.removal && !event.verb) return true;
  if (!earlier.awaitedIn) return false;
  if (earlier.awaitedIn !== run.waits.group || earlier.waitVerb !== event.verb) return true;
  return earlier.waitStatus === "Failed" || (earlier.waitStatus === "Completed" && isOtherCommand(run, earlier));
}

function repeatsAction(run: Run, earlier: Member, event: ActionEvent): boolean {
  // Two applies, or two removals.
  const alike = earlier.removal === (event.type !== "apply");
  // The run has waited for the object already. Applying it again, or for the first time, must be the next run's work.
  if (earlier.awaitedIn) return alike || !earlier.result;
  if (!earlier.result || !alike) return false;

  const retried = earlier.result === "Failed" && run.bounds.afterError;
  if (retried || isOtherCommand(run, earlier) || earlier.verb !== verbOf(event)) return true;
  // One `label` or `scale` command names an object once, so a second such line is another command's.
  if (earlier.verb && earlier.verb !== PRUNE) return true;
  // `service/a created` twice in one stage may be two Services, in namespaces that the text does not show.
  const sameObject = earlier.namespaceKnown && event.identifier.namespace !== undefined;
  return sameObject || earlier.actedIn !== run.stages.current || run.bounds.isTotalled;
}

function isOtherCommand(run: Run, earlier: Member): boolean {
  return run.nextCommand !== undefined || earlier.command !== run.commands.number;
}
