import {
  catchError,
  concatMap,
  defer,
  identity,
  last,
  map,
  type Observable,
  of,
  ReplaySubject,
  repeat,
  scan,
  share,
  startWith,
  takeWhile,
  tap,
  throwError,
  timeout,
  timer,
} from "rxjs";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import {
  type ApiResource,
  discoverSpelt,
  firstOfKind,
  isSpelt,
  pathOf,
  resourceAt,
  type Served,
  servedGroups,
  servedIn,
} from "../../io/kubernetes/discovery.js";
import { type Collection, list, listAndWatch, type News, outwaitThrottling } from "../../io/kubernetes/list-watch.js";
import { type KubeEvent, readEvent } from "../../kube/events.js";
import { entryOf, isAlwaysReady, OWNERS } from "../../kube/kinds/index.js";
import { builtInKind, type GroupKind, isClusterScoped, kindKey } from "../../kube/names.js";
import { containerStatusesOf, type KubeObject, readObject } from "../../kube/objects.js";
import { withPast } from "../../kube/past.js";
import { Store } from "../../kube/surroundings.js";
import { type Answer, Answers, known, type Reply } from "./answers.js";
import { type Cluster, type ClusterSettings, type OpenCluster, secondOf } from "./cluster.js";
import { sharedConnections } from "./place.js";

const ASK_AGAIN_MS = 2000;
/** A single look has no time limit of its own to end a wait for a busy server. */
const ONE_LIST_MS = 55_000;
/** More than are shown, so that a secret of many lines is seen from its start. */
const LOG_QUERY = { tailLines: "200", limitBytes: String(1 << 20) };

/** Opens the cluster of each site, which must be an `Access`. */
export function liveClusters(connect = sharedConnections()): OpenCluster {
  return (site, settings) => new LiveCluster(() => connect(site as Access | Error), settings);
}

