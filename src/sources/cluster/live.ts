import {
  catchError,
  concatMap,
  defer,
  identity,
  map,
  type Observable,
  of,
  repeat,
  takeWhile,
  throwError,
  timeout,
  timer,
} from "rxjs";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import {
  type ApiResource,
  discover,
  discoverSpelt,
  resourceAt,
  servedGroups,
  servedKinds,
} from "../../io/kubernetes/discovery.js";
import { type Collection, list, listAndWatch, type News, outwaitThrottling } from "../../io/kubernetes/list-watch.js";
import { type KubeEvent, readEvent } from "../../kube/events.js";
import { entryOf, isAlwaysReady } from "../../kube/kinds/index.js";
import { builtInKind, type GroupKind, isClusterScoped } from "../../kube/names.js";
import { containerStatusesOf, type KubeObject, readObject } from "../../kube/objects.js";
import { withPast } from "../../kube/past.js";
import { eventShelf, objectShelf, type Shelf } from "../../kube/shelf.js";
import { type Answer, Answers, known, type Reply } from "./answers.js";
import { type Cluster, type ClusterSettings, secondOf } from "./cluster.js";
import { type Site, sharedConnections } from "./place.js";

const ASK_AGAIN_MS = 2000;
/** A single look has no time limit of its own to end a wait for a busy server. */
const ONE_LIST_MS = 55_000;
/** More than are shown, so that a secret of many lines is seen from its start. */
const LOG_QUERY = { tailLines: "200", limitBytes: String(1 << 20) };

/** Opens the cluster of each site, which must be an `Access`. */
export function liveClusters(
  connect = sharedConnections(),
): (site: Site | Error, settings: ClusterSettings) => Cluster {
  return (site, settings) => new LiveCluster(() => connect(site as Access | Error), settings);
}

/** A cluster behind an API server. It watches each kind once for each namespace, however many objects are asked about. */
class LiveCluster implements Cluster {
  readonly showsWiring = true;
  readonly isDump = false;
  /** Objects and Events, which {@link refresh} makes stale, and all else. */
  readonly #seen: Answers;
  readonly #known: Answers;
  #connection: Connection | undefined;

  constructor(
    private readonly connect: () => Promise<Connection>,
    readonly settings: ClusterSettings,
  ) {
    this.#seen = new Answers(settings.scheduler, settings.onChange);
    this.#known = new Answers(settings.scheduler, settings.onChange);
  }

  timeOf(time: number): number {
    return time + (this.#connection?.skew() ?? 0);
  }

  groups(): Answer<readonly string[]> {
    return this.#known.to("groups", () =>
      this.#with(servedGroups).pipe(map((groups) => ({ value: groups.map(({ name }) => name) }))),
    );
  }

