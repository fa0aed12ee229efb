import { nameKey, refOf, SCOPE_PARTS, type Scope } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { PRODUCERS } from "../../../tools/index.js";
import { cleanError } from "../error-text.js";
import { isSame, type Script, type Suspect, scopeOf } from "./script.js";

export function canPrint(command: Suspect, event: ApplierEvent): boolean {
  return command.acts && command.syntax.canPrint(command, event, PRODUCERS.traitsOf(event.producer).tool);
}

/** Emits each event as the output of the commands that may have printed it, and says so whenever those change. */
export class Attribution {
  /** The commands that the latest event was put down to, and the context that they were said to act in. */
  suspects: readonly Suspect[] = [];
  #context: string | undefined;
  /** The objects that have failed in one of several places. */
  readonly #unplaced = new Set<string>();

  constructor(
    readonly emit: (event: ApplierEvent) => void,
    private readonly script: Script,
  ) {}

  event(event: ApplierEvent, suspects: readonly Suspect[]): void {
    const known = this.suspects;
    const { context } = this.script;
    if (context !== this.#context || suspects.length !== known.length || suspects.some((it, i) => it !== known[i])) {
      [this.suspects, this.#context] = [suspects, context];
      this.event(commandEvent(suspects, context), suspects);
    }
    if (suspects.length === 1) suspects[0]?.syntax.complete?.(event, suspects[0]);
    cleanError(event, this.script.options.maxMessageBytes);
    this.emit(event);
    if (suspects.length > 1 && event.type === "apply" && !event.identifier.namespace) this.#noteUnplaced(event);
  }

  /**
   * GitHub Actions lists a whole script before it runs. If that deploys to two namespaces, `service/a` failing and then
   * succeeding looks like a retry, but may be one Service in each.
   */
  #noteUnplaced({ identifier, operation }: EventOf<"apply">): void {
    const key = nameKey(refOf(identifier));
    const differsIn = (part: keyof Scope): boolean =>
      new Set(this.suspects.flatMap(({ scope }) => scope?.[part] ?? [])).size > 1;
    if (operation === "Failed" && SCOPE_PARTS.some(differsIn)) this.#unplaced.add(key);
    if (/^(?:Failed|Pending|Skipped)$/.test(operation) || !this.#unplaced.delete(key)) return;
    const message = `${identifier.kind} ${identifier.name} failed and then succeeded, but the script deploys to several places, and its log does not say that both were in the same one`;
    this.emit({ type: "warning", message });
  }
}

/**
 * Says which command the events that follow are of, or what all that they can be of have in common.
 * `context` is where a command that was not echoed acts.
 */
function commandEvent(suspects: readonly Suspect[], context: string | undefined): EventOf<"command"> {
  const [first] = suspects;
  const only = suspects.every((it) => isSame(it, first)) ? first : undefined;
  const isShared = (part: keyof Scope): boolean => suspects.every((it) => it.scope?.[part] === first?.scope?.[part]);
  return {
    type: "command",
    ...(only?.echoedAt && { time: suspects.at(-1)?.echoedAt }),
    command: only && { tool: only.tool, verb: only.retriedAs ?? only.verb, targets: only.targets },
    scope: !first && context ? { context } : scopeOf(first?.scope ?? {}, isShared),
    dryRun: !!first && suspects.every(({ dryRun }) => dryRun),
  };
}
