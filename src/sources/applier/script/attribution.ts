import type { ApplierEvent, EventOf } from "../event.js";
import { traitsOf } from "../producers.js";
import { type Suspect, sharedScope } from "./script.js";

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

/** Says which command the events that follow are of, or what all that they can be of have in common. */
export function commandEvent(suspects: readonly Suspect[]): EventOf<"command"> {
  const [only] = suspects.length === 1 ? suspects : [];
  // Helm's `upgrade --install` is a retry of its `install`.
  const verb = only?.verb === "install" ? "upgrade" : only?.verb;
  return {
    type: "command",
    command: only && { tool: only.tool, verb: verb ?? "", targets: only.targets },
    scope: sharedScope(suspects),
    dryRun: suspects.length > 0 && suspects.every(({ dryRun }) => dryRun),
  };
}

/** Adds, in place, what kubectl's command line says and its output does not. */
export function complete(event: ApplierEvent, { tool, verb, args, targets }: Suspect): void {
  if (tool !== "kubectl") return;
  if (event.type === "apply" && event.operation === "Failed" && NAMED_VERBS.test(verb)) event.verb = verb;
  if (event.type === "apply" && event.verb === "replace" && args.isOn("--force")) event.verb = "replace --force";
  if (event.type !== "wait") return;
  // A condition's name has no letter case. A JSONPath may compare with a value that must not be shown.
  const condition = args
    .get("--for")
    ?.toLowerCase()
    .replace(/=true$/, "");
  if (event.verb && condition && !condition.includes("$"))
    event.verb = `wait --for=${condition.replace(/(?<=\})=.*/, "")}`;
  const [kind, name] = targets?.length === 1 ? (targets[0]?.split("/") ?? []) : [];
  const { identifier } = event;
  if (identifier.name === "" && name && kind === identifier.kind.toLowerCase())
    event.identifier = { ...identifier, name };
}