/** A cluster behind an API server. It watches each kind once for each namespace, however many objects are asked about. */
class LiveCluster implements Cluster {
  readonly showsWiring = true;
  readonly isDump = false;
  /** The answers with objects and Events, which {@link refresh} asks for anew. */
  readonly #seen: Answers;
  /** All other answers, which stand. */
  readonly #known: Answers;
  /** By API group: the request for its kinds, and the kinds that it has been seen to serve. */
  readonly #discoveries = new Map<string, Observable<Served[]>>();
  readonly #served = new Map<string, Served[]>();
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
    return this.#askOnce("groups", this.#with(servedGroups), (groups) => groups.map(({ name }) => name));
  }

  kindsIn(group: string): Answer<readonly GroupKind[]> {
    return this.#askOnce(`kinds in ${group}`, this.#discovery(group).pipe(last(null, [])), (served) => {
      const kinds = served.flatMap(({ kind, verbs }) => (verbs.includes("list") ? kind : []));
      return [...new Set(kinds)].map((kind) => ({ group, kind }));
    });
  }

  spelt(spelling: string): Answer<ApiResource | null> {
    const builtIn = builtInKind(spelling);
    if (builtIn) return this.resource(builtIn);
    // To search by a spelling takes a request for each API group, so an owner's own group is asked first.
    const owner = OWNERS.find((it) => isSpelt(spelling, it));
    const usual = owner && this.resource(owner);
    if (usual && (usual.state === "asked" || usual.value)) return usual;
    const request = this.#with((it) => discoverSpelt(it, spelling));
    return this.#askOnce(`spelt ${spelling}`, request, (it) => it ?? null);
  }

  resource({ group, kind }: GroupKind): Answer<ApiResource | null> {
    const { scheduler, once } = this.settings;
    const entry = entryOf({ group, kind });
    const [version, plural] = entry?.group === group ? (entry.served?.split("/") ?? []) : [];
    if (entry && plural) {
      const prefix = group ? `/apis/${group}/${version}` : `/api/${version}`;
      return known(resourceAt(prefix, { group, kind: entry.kind, plural, namespaced: !isClusterScoped(group, kind) }));
    }
    return this.#known.to(kindKey({ group, kind }), () =>
      // An earlier answer can show that the kind is served, but not that it is missing, as it may have been added since.
      firstOfKind(this.#discovery(group).pipe(startWith(this.#served.get(group) ?? [])), kind).pipe(
        outwaitThrottling(scheduler),
        map((it): Reply<ApiResource | null> => ({ value: it ?? null })),
        catchError((error) => (once || !this.#connection ? throwError(() => error) : of({ lost: error }))),
        once ? identity : repeat({ delay: () => timer(ASK_AGAIN_MS, scheduler) }),
        takeWhile((it) => !("value" in it && it.value), true),
      ),
    );
  }

  objects(resource: ApiResource, namespace: string): Answer<Store<KubeObject>> {
    const { scheduler, began, everywhere, health } = this.settings;
    const whole = health?.covers(resource);
    // A Secret's data is never asked for.
    const metadataOnly =
      !whole && isAlwaysReady(resource) && !entryOf(resource)?.served && resource.kind !== "Namespace";
    const remember = (object: KubeObject, store: Store<KubeObject>): KubeObject => {
      const { namespace = "", name } = object.metadata;
      const earlier = store.get(namespace, name) ?? store.getGone(namespace, name);
      return withPast(object, earlier, this.timeOf(scheduler.now()), secondOf(this, began));
    };
    const path = resource.pathIn(everywhere ? "" : namespace);
    return this.#follow({ path, metadataOnly, read: (it) => readObject(it, resource, whole) }, remember);
  }

  events(namespace: string): Answer<Store<KubeEvent>> {
    const path = pathOf("/api/v1", "events", this.settings.everywhere ? "" : namespace);
    return this.#follow({ path, read: readEvent }, identity);
  }

  log(pod: KubeObject, container: string): Answer<string> {
    const { name, namespace = "", uid } = pod.metadata;
    const { restartCount = 0, state } = containerStatusesOf(pod).find((it) => it.name === container) ?? {};
    const previous = !!state?.running && restartCount > 0;
    const query = new URLSearchParams({ container, ...LOG_QUERY, previous: `${previous}` });
    const path = `${pathOf("/api/v1", "pods", namespace)}/${encodeURIComponent(name)}/log?${query}`;
    const run = `${restartCount - Number(previous)} ${!state?.running || previous ? "ended" : "running"}`;
    const request = this.#with((it) => it.text(path));
    return this.#askOnce(`${uid} ${container} ${run}`, request, identity);
  }

  refresh(): void {
    this.#served.clear();
    this.#seen.forget();
  }

  close(): void {
    this.#seen.forget();
    this.#known.forget();
  }

  #askOnce<Body, Value>(question: string, request: Observable<Body>, read: (body: Body) => Value): Answer<Value> {
    return this.#known.to(question, () => request.pipe(map((body) => ({ value: read(body) }))));
  }

  /** What a group serves, which grows as its versions answer. All who ask while the request is under way share it. */
  #discovery(group: string): Observable<Served[]> {
    const discovery =
      this.#discoveries.get(group) ??
      this.#with((it) => servedIn(it, group)).pipe(
        scan((earlier, version): Served[] => [...earlier, ...version], [] as Served[]),
        tap((served) => this.#served.set(group, served)),
        share({ connector: () => new ReplaySubject(1) }),
      );
    this.#discoveries.set(group, discovery);
    return discovery;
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
    remember: (item: Item, store: Store<Item>) => Item,
  ): Answer<Store<Item>> {
    const { scheduler, once } = this.settings;
    const tooBusy = () => throwError(() => new Error("the API server stays busy"));
    const limit = { first: ONE_LIST_MS, scheduler, with: tooBusy };
    const read = (connection: Connection): Observable<News<Item | undefined>> =>
      once
        ? list(connection, collection).pipe(outwaitThrottling(scheduler), timeout(limit))
        : listAndWatch(connection, { ...collection, scheduler });
    return this.#seen.to<Store<Item>>(collection.path, (store = new Store()) =>
      this.#with(read).pipe(
        concatMap((news): Reply<Store<Item>>[] => {
          if (news.type === "lost") return [{ lost: news.error }];
          if (news.type === "list") store.replace(news.items.flatMap((it) => (it ? remember(it, store) : [])));
          else if (!news.item) return [];
          else store[news.type === "DELETED" ? "remove" : "put"](remember(news.item, store));
          return [{ value: store }];
        }),
      ),
    );
  }
}
