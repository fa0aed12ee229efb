import { type ClientRequest, request as http, type OutgoingHttpHeaders } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import type { Cluster, User } from "#kube-config";

export type Server = Omit<Cluster, "name" | "caFile">;
export type FixedLogin = Pick<User, "certData" | "keyData" | "username" | "password">;

/** Prepares a request, and gives the function that opens it. */
export type Transport = (
  url: string,
  settings: RequestOptions & { headers: OutgoingHttpHeaders },
) => Promise<() => ClientRequest>;

/** Requests with the TLS settings, proxy and basic authentication that the official client makes of these. */
export async function transportTo(server: Server, user: FixedLogin): Promise<Transport> {
  const { KubeConfig } = await import("#kube-config");
  const plain = server.server.startsWith("http:");
  const config = new KubeConfig();
  // The client takes plain HTTP, as from `kubectl proxy`, only with `skipTLSVerify`.
  config.loadFromClusterAndUser(
    { ...server, name: "server", skipTLSVerify: plain || server.skipTLSVerify },
    { ...user, name: "user" },
  );
  return async (url, given) => {
    const settings = { ...given, headers: { "user-agent": "kube-progress", ...given.headers } };
    await config.applyToHTTPSOptions(settings);
    return () => (plain ? http : https)(url, settings);
  };
}
