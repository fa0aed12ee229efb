import type { Cluster, ClusterSettings } from "./cluster.js";
import { Look } from "./look.js";
import type { Site } from "./place.js";

/** The clusters that a run's commands have acted on. Each is opened on first use. */
export class Clusters {
  readonly #known = new Map<string, Cluster>();

  constructor(
    private readonly open: (site: Site | Error, settings: ClusterSettings) => Cluster,
    private readonly settings: ClusterSettings,
  ) {}

  lookAt(site: Site | Error): Look {
    const key = site instanceof Error ? site.message : site.key;
    const cluster = this.#known.get(key) ?? this.open(site, this.settings);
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
