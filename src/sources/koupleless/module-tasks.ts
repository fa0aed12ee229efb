import type { Key } from "../../engine/change.js";
import type { ModuleState } from "./observe.js";
import type { Tasks } from "./tasks.js";

/** A tracking operation for each Module that a release installs or removes. */
export class ModuleTasks {
  readonly #arrivals = new Map<string, Key>();
  readonly #departures = new Map<string, Key>();
  readonly #awaited = new Set<Key>();

  constructor(private readonly tasks: Tasks) {}

  get settled(): boolean {
    return this.#awaited.size === 0;
  }

  /** `wanted`: the module and version that the release installs, if it installs any. */
  note(module: ModuleState, wanted: string | undefined): void {
    const { ref, leaving, gone, phase } = module;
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
    for (const key of this.#awaited) this.tasks.set(key, { status: "Completed" });
    this.#awaited.clear();
  }

  #set(
    keys: Map<string, Key>,
    type: "TrackReadiness" | "TrackAbsence",
    { ref }: ModuleState,
    status: "Progressing" | "Completed",
    message: string,
  ): void {
    let key = keys.get(ref.name);
    if (!key) {
      key = this.tasks.add(type, ref, { stage: this.tasks.currentStage });
      keys.set(ref.name, key);
      // Their names cannot be known ahead.
      this.tasks.plan.write({ kind: "planned", planned: false });
    }
    this.tasks.set(key, { status, message });
    if (status === "Completed") this.#awaited.delete(key);
    else this.#awaited.add(key);
  }
}
