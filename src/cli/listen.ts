import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createAdaptorServer } from "@hono/node-server";
import { InputError } from "../core/limits.js";
import { describeSystemError } from "../io/system.js";
import type { RunArchive } from "../report/run-summary.js";
import { isLoopback } from "../transport/server/access.js";
import { type ReportServer, serverFor } from "../transport/server/server.js";
import type { TransportFlags } from "./options.js";

export interface Listener extends Pick<ReportServer, "add"> {
  url: string;
  /** Stops once subscribers, and a page that is still loading, have the final report, or have had their time. */
  close(): Promise<void>;
}

type ServerFlags = TransportFlags & { maxRuns?: number };

const DRAIN_MS = 5000;

export async function listen(port: number, flags: ServerFlags, archive?: RunArchive): Promise<Listener> {
  const { host, token, allowHost: allowedHosts, allowOrigin: allowedOrigins, maxSubscribers, maxRuns } = flags;
  if (!isLoopback(host) && !token)
    throw new InputError(`serving on ${host} needs a token: set KUBE_PROGRESS_TOKEN, or give --token`);
  const options = { token, allowedHosts, allowedOrigins, maxSubscribers, maxRuns };
  const { fetch, add } = serverFor(options, archive ? { archive } : { single: true });
  const server = createAdaptorServer({ fetch }) as Server;
  const loading = archive ? undefined : trackLoadingPages(server);
  await once(server.listen({ port, host, backlog: 4096 }), "listening").catch((error) => {
    throw new InputError(`cannot serve on ${host} port ${port}: ${describeSystemError(error)}`);
  });

  return {
    add,
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`,
    async close() {
      while (loading?.()) await sleep(20);
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await once(server.close(), "close");
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}

/** Returns a check of whether a page is about to ask for its run's events: it was just fetched, or it polls for them. */
function trackLoadingPages(server: Server): () => boolean {
  let deadlines: number[] = [];
  server.on("request", ({ url = "" }, response) => {
    const [path = ""] = url.split("?");
    deadlines = deadlines.filter((it) => it > performance.now());
    if (path === "/") deadlines.push(performance.now() + DRAIN_MS);
    if (!path.endsWith("/events")) return;
    deadlines.shift();
    response.on("close", () => response.writableEnded || deadlines.push(performance.now() + DRAIN_MS));
  });
  return () => (deadlines.at(-1) ?? 0) > performance.now();
}
