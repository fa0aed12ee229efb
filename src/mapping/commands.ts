import type { Command, Work } from "../engine/model/change.js";
import type { Scope, ScopedRef } from "../kube/identity.js";
import type { EventOf } from "./event.js";

/** The commands of one run, and how each went. With no echoes, the whole run counts as one unknown command. */
export class Commands {
  current: Command | undefined;
  scope: Scope | undefined;
  dryRun = false;
  /** When the current one began, if the log shows that. */
  startedAt: string | undefined;
  /** Counts the echoed commands so far. */
  number = 0;
  /** Whether an event has shown that the current one failed. */
  failed = false;
  readonly #succeeded: Command[] = [];
  #objects: ScopedRef[] = [];
  #deleting = false;

  begin({ command, scope, dryRun = false, time }: EventOf<"command">): void {
    if (this.current && !this.failed) this.#succeeded.push(this.current);
    this.current = command && { ...command, scope };
    this.scope = scope;
    this.dryRun = dryRun;
    this.startedAt = time;
    this.number++;
    this.#objects = [];
    this.failed = false;
  }

  /** The current command has applied or deleted an object. */
  noteDone(object: ScopedRef, deleting: boolean): void {
    if (deleting !== this.#deleting) this.#objects = [];
    this.#deleting = deleting;
    this.#objects.push(this.scope ? { ...object, scope: this.scope } : object);
  }

  /** What the current command has done, for the verdict to know a retry by. */
  work(tool: string | undefined): Work {
    return {
      tool: this.current?.tool ?? tool,
      command: this.current,
      objects: this.#objects,
      deleting: this.#deleting,
    };
  }

  /** Those that ran without failing. `lastFailed`: the current one did, in a way that no single event showed. */
  succeeded(lastFailed: boolean): Command[] {
    return this.current && !this.failed && !lastFailed ? [...this.#succeeded, this.current] : this.#succeeded;
  }
}
