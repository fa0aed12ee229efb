import { BlockList, isIP } from "node:net";

const LOOPBACK = ["localhost", "127.0.0.0/8", "::1"];

/** The proxy that the environment names for a server, by the rules of Go, and so of kubectl, kpt and Helm. */
export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const secure = !server.startsWith("http:");
  const proxy = variable(secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (!proxy || !URL.canParse(server)) return undefined;
  const url = new URL(server);
  const [host, port] = [url.hostname.replace(/^\[|\]$/g, ""), url.port || (secure ? "443" : "80")];
  const exceptions = [...LOOPBACK, ...variable("NO_PROXY").toLowerCase().split(",")];
  if (exceptions.some((it) => covers(it.trim(), host, port))) return undefined;
  // Go leaves a host's name for a SOCKS proxy to look up.
  return proxy.includes("://") ? proxy.replace(/^socks5:/, "socks5h:") : `http://${proxy}`;
}

/** An entry of `NO_PROXY` is `*`, a range of addresses, or an address or domain with an optional port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, only = port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || only !== port) return false;
  if (!isIP(host)) return /^\*?\./.test(name) ? host.endsWith(name.replace("*", "")) : `.${host}`.endsWith(`.${name}`);
  const [family, size] = isIP(host) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, address = "", bits = size] = /^([^/]+)(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(address) !== isIP(host) || Number(bits) > size) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
