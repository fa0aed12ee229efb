import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { traitsOf } from "../../../mapping/traits.js";
import { conditionOf } from "../../../tools/contract/command-line.js";
import { isSame, type Suspect, sharedScope } from "./script.js";

const APPLYING = /^(?:apply|create|run|expose|autoscale)$/;
const NAMED_VERBS = /^(?:patch|scale|label|annotate|set \w+|rollout (?:restart|undo|pause|resume))$/;

/** Whether a command can have printed an event. */
export function canPrint({ tool, verb, acts }: Suspect, event: ApplierEvent): boolean {
  if (!acts) return false;
  const own = "verb" in event ? event.verb : undefined;
  const writer = traitsOf(event.producer).tool;
  // Old kpt says "created" just as kubectl does.
  if (tool !== "kubectl" || writer !== tool)
    return tool === writer || (tool === "kpt" && !own && event.type !== "wait");
  if (event.type === "wait") return verb === (own ? "wait" : "rollout status");
  if (event.type === "delete") return verb === "delete" || verb === "replace";
  return own ? verb === own : APPLYING.test(verb);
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
  // Helm's `upgrade --install` is a retry of its `install`.
  const verb = only?.verb === "install" ? "upgrade" : only?.verb;
  return {
    type: "command",
    command: only && { tool: only.tool, verb: verb ?? "", targets: only.targets },
    scope: suspects.length === 0 && context ? { context } : sharedScope(suspects),
    dryRun: suspects.length > 0 && suspects.every(({ dryRun }) => dryRun),
  };
}

/** Adds, in place, what kubectl's command line says and its output does not. */
export function complete(event: ApplierEvent, { tool, verb, args, targets }: Suspect): void {
  if (tool !== "kubectl") return;
  if (event.type === "apply" && event.operation === "Failed" && NAMED_VERBS.test(verb)) event.verb = verb;
  if (event.type === "apply" && event.verb === "replace" && args.isOn("--force")) event.verb = "replace --force";
  if (event.type !== "wait") return;
  const condition = conditionOf(args);
  if (event.verb && condition) event.verb = `wait --for=${condition}`;
  const [kind, name] = targets?.length === 1 ? (targets[0]?.split("/") ?? []) : [];
  const { identifier } = event;
  if (identifier.name === "" && name && kind === identifier.kind.toLowerCase())
    event.identifier = { ...identifier, name };
}