  kindsIn(group: string): Answer<readonly GroupKind[]> {
    return this.#known.to(`kinds in ${group}`, () =>
      this.#with((it) => servedKinds(it, group)).pipe(map((value) => ({ value }))),
    );
  }

  spelt(spelling: string): Answer<ApiResource | null> {
    const builtIn = builtInKind(spelling);
    if (builtIn) return this.resource(builtIn);
    return this.#known.to(`spelt ${spelling}`, () =>
      this.#with((it) => discoverSpelt(it, spelling)).pipe(map((it) => ({ value: it ?? null }))),
    );
  }

  resource({ group, kind }: GroupKind): Answer<ApiResource | null> {
    const { scheduler, once } = this.settings;
    const entry = entryOf({ group, kind });
    const [version, plural] = entry?.group === group ? (entry.served?.split("/") ?? []) : [];
    if (entry && plural) {
      const prefix = group ? `/apis/${group}/${version}` : `/api/${version}`;
      return known(resourceAt(prefix, group, entry.kind, plural, !isClusterScoped(group, kind)));
    }
    return this.#known.to(`${kind.toLowerCase()}.${group}`, () =>
      this.#with((it) => discover(it, group, kind)).pipe(
        outwaitThrottling(scheduler),
        map((it): Reply<ApiResource | null> => ({ value: it ?? null })),
        catchError((error) => (once || !this.#connection ? throwError(() => error) : of({ lost: error }))),
        once ? identity : repeat({ delay: () => timer(ASK_AGAIN_MS, scheduler) }),
        takeWhile((it) => !("value" in it && it.value), true),
      ),
    );
  }

  objects(resource: ApiResource, namespace: string): Answer<Shelf<KubeObject>> {
    const { scheduler, began, everywhere, health } = this.settings;
    const whole = health?.covers(resource);
    // A Secret's data is never asked for.
    const metadataOnly =
      !whole && isAlwaysReady(resource) && !entryOf(resource)?.served && resource.kind !== "Namespace";
    const remember = (object: KubeObject, shelf: Shelf<KubeObject>): KubeObject => {
      const { namespace = "", name } = object.metadata;
      const earlier = shelf.get(namespace, name) ?? shelf.getGone(namespace, name);
      return withPast(object, earlier, this.timeOf(scheduler.now()), secondOf(this, began));
    };
    const path = resource.pathIn(everywhere ? "" : namespace);
    return this.#follow({ path, metadataOnly, read: (it) => readObject(it, resource, whole) }, objectShelf, remember);
  }

  events(namespace: string): Answer<Shelf<KubeEvent>> {
    const path = resourceAt("/api/v1", "", "Event", "events", true).pathIn(this.settings.everywhere ? "" : namespace);
    return this.#follow({ path, read: readEvent }, eventShelf, identity);
  }

  log(pod: KubeObject, container: string): Answer<string> {
    const { name, namespace = "", uid } = pod.metadata;
    const { restartCount = 0, state } = containerStatusesOf(pod).find((it) => it.name === container) ?? {};
    const previous = !!state?.running && restartCount > 0;
    const query = new URLSearchParams({ container, ...LOG_QUERY, previous: `${previous}` });
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}/log?${query}`;
    return this.#known.to(`${uid} ${container} ${restartCount - Number(previous)} ${!state?.running || previous}`, () =>
      this.#with((it) => it.text(path)).pipe(map((value) => ({ value }))),
    );
  }

  refresh(): void {
    this.#seen.forget();
  }

  close(): void {
    this.#seen.forget();
    this.#known.forget();
  }

  #with<Value>(use: (connection: Connection) => Observable<Value>): Observable<Value> {
    return defer(this.connect).pipe(
      concatMap((connection) => {
        this.#connection = connection;
        return use(connection);
      }),
    );
  }

  #follow<Item extends KubeObject | KubeEvent>(
    collection: Collection<Item | undefined>,
    newShelf: () => Shelf<Item>,
    remember: (item: Item, shelf: Shelf<Item>) => Item,
  ): Answer<Shelf<Item>> {
    const { scheduler, once } = this.settings;
    const read = (connection: Connection): Observable<News<Item | undefined>> =>
      once
        ? list(connection, collection).pipe(
            outwaitThrottling(scheduler),
            timeout({
              first: ONE_LIST_MS,
              scheduler,
              with: () => throwError(() => new Error("the API server stays busy")),
            }),
            map(({ items }) => ({ type: "list", items })),
          )
        : listAndWatch(connection, { ...collection, scheduler });
    return this.#seen.to<Shelf<Item>>(collection.path, (shelf = newShelf()) =>
      this.#with(read).pipe(
        concatMap((news): Reply<Shelf<Item>>[] => {
          if (news.type === "lost") return [{ lost: news.error }];
          if (news.type === "list") shelf.replace(news.items.flatMap((it) => (it ? remember(it, shelf) : [])));
          else if (!news.item) return [];
          else shelf[news.type === "DELETED" ? "remove" : "put"](remember(news.item, shelf));
          return [{ value: shelf }];
        }),
      ),
    );
  }
}
