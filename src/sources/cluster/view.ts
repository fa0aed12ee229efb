import { Subscription } from "rxjs";
import { messageOf } from "../../core/warning.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { ApiResource } from "../../io/kubernetes/discovery.js";
import { type Collection, listAndWatch } from "../../io/kubernetes/list-watch.js";
import type { Surroundings } from "../../kube/causes/finding.js";
import { indexSurroundings } from "../../kube/causes/surroundings.js";
import { isAlwaysReady } from "../../kube/kinds.js";
import { containerStatusesOf, type KubeEvent, type KubeObject, readEvent, readObject } from "../../kube/objects.js";

/** The objects of one kind in one namespace, kept up to date. */
class Watched<Item> {
  readonly items = new Map<string, Item>();
  /** Whether `items` is what the server has. */
  current = false;
  /** Why it is not, and whether that is for good. */
  trouble: { message: string; final: boolean; since: number } | undefined;
  version = 0;
}

export interface ViewListener {
  onChange(): void;
  onTrouble(message: string): void;
}

/** What is known of one cluster. It watches each kind once for each namespace, however many objects are asked about. */
export class ClusterView {
  #watches = new Subscription();
  readonly #watched = new Map<string, Watched<KubeObject> | Watched<KubeEvent>>();
  readonly #indexes = new Map<string, { version: number; index: ReturnType<typeof indexSurroundings> }>();
  readonly #seen = new Set<string>();
  readonly #earlierRestarts = new Map<string, number>();

  /** `began`: when the deploy did, by this machine's clock. */
  constructor(
    readonly connection: Connection,
    private readonly began: number,
    private readonly listener: ViewListener,
  ) {}

  /** A time of this machine, by the server's clock and to the second, as its objects' times are. */
  sinceOf(time: number): number {
    return Math.floor((time + this.connection.now() - Date.now()) / 1000) * 1000;
  }

  objects(resource: Pick<ApiResource, "group" | "kind" | "pathIn">, namespace: string): Watched<KubeObject> {
    const { group, kind } = resource;
    return this.#watch(`${kind}s`, {
      path: resource.pathIn(namespace),
      metadataOnly: isAlwaysReady(group, kind) && kind !== "Namespace",
      read: (object) => this.#noteRestarts(readObject(object, resource)),
    });
  }

  /** What is around an object, and whether all of that has been listed or refused. */
  around({ group, kind, metadata }: KubeObject): Surroundings & { listed: boolean } {
    // The Events of what has no namespace are in this one.
    const namespace = metadata.namespace ?? "default";
    const within = (prefix: string, resource: string) => () =>
      `${prefix}/namespaces/${encodeURIComponent(namespace)}/${resource}`;
    const hasPods = (group === "apps" || group === "batch") && kind !== "CronJob";
    const owned = [
      ...(hasPods ? [this.objects({ group: "", kind: "Pod", pathIn: within("/api/v1", "pods") }, namespace)] : []),
      ...(hasPods && kind === "Deployment"
        ? [this.objects({ group, kind: "ReplicaSet", pathIn: within("/apis/apps/v1", "replicasets") }, namespace)]
        : []),
    ];
    const events = this.#watch("Events", {
      path: within("/api/v1", "events")(),
      query: { fieldSelector: "type=Warning" },
      read: readEvent,
    });

    const all = [...owned, events];
    const [key, version] = [`${namespace} ${owned.length}`, all.reduce((sum, it) => sum + it.version, 0)];
    const known = this.#indexes.get(key);
    const index =
      known?.version === version
        ? known.index
        : indexSurroundings(
            owned.flatMap((it) => [...it.items.values()]),
            events.items.values(),
          );
    this.#indexes.set(key, { version, index });
    return {
      ...index,
      earlierRestarts: (pod, container) => this.#earlierRestarts.get(`${pod.metadata.uid} ${container}`) ?? 0,
      now: this.connection.now(),
      listed: all.every(({ current, trouble }) => current || trouble?.final),
    };
  }

  /** Ends every watch and forgets what they showed. What is asked for afterwards is listed anew. */
  reset(): void {
    this.#watches.unsubscribe();
    this.#watches = new Subscription();
    this.#watched.clear();
    this.#indexes.clear();
  }

  /** A pod that is older than the deploy had its restarts so far from something else. */
  #noteRestarts(object: KubeObject): KubeObject {
    if (object.kind !== "Pod" || Date.parse(object.metadata.creationTimestamp ?? "") >= this.sinceOf(this.began))
      return object;
    for (const { name, restartCount } of containerStatusesOf(object)) {
      const key = `${object.metadata.uid} ${name}`;
      if (restartCount > 0 && !this.#seen.has(object.metadata.uid)) this.#earlierRestarts.set(key, restartCount);
    }
    this.#seen.add(object.metadata.uid);
    return object;
  }

  #watch<Item extends KubeObject | KubeEvent>(what: string, collection: Collection<Item>): Watched<Item> {
    const known = this.#watched.get(collection.path);
    if (known) return known as Watched<Item>;
    const watched = new Watched<Item>();
    this.#watched.set(collection.path, watched as Watched<KubeObject>);
    const fail = (error: unknown, final: boolean): void => {
      const message = final
        ? `cannot watch ${what}: ${messageOf(error)}`
        : `cannot reach the cluster: ${messageOf(error)}`;
      if (final || !watched.trouble) this.listener.onTrouble(message);
      watched.trouble = { message, final, since: watched.trouble?.since ?? Date.now() };
      watched.current = false;
      this.listener.onChange();
    };
    const watching = listAndWatch(this.connection, collection).subscribe({
      next: (news) => {
        if (news.type === "lost") return fail(news.error, false);
        if (news.type === "list") {
          watched.items.clear();
          for (const item of news.items) watched.items.set(item.metadata.name, item);
          [watched.current, watched.trouble] = [true, undefined];
        } else if (news.type === "DELETED") {
          watched.items.delete(news.item.metadata.name);
        } else {
          watched.items.set(news.item.metadata.name, news.item);
        }
        watched.version++;
        this.listener.onChange();
      },
      error: (error) => fail(error, true),
    });
    this.#watches.add(watching);
    return watched;
  }
}
