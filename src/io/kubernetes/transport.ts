import { type ClientRequest, request as http } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import type { Observable } from "rxjs";
import type { Cluster } from "#kube-config";

export type Server = Omit<Cluster, "name" | "caFile">;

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

/** Prepares a request, and gives the function that opens it. */
type Transport = (url: string, settings: RequestOptions, credential: Credential) => Promise<() => ClientRequest>;

/** Requests with the TLS settings and the proxy that the official client makes of a server's entry. */
export async function transportTo(server: Server): Promise<Transport> {
  const { KubeConfig } = await import("#kube-config");
  const plain = server.server.startsWith("http:");
  const config = new KubeConfig();
  // The client takes plain HTTP, as from `kubectl proxy`, only with `skipTLSVerify`.
  config.loadFromClusterAndUser(
    { ...server, name: "server", skipTLSVerify: plain || server.skipTLSVerify },
    { name: "user" },
  );
  return async (url, given, { token, auth, cert, key }) => {
    const headers = {
      "user-agent": "kube-progress",
      ...given.headers,
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const settings = { ...given, headers, auth, cert, key };
    await config.applyToHTTPSOptions(settings);
    return () => (plain ? http : https)(url, settings);
  };
}
