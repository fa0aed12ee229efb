import type { DeploymentState, ModuleState, StateOf } from "./states.js";

/** How many Modules a release has, by a count of them rather than by the ModuleDeployment's word. */
export interface Census {
  /** The size of the newest ModuleReplicaSet, if those are watched. */
  wanted: number | undefined;
  available: number;
  /** Whether that ModuleReplicaSet has all its Modules Available, and has no others. */
  steady: boolean;
  /** Whether the Modules have reached the number that the ModuleDeployment asks for. */
  complete: boolean;
}

/** The ModuleReplicaSets and Modules of one ModuleDeployment, where those are watched too. */
export class Fleet {
  readonly modules = new Map<string, ModuleState>();
  /** The Modules that a release failed on, each kept until a later release has reported it gone. */
  readonly failed = new Map<string, ModuleState>();
  #sawModules = false;
  readonly #replicaSets = new Map<string, StateOf<"ModuleReplicaSet">>();
  /** The number of Available Modules of each version. */
  readonly #available = new Map<string, number>();

  note(state: StateOf<"Module" | "ModuleReplicaSet">): void {
    const { name } = state.ref;
    if (state.kind === "ModuleReplicaSet") {
      if (state.gone) this.#replicaSets.delete(name);
      else this.#replicaSets.set(name, state);
      return;
    }
    this.#sawModules = true;
    if (this.failed.has(name)) this.failed.set(name, state);
    this.#count(this.modules.get(name), -1);
    this.#count(state, 1);
    if (state.gone) this.modules.delete(name);
    else this.modules.set(name, state);
  }

  /** Nothing if neither kind has been seen. */
  census({ module, replicas }: DeploymentState): Census | undefined {
    const [newest] = [...this.#replicaSets.values()].sort((a, b) => b.revision - a.revision);
    // -1 means as many as the base has, which only a ModuleReplicaSet shows.
    const isAll = (size: number): boolean => size === replicas || replicas < 0;
    if (newest) {
      const { wanted, existing, available } = newest;
      if (newest.module !== module) return { wanted: undefined, available: 0, steady: false, complete: false };
      const steady = available === wanted && existing <= wanted;
      return { wanted, available, steady, complete: steady && isAll(wanted) };
    }
    if (!this.#sawModules || replicas < 0) return undefined;
    const available = this.#available.get(module) ?? 0;
    return { wanted: undefined, available, steady: false, complete: isAll(available) };
  }

  #count(state: ModuleState | undefined, by: number): void {
    if (state?.phase !== "Available" || state.leaving || state.gone) return;
    const count = (this.#available.get(state.module) ?? 0) + by;
    if (count > 0) this.#available.set(state.module, count);
    else this.#available.delete(state.module);
  }
}
