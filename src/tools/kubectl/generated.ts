import { concatMap, from, identity, lastValueFrom, type MonoTypeOperatorFunction, timeout } from "rxjs";
import * as z from "zod";
import { discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import type { Identifier } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Call } from "../contract/driver.js";
import { isReticent, LOOKUP_MS } from "./operands.js";

const listedSchema = z.object({
  metadata: z.object({ name: z.string(), generateName: z.string().optional(), creationTimestamp: z.string() }),
});

/**
 * `job=$(kubectl create -f job.yaml -o jsonpath=…)` prints no event, and with `generateName` the manifest has no name
 * either. So the cluster is asked what has been made since. The `name` of each of `generated` is its prefix.
 */
export function withGenerated(
  call: Call,
  generated: readonly Identifier[] = [],
): MonoTypeOperatorFunction<ApplierEvent> {
  const { line, began, connect, waits } = call;
  if (generated.length === 0 || !isReticent(line) || line.dryRun || !connect) return identity;

  const find = async ({
    group,
    kind,
    name: prefix,
    namespace = call.namespace,
  }: Identifier): Promise<ApplierEvent[]> => {
    const connection = await connect();
    const since = Math.floor((began + connection.skew()) / 1000) * 1000;
    const made = discover(connection, group, kind).pipe(
      concatMap((resource) => {
        if (!resource) throw new Error("there is no such kind");
        const read = (it: unknown) => listedSchema.parse(it).metadata;
        return list(connection, { path: resource.pathIn(namespace), metadataOnly: true, read });
      }),
      timeout(LOOKUP_MS),
    );
    const { items } = await lastValueFrom(made);
    return items
      .filter((it) => it.generateName === prefix && Date.parse(it.creationTimestamp) >= since)
      .map(({ name }) => ({
        type: "apply",
        producer: "kubectl",
        identifier: { group, kind, name, namespace },
        operation: "Created",
      }));
  };
  const eventsFor = async (it: Identifier): Promise<ApplierEvent[]> => {
    const found = await find(it).catch(() => []);
    const message = `kubectl did not print the name of the ${it.kind} that it made from ${it.name}, and the cluster does not show it`;
    return found.length > 0 ? found : [{ type: waits ? "malformed" : "warning", message }];
  };
  return concatMap((event) =>
    event.type === "exit" && event.code === 0
      ? from(Promise.all(generated.map(eventsFor))).pipe(concatMap((found) => [...found.flat(), event]))
      : [event],
  );
}
