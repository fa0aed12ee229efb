import { once } from "node:events";
import { connect, createServer } from "node:net";
import { serve } from "@hono/node-server";
import { onTestFinished, vi } from "vitest";
import { SOON } from "./cli.js";

/** Serves a handler on loopback for this test. */
export async function listen(fetch) {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0 });
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}` };
}

/** Forwards a loopback port to another, until it is cut. */
export async function proxy(target) {
  const sockets = new Set();
  let open = true;
  const server = createServer((near) => {
    if (!open) return near.destroy();
    const far = connect(target, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const cut = () => {
    open = false;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  const { port } = server.address();
  const mend = () => {
    open = true;
  };
  return { port, url: `http://127.0.0.1:${port}`, cut, mend };
}

/** The address that a command says it is serving at. */
export const servedAt = (running) => vi.waitFor(() => /http:\/\/[\d.:]+/.exec(running.err)[0], SOON);

export const getJson = async (url, init) => (await fetch(url, init)).json();
