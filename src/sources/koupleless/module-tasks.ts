import type { Key } from "../../engine/model/change.js";
import { PRUNE } from "../../report/standing.js";
import type { Fleet } from "./fleet.js";
import type { ModuleState } from "./observe.js";
import type { Tasks } from "./tasks.js";

/** A tracking operation for each Module that a release installs or removes. */
export class ModuleTasks {
  readonly #arrivals = new Map<string, Key>();
  readonly #departures = new Map<string, Key>();
  readonly #awaited = new Map<Key, ModuleState>();

  constructor(
    private readonly tasks: Tasks,
    private readonly fleet: Fleet,
  ) {}

  get settled(): boolean {
    return this.#awaited.size === 0;
  }

  /** `wanted`: the module and version that the release installs, if it installs any. */
  note(module: ModuleState, wanted: string | undefined): void {
    const { ref, leaving, gone, phase } = module;
    if (gone) this.fleet.failed.delete(ref.name);
    if (leaving || gone) {
      const arrival = this.#arrivals.get(ref.name);
      if (arrival) this.tasks.supersede([arrival]);
      if (arrival) this.#awaited.delete(arrival);
      this.#set(
        this.#departures,
        "TrackAbsence",
        module,
        gone ? "Completed" : "Progressing",
        gone ? "" : "Uninstalling",
      );
    } else if (module.module === wanted) {
      this.#set(this.#arrivals, "TrackReadiness", module, phase === "Available" ? "Completed" : "Progressing", phase);
    }
  }

  /** With their ModuleDeployment gone, so are they. */
  finishDepartures(): void {
    for (const module of [...this.#awaited.values(), ...this.fleet.failed.values()])
      this.note({ ...module, gone: true }, undefined);
  }

  /** Fails each Module that is still awaited: they hold the release up, not it them. */
  fail(reason: "Error" | "Timeout"): void {
    for (const [key, module] of this.#awaited) {
      this.tasks.set(key, { status: "Failed", reason, message: undefined });
      this.fleet.failed.set(module.ref.name, module);
    }
  }

  #set(
    keys: Map<string, Key>,
    type: "TrackReadiness" | "TrackAbsence",
    module: ModuleState,
    status: "Progressing" | "Completed",
    message: string,
  ): void {
    const { ref } = module;
    let key = keys.get(ref.name);
    if (!key) {
      // Replacements have other names, so only its removal can clear the failure of a Module that never installs.
      const verb = type === "TrackAbsence" ? PRUNE : undefined;
      key = this.tasks.add(type, ref, { stage: this.tasks.currentStage, verb });
      keys.set(ref.name, key);
      // Their names cannot be known ahead.
      this.tasks.plan.write({ kind: "planned", planned: false });
    }
    this.tasks.set(key, { status, message });
    if (status === "Completed") this.#awaited.delete(key);
    else this.#awaited.set(key, module);
  }
}
