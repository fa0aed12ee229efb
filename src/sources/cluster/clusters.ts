import { catchError, map, of } from "rxjs";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type ApiResource, discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import type { Finding } from "../../kube/causes/finding.js";
import { labelOf, namespaceOf } from "../../kube/identity.js";
import { changedAt, containerStatusesOf, type KubeObject, readObject } from "../../kube/objects.js";
import { maskSecrets } from "../../kube/redact/credentials.js";
import { cleanMessage } from "../../kube/redact/index.js";
import type { Operation } from "../../report/schema.js";
import { type Answer, Answers } from "./answers.js";
import type { Place } from "./place.js";
import { ClusterView, type ViewListener } from "./view.js";

/** What the cluster has for an operation's object. */
export type Sighting =
  | { state: "pending" }
  /** `sinceMs`: for how long. Infinite if that is for good. */
  | { state: "unknown"; why: string; sinceMs: number }
  | { state: "absent" }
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
    private readonly connect: (access: Access | Error) => Promise<Connection>,
    private readonly listener: ViewListener,
  ) {
    this.#answers = new Answers(listener.onChange);
  }

  find(operation: Operation, place: Place, absence: boolean): Sighting {
    const { Group, Kind, name } = operation;
    const { access } = place;
    const cluster = access instanceof Error ? access.message : access.key;
    const connected = this.#answers.to(cluster, async () => {
      const view = new ClusterView(await this.connect(access), this.#began, this.listener);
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
      return Group ? { state: "absent" } : { state: "unknown", why, sinceMs: Number.POSITIVE_INFINITY };
    }
    if (!resource) {
      if (!this.#missing.has(kind)) this.#missing.set(kind, Date.now());
      return this.#without(
        discovered,
        `cannot reach the cluster: ${discovered.error}`,
        Date.now() - (this.#missing.get(kind) ?? 0),
      );
    }

    const unplaced = (why: string): Sighting => {
      this.listener.onTrouble(why);
      return { state: "unknown", why: "its place is not known", sinceMs: Number.POSITIVE_INFINITY };
    };
    const usual = (access as Access).namespace;
    // A version comes from a manifest, which would have given its namespace too.
    const known = resource.namespaced
      ? namespaceOf(operation) || (place.namespaceKnown || operation.Version ? usual : undefined)
      : "";
    const found = known === undefined ? this.#search(operation, view, resource, kind) : undefined;
    if (known === undefined && !found) return { state: "pending" };
    const namespace = known ?? chooseNamespace(operation, found ?? [], view.sinceOf(place.began), usual);
    const label = labelOf(operation);
    if (namespace === undefined) {
      if (absence && found?.length === 0) return { state: "absent" };
      return unplaced(
        `the output does not say which namespace ${label} is in, and the cluster does not show it: give --namespace`,
      );
    }
    const { current, trouble, items } = view.objects(resource, namespace);
    if (trouble)
      return {
        state: "unknown",
        why: trouble.message,
        sinceMs: trouble.final ? Number.POSITIVE_INFINITY : Date.now() - trouble.since,
      };
    const object = items.get(name);
    if (!current) return { state: "pending" };
    const written = operation.type === "Create" || operation.type === "Update";
    const guessed = known === undefined || !place.clusterKnown;
    const where = `${(access as Access).context ? `context ${(access as Access).context}` : "the cluster"}${namespace && `, namespace ${namespace}`}`;
    if (guessed && !absence && this.#round > 0) {
      if (written && !(object && changedAt(object) >= view.sinceOf(place.began)))
        return unplaced(
          `${label} was written, but not in ${where}, where it was looked for: give ${known === undefined ? "--namespace or " : ""}--context`,
        );
      if (!operation.Version)
        this.listener.onTrouble(`the output does not say where its objects went, so they were looked for in ${where}`);
    }
    return object ? { state: "present", object, view } : { state: "absent" };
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

  /** The objects of this kind and name in all namespaces, once they are known. Without the right, there are none. */
  #search(operation: Operation, view: ClusterView, resource: ApiResource, kind: string): KubeObject[] | undefined {
    const read = (object: unknown): KubeObject => readObject(object, resource);
    const everywhere = () =>
      list(view.connection, { path: resource.pathIn(undefined), metadataOnly: true, read }).pipe(
        map(({ items }) => items),
        catchError(() => of([])),
      );
    // While the command runs, a list is soon out of date.
    const moment =
      this.#round ||
      (this.#firstAsked.get(operation.id) ??
        this.#firstAsked.set(operation.id, Math.ceil(Date.now() / ASK_AGAIN_MS)).get(operation.id));
    return this.#answers
      .to(`${kind} ${moment}`, everywhere)
      .value?.filter(({ metadata }) => metadata.name === operation.name);
  }
}

function chooseNamespace(
  { type }: Operation,
  namesakes: readonly KubeObject[],
  since: number,
  usual: string,
): string | undefined {
  // It may only be that other namespaces cannot be listed. What was written must then show that where it is looked for.
  if (namesakes.length === 0) return type === "Create" || type === "Update" ? usual : undefined;
  const likely = namesakes.length === 1 ? namesakes : namesakes.filter((it) => changedAt(it) >= since);
  return likely.length === 1 ? likely[0]?.metadata.namespace : undefined;
}
