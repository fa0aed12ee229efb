/** Reads what `kubectl get -o yaml` or `-o json` printed. */

import type { Observable } from "rxjs";
import * as z from "zod";
import { InputError } from "../../core/limits.js";
import { yamlParser } from "../../core/yaml.js";
import { loose, parseApiVersion } from "../../kube/api.js";
import { type KubeEvent, readEvent } from "../../kube/events.js";
import type { HealthRules } from "../../kube/kinds/kind.js";
import { type KubeObject, millisOf, readObject } from "../../kube/objects.js";
import { toParts } from "./dump-parts.js";

export interface Dump {
  objects: KubeObject[];
  events: KubeEvent[];
  /** What its CustomResourceDefinitions call their kinds. */
  definitions: z.infer<typeof definitionSchema>[];
  /** When it was saved, as far as it shows: its newest timestamp. */
  time: number;
}

/** The fields that say when something happened. Others, such as a deadline or an expiry, lie ahead. */
const PAST_TIME =
  /\b(?:creationTimestamp|last[A-Z]\w{0,32}|(?:event|renew)Time|(?:started|finished)At|time)"?: {0,2}["']?(\d{4}-[\d-]{5}T[\d:.]{8,18}Z)/g;

const headSchema = z.object({
  apiVersion: loose(z.string()),
  kind: loose(z.string()),
  items: loose(z.array(z.unknown())),
  metadata: loose(z.object({ name: loose(z.string()), uid: loose(z.string()), creationTimestamp: loose(z.string()) })),
  status: loose(z.record(z.string(), z.unknown())),
});

const definitionSchema = z.object({
  group: z.string(),
  names: z.object({ kind: z.string(), plural: z.string(), shortNames: loose(z.array(z.string())) }),
});

/** Rejects with an {@link InputError} for anything but a dump. It never quotes the text, which may hold a Secret. */
export async function readDump(content: Observable<string>, name: string, health?: HealthRules): Promise<Dump> {
  const [objects, events, definitions]: [KubeObject[], KubeEvent[], Dump["definitions"]] = [[], [], []];
  let [lists, live, time] = [0, false, 0];
  /** The items of a list such as `PodList` do not say their own kind, so those that come ahead of it wait here. */
  const waiting: unknown[] = [];

  const take = (document: unknown, list?: { apiVersion?: string; kind?: string }): void => {
    const head = headSchema.safeParse(document).data;
    const { apiVersion = list?.apiVersion, kind = list?.kind?.replace(/List$/, ""), metadata, items } = head ?? {};
    // kubectl prints a list's `kind` after its items.
    if (items && apiVersion && !head?.kind) throw new InputError(`${name} is cut short: its list has no end`);
    if (items && kind) lists++;
    if (items) for (const item of waiting.splice(0).concat(items)) take(item, head);
    else if (!list && !kind && metadata?.name) waiting.push(document);
    if (items || !apiVersion || !kind || !metadata?.name) return;
    live ||= !!(metadata.uid || metadata.creationTimestamp || Object.keys(head?.status ?? {}).length > 0);
    const { group } = parseApiVersion(apiVersion);
    const definition = kind === "CustomResourceDefinition" && definitionSchema.safeParse(Object(document).spec).data;
    if (definition) definitions.push(definition);
    const isEvent = kind === "Event" && /^(?:events\.k8s\.io)?$/.test(group);
    if (isEvent) events.push(...[readEvent(group ? asCoreEvent(Object(document)) : document)].filter((it) => !!it));
    else objects.push(readObject(document, { group, kind }, health?.covers({ group, kind })));
  };
  const parse = yamlParser(name);
  await content.pipe(toParts()).forEach(({ text, linesBefore }) => {
    for (const document of parse(text, linesBefore).flat()) take(document);
    for (const [, stamp] of text.matchAll(PAST_TIME)) time = Math.max(time, millisOf(stamp));
  });

  if (objects.length > 0 && !live)
    throw new InputError(`${name} holds manifests, and not a cluster's objects: check those with -f`);
  if (!live && lists === 0)
    throw new InputError(`${name} holds no Kubernetes objects: save a dump with kubectl get all,pvc,events -o yaml`);
  return { objects, events, definitions, time };
}

/** `events.k8s.io` has other names for the same fields. */
function asCoreEvent(event: Record<string, unknown>): unknown {
  const { regarding, note, reportingController, deprecatedCount, deprecatedFirstTimestamp, deprecatedLastTimestamp } =
    event;
  return {
    ...event,
    ...{ involvedObject: regarding, message: note, reportingComponent: reportingController },
    ...{ count: deprecatedCount, firstTimestamp: deprecatedFirstTimestamp, lastTimestamp: deprecatedLastTimestamp },
  };
}
