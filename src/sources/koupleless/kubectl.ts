import {
  catchError,
  concat,
  concatMap,
  defer,
  EMPTY,
  filter,
  finalize,
  ignoreElements,
  map,
  merge,
  type Observable,
  of,
  repeat,
  Subject,
  takeUntil,
  tap,
  toArray,
} from "rxjs";
import * as z from "zod";
import { InputError, type Limits } from "../../core/limits.js";
import { messageOf, type WarningOptions } from "../../core/warning.js";
import { startChild } from "../../io/child.js";
import { toEntries } from "../../io/log/entries.js";
import { toLines } from "../../io/log/lines.js";
import type { Entry } from "../../io/log/prefix.js";
import { cleanMessage } from "../../kube/redact.js";

/** How to reach a cluster. What is left out comes from the kubeconfig. */
export interface ClusterOptions extends WarningOptions, Limits {
  namespace?: string;
  context?: string;
  /** The path of a kubeconfig. */
  kubeconfig?: string;
}

const RETRY_MS = 1000;
const API = "koupleless.io/v1alpha1";

const named = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });
const listSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }), items: z.array(named) });
const eventSchema = z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: named });
type WatchEvent = z.infer<typeof eventSchema>;

/** One kind of object to list and watch. */
interface Collection {
  kind: string;
  selector: string;
  /** What exists, as far as we know, so that a new list can tell what was deleted unseen. */
  known: Map<string, WatchEvent["object"]>;
}

/**
 * Watch events for a ModuleDeployment, its ModuleReplicaSets and its Modules, for good. Whenever a watch ends, all are
 * listed and watched again. Errors only if the very first list of ModuleDeployments fails.
 */
export function watchCluster(name: string, options: ClusterOptions): Observable<WatchEvent> {
  const { context, kubeconfig, onWarning } = options;
  const flags = [context && `--context=${context}`, kubeconfig && `--kubeconfig=${kubeconfig}`].filter(
    (flag): flag is string => !!flag,
  );
  const kubectl = (...args: string[]): Observable<Entry> => outputOf(["kubectl", ...flags, ...args], options);

  const follow = (namespace: string): Observable<WatchEvent> => {
    const owned = `labelSelector=${encodeURIComponent(`koupleless.io/module-deployment=${name}`)}`;
    // The ModuleDeployment comes last, so that its first report can already go by the others' counts.
    let collections: Collection[] = [
      { kind: "ModuleReplicaSet", selector: owned, known: new Map() },
      { kind: "Module", selector: owned, known: new Map() },
      {
        kind: "ModuleDeployment",
        selector: `fieldSelector=${encodeURIComponent(`metadata.name=${name}`)}`,
        known: new Map(),
      },
    ];
    let begun = false;
    let lastWarning = "";
    const urlOf = ({ kind, selector }: Collection): string =>
      `/apis/${API}/namespaces/${encodeURIComponent(namespace)}/${kind.toLowerCase()}s?${selector}`;

    const list = (collection: Collection): Observable<{ collection: Collection } & z.infer<typeof listSchema>> =>
      kubectl("get", "--raw", urlOf(collection)).pipe(
        toArray(),
        map(([entry]) => ({ collection, ...listSchema.parse(entry?.json) })),
        catchError((error) => {
          if (begun || collection.kind === "ModuleDeployment" || !/\((?:Forbidden|NotFound)\)/.test(messageOf(error)))
            throw error;
          onWarning?.({ message: `going on without ${collection.kind}s: ${messageOf(error)}` });
          collections = collections.filter((it) => it !== collection);
          return EMPTY;
        }),
      );

    const watch = (collection: Collection, version: string): Observable<WatchEvent> =>
      kubectl("get", "--raw", `${urlOf(collection)}&watch=1&resourceVersion=${encodeURIComponent(version)}`).pipe(
        // An ERROR event, such as for a version that is too old, is the last of its watch.
        concatMap(({ json }) => [eventSchema.safeParse(json).data].filter((event) => event !== undefined)),
        tap((event) => remember(collection, event)),
      );

    const round = defer(() => concat(...collections.map(list))).pipe(
      toArray(),
      concatMap((lists) => {
        begun = true;
        lastWarning = "";
        const dropped = new Subject<void>();
        const watches = lists.map(({ collection, metadata }) =>
          watch(collection, metadata.resourceVersion).pipe(tap({ complete: () => dropped.next() })),
        );
        return concat(
          lists.flatMap(({ collection, items }) => catchUp(collection, items)),
          merge(...watches).pipe(takeUntil(dropped)),
        );
      }),
      catchError((error) => {
        if (!begun) throw new InputError(`cannot watch the ModuleDeployment ${name}: ${messageOf(error)}`);
        if (messageOf(error) !== lastWarning)
          onWarning?.({ message: `the watch was lost, and will be started again: ${messageOf(error)}` });
        lastWarning = messageOf(error);
        return EMPTY;
      }),
    );
    return round.pipe(repeat({ delay: RETRY_MS }));
  };

  const configured = kubectl("config", "view", "--minify", "--output=jsonpath={..namespace}").pipe(
    toArray(),
    map(([entry]) => entry?.text || "default"),
    catchError((error) => {
      throw new InputError(`cannot find the kubeconfig's namespace: ${messageOf(error)}`);
    }),
  );
  return (options.namespace ? of(options.namespace) : configured).pipe(concatMap(follow));
}

function remember({ known }: Collection, { type, object }: WatchEvent): void {
  if (type === "DELETED") known.delete(object.metadata.name);
  else known.set(object.metadata.name, object);
}

/** The events that take what is known to what a list shows. */
function catchUp(collection: Collection, items: WatchEvent["object"][]): WatchEvent[] {
  const uids = new Set(items.map(({ metadata }) => metadata.uid));
  const events: WatchEvent[] = [
    ...[...collection.known.values()]
      .filter(({ metadata }) => !uids.has(metadata.uid))
      .map((object) => ({ type: "DELETED" as const, object })),
    ...items.map((item) => ({
      type: "MODIFIED" as const,
      object: { apiVersion: API, kind: collection.kind, ...item },
    })),
  ];
  for (const event of events) remember(collection, event);
  return events;
}

/** A command's standard output. If it fails, an error with the last thing that it said. */
function outputOf(command: string[], limits: Limits): Observable<Entry> {
  return defer(() => {
    const { stdout, stderr, exit, stop } = startChild(command, {}, "ignore");
    let complaint = "kubectl failed";
    const complaints = stderr.pipe(
      toLines(limits),
      filter((line) => line.trim() !== ""),
      tap((line) => {
        complaint = cleanMessage(line);
      }),
      ignoreElements(),
    );
    const ending = defer(async () => {
      if ((await exit).code !== 0) throw new InputError(complaint);
    });
    return concat(merge(stdout.pipe(toEntries(limits)), complaints), ending.pipe(ignoreElements())).pipe(
      finalize(() => stop("SIGKILL")),
    );
  });
}
