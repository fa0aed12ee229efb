import type { ChildOptions } from "../../io/child.js";
import { type Access, type LoginFlags, readAccess } from "../../io/kubernetes/access.js";
import { type Connection, connectTo } from "../../io/kubernetes/connection.js";
import type { Scope } from "../../kube/identity.js";

/** What tells one cluster and user from another, and what may be shown of them. A dump has no more than this. */
export type Site = Pick<Access, "key" | "context" | "namespace"> & Partial<Pick<Access, "server" | "elsewhere">>;

/** Where a command acted, as far as that is known. */
export interface Place<Way extends Site = Access> {
  /** Its cluster and user, or why they cannot be followed. */
  access: Way | Error;
  /** Whether its objects that name no namespace are sure to be in that of `access`. If not, they are searched for. */
  namespaceKnown: boolean;
  /** Whether anything but habit says that it went to this cluster. */
  clusterKnown: boolean;
  /** How a report names it, if its operations do not. */
  scope?: Scope;
  /** When the command began, in milliseconds. */
  began: number;
}

/** Where its objects that name no namespace are, or `""` if that is not known. */
export function usualNamespace({ access, namespaceKnown }: Place<Site>): string {
  return namespaceKnown && !(access instanceof Error) ? access.namespace : "";
}

/** `context prod, namespace shop`. */
export function describePlace({ access }: Place<Site>, namespace?: string): string {
  if (access instanceof Error) return "the cluster";
  const within = namespace ?? access.namespace;
  const parts = [access.context && `context ${access.context}`, within && `namespace ${within}`];
  return parts.filter(Boolean).join(", ") || "the usual cluster";
}

export function tryAccess(flags: LoginFlags, process: ChildOptions): Access | Error {
  try {
    return readAccess(flags, process);
  } catch (error) {
    return error as Error;
  }
}

/** Connects once for each cluster and user, so that a credential plugin is not run for every call of a script. */
export function sharedConnections(): (access: Access | Error) => Promise<Connection> {
  const known = new Map<string, Promise<Connection>>();
  return async (access) => {
    if (access instanceof Error) throw access;
    const connection = known.get(access.key) ?? connectTo(access);
    known.set(access.key, connection);
    return connection;
  };
}
