import { request as http, type IncomingMessage } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import { concatMap, defer, Observable } from "rxjs";
import type { Entry } from "./config-files.js";

/** A kubeconfig's cluster, with an address that is a URL, and its certificate authority in place. */
export type Server = Entry<"cluster"> & { server: string };

/** What a request shows the server. */
export interface Credential {
  token?: string;
  /** `username:password`, which counts only without a token. */
  auth?: string;
  /** A certificate and its key, as PEM. */
  cert?: string;
  key?: string;
  /** Another, for when the server has refused this one. */
  renewed?: Observable<Credential>;
}

/** Sends a request. Gives the answer once it begins, and when it was asked for. Only unsubscribing ends it. */
export function send(
  server: Server,
  url: string,
  { body, ...given }: RequestOptions & { body?: string },
  { token, auth, cert, key }: Credential,
): Observable<{ response: IncomingMessage; asked: number }> {
  const plain = server.server.startsWith("http:");
  const headers = {
    "user-agent": "kube-progress",
    ...given.headers,
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const settings = { ...given, headers, auth, cert, key };
  const applyTlsAndProxy = async (): Promise<void> => {
    const config = new (await import("#kube-config")).KubeConfig();
    // The official client takes plain HTTP, as from `kubectl proxy`, only if it is told to skip the check of TLS.
    const skipTLSVerify = plain || !!server["insecure-skip-tls-verify"];
    const { "certificate-authority-data": caData, "tls-server-name": tlsServerName, "proxy-url": proxyUrl } = server;
    const cluster = { name: "server", server: server.server, skipTLSVerify, caData, tlsServerName, proxyUrl };
    config.loadFromClusterAndUser(cluster, { name: "user" });
    await config.applyToHTTPSOptions(settings);
  };
  const request = new Observable<{ response: IncomingMessage; asked: number }>((subscriber) => {
    const asked = Date.now();
    const sent = (plain ? http : https)(url, settings, (response) => {
      response.on("error", () => subscriber.error(new Error("the connection was lost")));
      subscriber.next({ response, asked });
    });
    sent.on("error", (error) => subscriber.error(error));
    sent.on("timeout", () => subscriber.error(new Error("the API server does not answer")));
    sent.end(body);
    return () => sent.destroy();
  });
  return defer(applyTlsAndProxy).pipe(concatMap(() => request));
}
