import { nameKey, refOf } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { isKnown } from "./echo.js";
import type { Script } from "./script.js";
import { isSame, type Row, type Suspect } from "./whereabouts.js";

type Wait = EventOf<"wait">;

/** What only its echo says of a wait: that it is under way while its command is silent, and which condition it is for. */
export class EchoedWaits {
  /** Whether any wait has been shown from its echo. */
  anyShown = false;
  /** The command that has just been echoed, the events that would show its wait, and those shown with no result yet. */
  #command: Suspect | undefined;
  #unshown: ApplierEvent[] = [];
  #shown: Wait[] = [];
  /** The objects for which one of two racing waits has been met. */
  readonly #raced = new Set<string>();

  constructor(private readonly script: Script) {}

  get isUnshown(): boolean {
    return this.#unshown.length > 0;
  }

  /** Other commands have been echoed. `isTimely`: they have just begun, and nothing else will tell of their waits. */
  begin(commands: Row, isTimely: boolean): void {
    this.withdraw();
    const [command] = isTimely && commands.length === 1 ? commands : [];
    this.#command = command;
    if (commands.some((it) => it?.acts)) this.#raced.clear();
    if (command?.acts && !command.dryRun) this.#unshown = command.syntax.awaitedBy?.(command) ?? [];
  }

  /** Shows what the command waits for, since it has stayed silent. */
  show(): void {
    const command = this.#command;
    if (!command || !this.isUnshown) return;
    this.#shown = this.#unshown.filter((it) => it.type === "wait");
    this.anyShown = true;
    for (const event of this.#unshown.splice(0)) this.script.event({ ...event, time: command.echoedAt }, [command]);
  }

  /** The command is over. What it printed no result for, as when its output is sent away, is not known. */
  withdraw(): void {
    const command = this.#command;
    if (!command) return;
    this.#unshown = [];
    for (const wait of this.#shown.splice(0)) this.script.event({ ...wait, operation: "Skipped" }, [command]);
  }

  /**
   * `condition met` does not say which condition that was, and a script may wait for a failure too. Returns those of the
   * `candidates` that the result is of, or nothing if it is to be dropped. It may amend the result.
   */
  readResult(result: Wait, candidates: readonly Suspect[]): readonly Suspect[] | undefined {
    const { name } = result.identifier;
    this.#unshown = [];
    this.#shown = this.#shown.filter((it) => nameKey(refOf(it.identifier)) !== nameKey(refOf(result.identifier)));
    if (!candidates.some((it) => it.awaits)) return candidates;
    const waits = waitsFor(name, candidates, this.script.traced);
    if (waits.every((it) => it.awaits === "failure")) {
      if (result.operation === "Timeout") result.operation = "Skipped";
      return waits.slice(-1);
    }
    if (result.operation === "Successful" && waits.some((it) => it.awaits === "failure")) this.#raced.add(name);
    // Of two racing waits, the loser may run out of time after the other was met.
    return result.operation === "Timeout" && this.#raced.delete(name) ? undefined : waits;
  }
}

/** Of the waits that can have printed a result, those that may be for this object and may still be running. */
function waitsFor(name: string, waits: readonly Suspect[], traced: boolean): readonly Suspect[] {
  const last = waits.at(-1);
  // A trace that shows a wait twice is of a loop, whose waits take turns.
  if (traced && last && waits.some((it) => it !== last && isSame(it, last))) return [last];
  const naming = waits.filter(({ operands }) => operands.some((it) => it.replace(/.*\//, "") === name));
  const unknown = waits.filter(({ operands }) => !operands.some((it) => isKnown(it) && it.includes("/")));
  return naming.length > 0 ? naming : unknown.length > 0 ? unknown : waits;
}
