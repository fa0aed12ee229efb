import { InputError } from "../../core/limits.js";
import { type ApiResource, isSpelt, resourceAt } from "../../io/kubernetes/discovery.js";
import type { KubeEvent } from "../../kube/events.js";
import { builtInKind, type GroupKind, isBuiltIn, isClusterScoped, kindKey } from "../../kube/names.js";
import type { KubeObject } from "../../kube/objects.js";
import { Store, storesByKind } from "../../kube/surroundings.js";
import { type Answer, known } from "../cluster/answers.js";
import type { Cluster, ClusterSettings } from "../cluster/cluster.js";
import type { Dump } from "./dump.js";

/** A dump, asked as a cluster is. Its clock stands still. */
export class SavedCluster implements Cluster {
  readonly isDump = true;
  readonly #stores: Map<string, Store<KubeObject>>;
  readonly #events: Store<KubeEvent>;

  constructor(
    private readonly dump: Dump,
    readonly settings: ClusterSettings,
  ) {
    this.#stores = storesByKind(dump.objects);
    this.#events = new Store(dump.events);
  }

  get showsWiring(): boolean {
    return ["service.", "pod."].every((it) => this.#stores.has(it));
  }

  timeOf(time: number): number {
    return this.dump.time + time - this.settings.scheduler.now();
  }

  groups(): Answer<readonly string[]> {
    return known(this.#samples().map(({ group }) => group));
  }

  kindsIn(group: string): Answer<readonly GroupKind[]> {
    return known(this.#samples().filter((it) => it.group === group));
  }

  resource(kind: GroupKind): Answer<ApiResource | null> {
    const sample = this.#stores.get(kindKey(kind))?.all[0];
    if (!sample && !isBuiltIn(kind.group, kind.kind)) return known(null);
    const namespaced = sample ? !!sample.metadata.namespace : !isClusterScoped(kind.group, kind.kind);
    return known(resourceAt("", { group: kind.group, kind: (sample ?? kind).kind, plural: "", namespaced }));
  }

  spelt(spelling: string): Answer<ApiResource | null> {
    const namesOf = ({ group, kind }: GroupKind) =>
      this.dump.definitions.find((it) => it.group === group && it.names.kind === kind)?.names;
    const kind = builtInKind(spelling) ?? this.#samples().find((it) => isSpelt(spelling, { ...it, ...namesOf(it) }));
    return kind ? this.resource(kind) : known(null);
  }

  objects(resource: ApiResource): Answer<Store<KubeObject>> {
    return known(this.#stores.get(kindKey(resource)) ?? new Store());
  }

  events(): Answer<Store<KubeEvent>> {
    return known(this.#events);
  }

  log(): Answer<string> {
    return { state: "refused", since: 0, error: new InputError("a dump has none") };
  }

  /** One object of each kind. */
  #samples(): KubeObject[] {
    return [...this.#stores.values()].flatMap(({ all }) => all[0] ?? []);
  }
}
