/** Works out where a command acts: by its own settings where they are seen, and else by the flags of `run`. */

import { delimiter, isAbsolute, relative, resolve } from "node:path";
import type { ChildOptions } from "../../io/child.js";
import type { Access, ClusterOptions, LoginFlags } from "../../io/kubernetes/access.js";
import type { Scope } from "../../kube/identity.js";
import type { CommandLine } from "../../tools/contract/command-line.js";
import type { Place } from "../cluster/place.js";
import { tryAccess } from "../cluster/place.js";

type Options = ClusterOptions & ChildOptions;

export interface Destination {
  access: Access | Error | undefined;
  /** As a report shows it. */
  scope: Scope;
}

/** Reads a call's kubeconfig now, since the script may change it next. With no `run`, the cluster is not observed. */
export function destinationOf(
  login: LoginFlags,
  { line, cwd, env = process.env }: ChildOptions & { line: CommandLine },
  run: Options | undefined,
): Destination {
  const { kubeconfig, context, namespace } = login;
  if (!run) return { access: undefined, scope: { kubeconfig, context, namespace } };
  const own = tryAccess(login, { cwd, env });
  // A kubeconfig from a pipe, as in `--kubeconfig <(…)`, can be read only by the command. Then `run --kubeconfig` is
  // used.
  const access =
    own instanceof Error && run.kubeconfig
      ? tryAccess(
          { kubeconfig: run.kubeconfig, context: context || run.context, namespace: namespace || run.namespace },
          run,
        )
      : own;
  if (access instanceof Error) return { access, scope: { kubeconfig, context, namespace } };
  const changed = env.KUBECONFIG === (run.env ?? process.env).KUBECONFIG ? undefined : env.KUBECONFIG;
  // A script may have changed its folder.
  const fromStart = (path: string): string =>
    !path || isAbsolute(path) ? path : relative(run.cwd ?? ".", resolve(cwd ?? ".", path));
  const scope = {
    kubeconfig: (kubeconfig || changed)?.split(delimiter).map(fromStart).join(delimiter),
    context: login.server || login.cluster ? undefined : access.context,
    // A Helm release always has a namespace. For kubectl only a typed `-n` is shown, as manifests may name their own.
    namespace: line.scope.release ? access.namespace : namespace,
    server: access.server,
  };
  return { access, scope };
}

/** Warnings for the flags of `run` that a call's own settings overrule. `usesNamespace`: some object goes by it. */
export function overruled(access: Access, usesNamespace: boolean, run: Options): string[] {
  const told =
    run.kubeconfig || run.context ? tryAccess({ kubeconfig: run.kubeconfig, context: run.context }, run) : access;
  const elsewhere = told instanceof Error ? access.context !== run.context : told.server !== access.server;
  return [
    elsewhere &&
      `${access.context ? `context ${access.context}` : "its own server"}, and not where ${run.context ? "--context" : "--kubeconfig"} says`,
    usesNamespace &&
      run.namespace &&
      run.namespace !== access.namespace &&
      `namespace ${access.namespace}, and not in ${run.namespace} as --namespace says`,
  ].flatMap((it) => (it ? `a command acted in ${it}; it was followed there` : []));
}

/** Guesses where commands that no stand-in saw have acted, from their echoes and the flags of `run`. */
export function guessedPlaces(run: Options): (scope: Scope | undefined) => Place {
  const began = Date.now();
  const known = new Map<string, Place>();
  return (scope) => {
    const { kubeconfig = run.kubeconfig, context = run.context, namespace = run.namespace } = scope ?? {};
    const key = JSON.stringify([kubeconfig, context, namespace]);
    const place = known.get(key) ?? {
      access: tryAccess({ kubeconfig, context, namespace }, run),
      namespaceKnown: !!namespace,
      clusterKnown: !!(kubeconfig || context || run.namespace),
      scope: kubeconfig || context ? { ...(kubeconfig && { kubeconfig }), ...(context && { context }) } : undefined,
      began,
    };
    known.set(key, place);
    return place;
  };
}
