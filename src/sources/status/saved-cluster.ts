import { InputError } from "../../core/limits.js";
import { type ApiResource, isSpelt, resourceAt } from "../../io/kubernetes/discovery.js";
import { builtInKind, type GroupKind, isBuiltIn, isClusterScoped, kindKey } from "../../kube/names.js";
import { Store, storesByKind } from "../../kube/surroundings.js";
import { type Answer, known } from "../cluster/answers.js";
import type { Cluster, ClusterSettings } from "../cluster/cluster.js";
import type { Dump } from "./dump.js";

/** A dump, asked as a cluster is. Its clock stands still. */
export function savedCluster(dump: Dump, settings: ClusterSettings): Cluster {
  const [stores, events] = [storesByKind(dump.objects), new Store(dump.events)];
  /** One object of each kind. */
  const samples = [...stores.values()].flatMap(({ all }) => all[0] ?? []);
  const resource = (kind: GroupKind): Answer<ApiResource | null> => {
    const sample = stores.get(kindKey(kind))?.all[0];
    if (!sample && !isBuiltIn(kind.group, kind.kind)) return known(null);
    const namespaced = sample ? !!sample.metadata.namespace : !isClusterScoped(kind.group, kind.kind);
    return known(resourceAt("", { group: kind.group, kind: (sample ?? kind).kind, plural: "", namespaced }));
  };
  return {
    settings,
    isDump: true,
    showsWiring: stores.has("service.") && stores.has("pod."),
    timeOf: (time) => dump.time + time - settings.scheduler.now(),
    groups: () => known(samples.map(({ group }) => group)),
    kindsIn: (group) => known(samples.filter((it) => it.group === group)),
    resource,
    spelt(spelling: string): Answer<ApiResource | null> {
      const namesOf = ({ group, kind }: GroupKind) =>
        dump.definitions.find((it) => it.group === group && it.names.kind === kind)?.names;
      const kind = builtInKind(spelling) ?? samples.find((it) => isSpelt(spelling, { ...it, ...namesOf(it) }));
      return kind ? resource(kind) : known(null);
    },
    objects: (kind) => known(stores.get(kindKey(kind)) ?? new Store()),
    events: () => known(events),
    log: () => ({ state: "refused", since: 0, error: new InputError("a dump has none") }),
  };
}
