import type { ChildOptions } from "../../io/child.js";
import { type Access, type ClientOptions, type LoginFlags, readAccess } from "../../io/kubernetes/access.js";
import { type Connection, connect } from "../../io/kubernetes/connection.js";
import { namespaceOf, type Scope, type ScopedRef } from "../../kube/identity.js";

/** What tells one cluster and user from another, and what may be shown of them. A dump has no more than this. */
export type Site = Pick<Access, "key" | "context" | "namespace"> & Partial<Pick<Access, "server" | "elsewhere">>;

/** Where a command acted, as far as that is known. */
export interface Place<Way extends Site = Access> {
  /** Its cluster and user, or why they cannot be followed. */
  access: Way | Error;
  /** Whether its objects that name no namespace are sure to be in that of `access`. If not, they are searched for. */
  namespaceKnown: boolean;
  /** False if nothing names its cluster, so that the current context is only assumed. */
  clusterKnown: boolean;
  /** How a report names it, if its operations do not. */
  scope?: Scope;
  /** When the command began, in milliseconds. */
  began: number;
}

/** The namespace of an object that was deployed to this place, or `""` if that is not known. */
export function namespaceAt(object: ScopedRef, { access, namespaceKnown }: Place<Site>): string {
  return namespaceOf(object) || (namespaceKnown && !(access instanceof Error) ? access.namespace : "");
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

/** Where a function's options lead, and how a report names that. Throws an {@link InputError}. */
export function reachedBy(options: ClientOptions & ChildOptions): { access: Access; scope: Scope } {
  const { kubeconfig, context, namespace } = options;
  const access = readAccess({ kubeconfig, context, namespace }, options);
  const file = kubeconfig && typeof kubeconfig === "string" && { kubeconfig };
  return { access, scope: { ...file, ...(access.context && { context: access.context }) } };
}

/** Connects once for each cluster and user, so that a credential plugin is not run for every call of a script. */
export function sharedConnections(): (access: Access | Error) => Promise<Connection> {
  const known = new Map<string, Promise<Connection>>();
  return async (access) => {
    if (access instanceof Error) throw access;
    const connection = known.get(access.key) ?? connect(access);
    known.set(access.key, connection);
    return connection;
  };
}
