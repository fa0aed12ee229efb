import type { SchedulerLike } from "rxjs";
import type { ApiResource } from "../../io/kubernetes/discovery.js";
import type { KubeEvent } from "../../kube/events.js";
import type { HealthRules } from "../../kube/kinds/kind.js";
import type { GroupKind } from "../../kube/names.js";
import type { KubeObject } from "../../kube/objects.js";
import type { Kinship, Store } from "../../kube/surroundings.js";
import type { Answer } from "./answers.js";
import type { Site } from "./place.js";

export interface ClusterSettings {
  scheduler: SchedulerLike;
  /** When the deploy began, by the scheduler's clock. */
  began: number;
  /** Lists each kind once, and watches nothing. */
  once?: boolean;
  /** Reads all namespaces together. */
  everywhere?: boolean;
  /** The objects that these cover are kept whole. */
  health?: HealthRules;
  /** Asks git how a commit stands to the one that is sought. */
  kinshipOf?(commit: string): Answer<Kinship>;
  onChange(): void;
  /** Asks for another look at a time of the scheduler's. */
  wakeAt(time: number): void;
}

/** What is known of one cluster, live or saved. Each method answers at once, and asks for what is not known yet. */
export interface Cluster {
  readonly settings: ClusterSettings;
  /** Whether a Service or a pod that it does not show is sure not to exist. */
  readonly showsWiring: boolean;
  /** Whether it is a dump, which may leave out objects that exist. */
  readonly isDump: boolean;
  /** A time of the scheduler's, by the cluster's clock. */
  timeOf(time: number): number;
  /** The API groups that it serves. */
  groups(): Answer<readonly string[]>;
  /** The kinds of a group that can be listed. */
  kindsIn(group: string): Answer<readonly GroupKind[]>;
  /** How a kind is served. Its value is `null` while there is no such kind, which there may be later. */
  resource(kind: GroupKind): Answer<ApiResource | null>;
  /** The same, for a kind as people type it: `deploy`, `certificates`. */
  spelt(spelling: string): Answer<ApiResource | null>;
  objects(resource: ApiResource, namespace: string): Answer<Store<KubeObject>>;
  events(namespace: string): Answer<Store<KubeEvent>>;
  /** The end of a container's log: of the run that ended last, if it has restarted. */
  log(pod: KubeObject, container: string): Answer<string>;
  /** Has each kind listed anew when it is next asked for, so that nothing seen from now on is older than this moment. */
  refresh?(): void;
  close?(): void;
}

export type OpenCluster = (site: Site | Error, settings: ClusterSettings) => Cluster;

/** A time of the scheduler's, by the cluster's clock and cut to the second, as objects' times are. */
export function secondOf(cluster: Cluster, time: number): number {
  return Math.floor(cluster.timeOf(time) / 1000) * 1000;
}
