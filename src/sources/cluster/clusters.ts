import { catchError, map, of } from "rxjs";
import type { ChildOptions } from "../../io/child.js";
import { connect } from "../../io/kubernetes/connection.js";
import type { ClusterOptions } from "../../io/kubernetes/credentials.js";
import { type ApiResource, discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import type { Finding } from "../../kube/causes/finding.js";
import { labelOf, namespaceOf } from "../../kube/identity.js";
import { changedAt, containerStatusesOf, type KubeObject, readObject } from "../../kube/objects.js";
import { maskSecrets } from "../../kube/redact/credentials.js";
import { cleanMessage } from "../../kube/redact/index.js";
import type { Operation } from "../../report/schema.js";
import { type Answer, Answers } from "./answers.js";
import { ClusterView, type ViewListener } from "./view.js";

/** What the cluster has for an operation's object. */
export type Sighting =
  | { state: "pending" }
  /** `sinceMs`: for how long. Infinite if that is for good. */
  | { state: "unknown"; why: string; sinceMs: number }
  /** `guessed`: nothing said which namespace to look in. */
  | { state: "absent"; guessed: boolean }
  | { state: "present"; object: KubeObject; view: ClusterView };

const ASK_AGAIN_MS = 2000;
const LOG_LINES = 20;
const LOG_LINE_BYTES = 1000;

/** Finds the objects that operations name, in the cluster that each one's command acted on. It connects on first use. */
export class Clusters {
  readonly #answers: Answers;
  readonly #views = new Set<ClusterView>();
  readonly #began = Date.now();
  /** When each kind that cannot be discovered was first asked for. */
  readonly #missing = new Map<string, number>();
  readonly #firstAsked = new Map<string, number>();
  #round = 0;

  constructor(
    private readonly options: ClusterOptions & ChildOptions & { unreachable?: string },
    private readonly listener: ViewListener,
  ) {
    this.#answers = new Answers(listener.onChange);
  }

  find(operation: Operation): Sighting {
    const { Group, Kind, name, scope } = operation;
    const { kubeconfig = this.options.kubeconfig, context = this.options.context } = scope ?? {};
    const cluster = JSON.stringify([kubeconfig, context]);
    const connected = this.#answers.to(cluster, async () => {
      if (this.options.unreachable) throw new Error(this.options.unreachable);
      const view = new ClusterView(await connect({ ...this.options, kubeconfig, context }), this.#began, this.listener);
      this.#views.add(view);
      return view;
    });
    const view = connected.value;
    if (!view) return this.#without(connected, `cannot ask the cluster: ${connected.error}`, Number.POSITIVE_INFINITY);

    const kind = `${cluster} ${Group} ${Kind.toLowerCase()}`;
    const discovered = this.#answers.to(kind, () => discover(view.connection, Group, Kind), ASK_AGAIN_MS);
    const resource = discovered.value;
    if (!resource && !discovered.pending && !discovered.error) {
      const why = "the output does not give its kind's API group";
      return Group ? { state: "absent", guessed: false } : { state: "unknown", why, sinceMs: Number.POSITIVE_INFINITY };
    }
    if (!resource) {
      if (!this.#missing.has(kind)) this.#missing.set(kind, Date.now());
      return this.#without(
        discovered,
        `cannot reach the cluster: ${discovered.error}`,
        Date.now() - (this.#missing.get(kind) ?? 0),
      );
    }

    const place = resource.namespaced
      ? this.#placeOf(operation, view, resource, kind)
      : { namespace: "", guessed: false };
    if (!place) return { state: "pending" };
    const { current, trouble, items } = view.objects(resource, place.namespace);
    if (trouble)
      return {
        state: "unknown",
        why: trouble.message,
        sinceMs: trouble.final ? Number.POSITIVE_INFINITY : Date.now() - trouble.since,
      };
    const object = items.get(name);
    return !current
      ? { state: "pending" }
      : object
        ? { state: "present", object, view }
        : { state: "absent", guessed: place.guessed };
  }

  /** The last lines of the container that a finding is about. */
  logsOf({ source: pod, container = "" }: Finding, view: ClusterView): Answer<string[]> {
    const { name, namespace = "", uid } = pod.metadata;
    const { restartCount = 0, state } = containerStatusesOf(pod).find((it) => it.name === container) ?? {};
    const previous = !!state?.running && restartCount > 0;
    const query = new URLSearchParams({
      container,
      tailLines: `${LOG_LINES}`,
      limitBytes: "65536",
      previous: `${previous}`,
    });
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}/log?${query}`;
    const lines = (log: string): string[] =>
      log
        .split("\n")
        .filter((line) => line.trim())
        .slice(-LOG_LINES)
        .map((line) => maskSecrets(cleanMessage(line, LOG_LINE_BYTES)));
    const answer = this.#answers.to(
      `${uid} ${container} ${restartCount - Number(previous)} ${!state?.running || previous}`,
      () => view.connection.text(path).pipe(map(lines)),
    );
    if (answer.error) this.listener.onTrouble(`cannot read a container's log: ${answer.error.replace(name, "…")}`);
    return answer;
  }

  /** Lists everything anew, so that nothing that is seen from now on can be older than this moment. */
  refresh(): void {
    this.#round++;
    for (const view of this.#views) view.reset();
  }

  close(): void {
    this.#answers.close();
    this.refresh();
  }

  #without({ pending }: Answer<unknown>, why: string, sinceMs: number): Sighting {
    if (pending) return { state: "pending" };
    this.listener.onTrouble(why);
    return { state: "unknown", why, sinceMs };
  }

  /** kubectl's lines have no namespaces, and a manifest may name any. So the object is looked for, if rights allow. */
  #placeOf(operation: Operation, view: ClusterView, resource: ApiResource, kind: string) {
    const { connection } = view;
    // A version comes from a manifest, which would have given its namespace too.
    const known = namespaceOf(operation) || (operation.Version || this.options.namespace ? connection.namespace : "");
    if (known) return { namespace: known, guessed: false };

    const read = (object: unknown): KubeObject => readObject(object, resource);
    const everywhere = () =>
      list(connection, { path: resource.pathIn(undefined), metadataOnly: true, read }).pipe(
        map(({ items }) => items),
        catchError(() => of([])),
      );
    // While the command runs, a list is soon out of date.
    const moment =
      this.#round ||
      (this.#firstAsked.get(operation.id) ??
        this.#firstAsked.set(operation.id, Math.ceil(Date.now() / ASK_AGAIN_MS)).get(operation.id));
    const all = this.#answers.to(`${kind} ${moment}`, everywhere).value;
    if (!all) return undefined;
    const namesakes = all.filter(({ metadata }) => metadata.name === operation.name);
    const changed = namesakes.filter((it) => changedAt(it) >= view.since);
    const likely = (changed.length > 0 ? changed : namesakes).map(({ metadata }) => metadata.namespace ?? "");
    if (likely.length === 1) return { namespace: likely[0] as string, guessed: false };
    const namespace = (changed.length > 1 && likely[operation.iteration]) || connection.namespace;
    if (likely.length > 1)
      this.listener.onTrouble(
        `several namespaces have a ${labelOf(operation)}, and the log does not say which is meant; that in ${namespace} is watched`,
      );
    return { namespace, guessed: true };
  }
}
