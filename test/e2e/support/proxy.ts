import { once } from "node:events";
import { createServer, request } from "node:https";
import { pipeline } from "node:stream";

const PREFIX = "/k8s/clusters/c-1";

/**
 * A loopback proxy that serves the API server under a path, as Rancher does, and notes what passes. With `user`, it
 * makes each request as that user. Set `intercept` to answer a request in the server's place, by returning true.
 */
export async function startProxy(cluster, atEnd, user) {
  const tls = cluster.tls();
  const proxy = { requests: [], answers: "", intercept: undefined };
  const watches = new Set();
  const server = createServer(tls, (incoming, response) => {
    if (!incoming.url.startsWith(`${PREFIX}/`)) return response.writeHead(404).end();
    const { method } = incoming;
    const path = incoming.url.slice(PREFIX.length);
    proxy.requests.push({ method, path });
    if (proxy.intercept?.(path, response)) return;
    const headers = { ...incoming.headers, ...(user && { "impersonate-user": user }) };
    const onward = request({ host: "127.0.0.1", port: cluster.port, path, method, headers, ca: tls.cert }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      if (path.includes("watch=")) watches.add(response);
      answer.on("data", (bytes) => Object.assign(proxy, { answers: proxy.answers + bytes }));
      pipeline(answer, response, () => watches.delete(response));
    });
    incoming.pipe(onward).on("error", () => response.destroy());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const { port } = server.address();
  const stop = () => void server.close().closeAllConnections();
  atEnd(stop);
  return Object.assign(proxy, {
    kubeconfig: cluster.kubeconfig(`${port}${PREFIX}`),
    /** The responses of the watches that are open. */
    watches,
    stop,
  });
}
