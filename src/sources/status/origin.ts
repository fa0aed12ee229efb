/** Where `status` looks: at a cluster, or at a dump of one. */

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { InputError } from "../../core/limits.js";
import { readAccess } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { describeSystemError } from "../../io/system.js";
import type { Scope } from "../../kube/identity.js";
import { readObject } from "../../kube/objects.js";
import type { Cluster, ClusterSettings } from "../cluster/cluster.js";
import { liveClusters } from "../cluster/live.js";
import { type Site, sharedConnections } from "../cluster/place.js";
import { MAX_DUMP_BYTES, readDump } from "./dump.js";
import type { StatusOptions } from "./options.js";
import { SavedCluster } from "./saved-cluster.js";

export interface Origin {
  site: Site;
  /** The namespace to look in. `""` for all. */
  namespace: string;
  /** In words that follow "in". */
  where: string;
  scope?: Scope;
  /** Undefined for a dump. */
  connection?: Connection;
  open(site: Site | Error, settings: ClusterSettings): Cluster;
}

export async function originOf(options: StatusOptions): Promise<Origin> {
  const { from, kubeconfig, context, allNamespaces } = options;
  if (from !== undefined) {
    const { name, content } = await readInput(from);
    const dump = readDump(content, name, (it, kind) => readObject(it, kind, options.health?.covers(kind)));
    const namespace = (!allNamespaces && options.namespace) || "";
    return {
      site: { key: "dump", context: undefined, namespace: namespace || "default" },
      namespace,
      where: namespace ? `namespace ${namespace} of ${name}` : name,
      open: (_, settings) => new SavedCluster(dump, settings),
    };
  }
  const access = readAccess({ kubeconfig, context, namespace: options.namespace }, options);
  const connect = sharedConnections();
  const connection = await connect(access);
  return {
    site: access,
    namespace: allNamespaces ? "" : access.namespace,
    where: `${allNamespaces ? "any namespace" : `namespace ${access.namespace}`} of ${access.context ? `context ${access.context}` : access.server}`,
    scope: {
      ...(kubeconfig && typeof kubeconfig === "string" && { kubeconfig }),
      ...(access.context && { context: access.context }),
      server: access.server,
    },
    connection,
    open: liveClusters(connect),
  };
}

/** A file, or for `-` standard input. */
export async function readInput(path: string): Promise<{ name: string; content: Uint8Array }> {
  const name = path === "-" ? "standard input" : path;
  async function* bounded(): AsyncIterable<Uint8Array> {
    let size = 0;
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > MAX_DUMP_BYTES)
        throw new Error(`it is over ${MAX_DUMP_BYTES >> 20} MiB; save one namespace at a time`);
      yield chunk;
    }
  }
  try {
    return { name, content: await buffer(bounded()) };
  } catch (error) {
    throw new InputError(`cannot read ${name}: ${describeSystemError(error)}`);
  }
}
