import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { ClusterSettings } from "./cluster.js";
import { Cluster } from "./cluster.js";
import { Look } from "./look.js";

/** The clusters that a run's commands have acted on. Each is connected to on first use. */
export class Clusters {
  readonly #known = new Map<string, Cluster>();

  constructor(
    private readonly connect: (access: Access | Error) => Promise<Connection>,
    private readonly settings: ClusterSettings,
  ) {}

  lookAt(access: Access | Error): Look {
    const key = access instanceof Error ? access.message : access.key;
    const cluster = this.#known.get(key) ?? new Cluster(() => this.connect(access), this.settings);
    this.#known.set(key, cluster);
    return new Look(cluster);
  }

  refresh(): void {
    for (const cluster of this.#known.values()) cluster.refresh();
  }

  close(): void {
    for (const cluster of this.#known.values()) cluster.close();
  }
}
