/** Where `status` looks: at a cluster, or at a dump of one. */

import { createReadStream } from "node:fs";
import { catchError, defer, type Observable, tap, throwError } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { decodeText } from "../../io/log/bytes.js";
import { describeSystemError } from "../../io/system.js";
import type { Scope } from "../../kube/identity.js";
import type { OpenCluster } from "../cluster/cluster.js";
import { liveClusters } from "../cluster/live.js";
import { reachedBy, type Site, sharedConnections } from "../cluster/place.js";
import { readDump } from "./dump.js";
import type { StatusOptions } from "./options.js";
import { savedCluster } from "./saved-cluster.js";

/** A dump's objects are held in memory. Its text is what counts, since a small gzip file can hold any amount. */
const MAX_LENGTH = 128 << 20;

export interface Origin {
  site: Site;
  /** The namespace to look in. `""` for all. */
  namespace: string;
  /** In words that follow "in". */
  where: string;
  scope?: Scope;
  /** Undefined for a dump. */
  connection?: Connection;
  open: OpenCluster;
}

export async function originOf(options: StatusOptions): Promise<Origin> {
  const { from, allNamespaces } = options;
  if (from !== undefined) {
    const { name, content } = readInput(from);
    const dump = await readDump(content, name, options.health);
    const namespace = (!allNamespaces && options.namespace) || "";
    return {
      site: { key: "dump", context: undefined, namespace: namespace || "default" },
      namespace,
      where: namespace ? `namespace ${namespace} of ${name}` : name,
      open: (_, settings) => savedCluster(dump, settings),
    };
  }
  const { access, scope } = reachedBy(options);
  const connect = sharedConnections();
  return {
    site: access,
    namespace: allNamespaces ? "" : access.namespace,
    where: `${allNamespaces ? "any namespace" : `namespace ${access.namespace}`} of ${access.context ? `context ${access.context}` : access.server}`,
    scope: { ...scope, server: access.server },
    connection: await connect(access),
    open: liveClusters(connect),
  };
}

/** The text of a file, or for `-` of standard input, as it comes. */
export function readInput(path: string): { name: string; content: Observable<string> } {
  const name = path === "-" ? "standard input" : path;
  let length = 0;
  const content = defer(() => fromChannel<Uint8Array>(path === "-" ? process.stdin : createReadStream(path))).pipe(
    decodeText(),
    tap((text) => {
      length += text.length;
      if (length > MAX_LENGTH) throw new Error(`it is over ${MAX_LENGTH >> 20} MiB; save one namespace at a time`);
    }),
    catchError((error) => throwError(() => new InputError(`cannot read ${name}: ${describeSystemError(error)}`))),
  );
  return { name, content };
}
