import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { InputError } from "../core/limits.js";
import { describeSystemError } from "../io/system.js";
import type { RunArchive } from "../report/run.js";
import { isLoopback } from "../transport/server/access.js";
import { type ReportServer, serverFor } from "../transport/server/server.js";
import type { ServerFlags } from "./options.js";

export interface Listener extends Pick<ReportServer, "add"> {
  url: string;
  /** Stops once subscribers have what they were being sent, or have had their time. */
  close(): Promise<void>;
}

const DRAIN_MS = 5000;

export async function listen(port: number, flags: ServerFlags, archive?: RunArchive): Promise<Listener> {
  const { host, token, allowHost, allowOrigin, maxSubscribers, maxRuns } = flags;
  if (!isLoopback(host) && !token)
    throw new InputError(`serving on ${host} needs a token: set KUBE_PROGRESS_TOKEN, or give --token`);
  const { fetch, add } = serverFor(
    {
      token,
      allowedHosts: allowHost,
      allowedOrigins: allowOrigin,
      maxSubscribers,
      maxRuns,
    },
    archive,
  );
  const server = createAdaptorServer({ fetch }) as Server;
  await once(server.listen({ port, host, backlog: 4096 }), "listening").catch((error) => {
    throw new InputError(`cannot serve on ${host} port ${port}: ${describeSystemError(error)}`);
  });

  return {
    add,
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`,
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await once(server.close(), "close");
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
