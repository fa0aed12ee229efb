import type { Key } from "../../engine/model/change.js";
import { PRUNE } from "../../report/standing.js";
import type { Fleet } from "./fleet.js";
import type { ReleasePlan } from "./release-plan.js";
import type { ModuleState } from "./states.js";

/** A wait for each Module that a release installs or removes. */
export class ModuleWaits {
  /** The operations, by their Modules' names. */
  readonly #keys = { TrackReadiness: new Map<string, Key>(), TrackAbsence: new Map<string, Key>() };
  readonly #awaited = new Map<Key, ModuleState>();

  constructor(
    private readonly plan: ReleasePlan,
    private readonly fleet: Fleet,
  ) {}

  get settled(): boolean {
    return this.#awaited.size === 0;
  }

  /** `wanted` is the module and version that the release installs, if it installs any. */
  note(module: ModuleState, wanted?: string): void {
    const { ref, leaving, gone, phase } = module;
    if (gone) this.fleet.failed.delete(ref.name);
    if (leaving || gone) {
      const arrival = this.#keys.TrackReadiness.get(ref.name);
      if (arrival && this.#awaited.delete(arrival)) this.plan.supersede([arrival]);
      this.#set("TrackAbsence", module, gone, gone ? "" : "Uninstalling");
    } else if (module.module === wanted) {
      this.#set("TrackReadiness", module, phase === "Available", phase);
    }
  }

  /** Counts the Modules that are still awaited, or that failed, as gone. That is so once their ModuleDeployment is. */
  noteAllGone(): void {
    for (const module of [...this.#awaited.values(), ...this.fleet.failed.values()])
      this.note({ ...module, gone: true });
  }

  /** The Modules that are still awaited are what holds the release up, so they are failed and not canceled. */
  fail(reason: "Error" | "Timeout"): void {
    for (const [key, module] of this.#awaited) {
      this.plan.set(key, { status: "Failed", reason, message: undefined });
      this.fleet.failed.set(module.ref.name, module);
    }
  }

  #set(type: "TrackReadiness" | "TrackAbsence", module: ModuleState, done: boolean, message: string): void {
    let key = this.#keys[type].get(module.ref.name);
    if (!key) {
      // Replacements have other names, so only its removal can clear the failure of a Module that never installs.
      const verb = type === "TrackAbsence" ? PRUNE : undefined;
      key = this.plan.add(type, module.ref, { stage: this.plan.currentStage, verb });
      this.#keys[type].set(module.ref.name, key);
      // The names of Modules cannot be known ahead, so more may follow.
      this.plan.writer.write({ kind: "planned", planned: false });
    }
    this.plan.set(key, { status: done ? "Completed" : "Progressing", message });
    if (done) this.#awaited.delete(key);
    else this.#awaited.set(key, module);
  }
}
