/** Works out where a command acts: by its own settings where they are seen, and else by the flags of `run`. */

import { delimiter, isAbsolute, relative, resolve } from "node:path";
import { InputError } from "../../../core/limits.js";
import type { ChildOptions } from "../../../io/child.js";
import type { Access, ClusterOptions, LoginFlags } from "../../../io/kubernetes/access.js";
import type { Scope } from "../../../kube/identity.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import { type Place, tryAccess } from "../../cluster/place.js";
import type { RunSettings } from "../options.js";

export interface Destination {
  /** Undefined if the cluster is not observed. */
  access: Access | Error | undefined;
  /** As a report shows it. */
  scope: Scope;
  /** A warning, if the call itself names another cluster than the user did. */
  elsewhere?: string;
}

type Call = ChildOptions & { line: CommandLine };

/**
 * Reads a call's kubeconfig now, since the script may change it next. Gives an {@link InputError} if the call would
 * land on the current context while the user has named another.
 */
export function destinationOf(login: LoginFlags, call: Call, run: RunSettings): Destination | InputError {
  const { line, cwd, env = process.env } = call;
  const { kubeconfig, context, namespace } = login;
  const { stated } = run;
  const typed = { kubeconfig, context, namespace };
  if (!run.observes && !stated.context && !stated.kubeconfig) return { access: undefined, scope: typed };
  const changed = env.KUBECONFIG === (run.process.env ?? process.env).KUBECONFIG ? undefined : env.KUBECONFIG;
  const own = tryAccess(login, { cwd, env });
  const elsewhere = own instanceof Error ? undefined : mismatchOf(own, login, kubeconfig || changed, call, run);
  if (elsewhere instanceof InputError) return elsewhere;
  if (!run.observes) return { access: undefined, scope: typed };

  // A kubeconfig from a pipe, as in `--kubeconfig <(…)`, can be read only by the command. Then `run --kubeconfig` is
  // used.
  const access =
    own instanceof Error && stated.kubeconfig
      ? tryAccess(
          { ...stated, context: context || stated.context, namespace: namespace || stated.namespace },
          run.process,
        )
      : own;
  if (access instanceof Error) return { access, scope: typed };
  // A script may have changed its folder.
  const fromStart = (path: string): string =>
    !path || isAbsolute(path) ? path : relative(run.process.cwd ?? ".", resolve(cwd ?? ".", path));
  const scope = {
    kubeconfig: kubeconfig ? fromStart(kubeconfig) : changed?.split(delimiter).map(fromStart).join(delimiter),
    context: login.server || login.cluster ? undefined : access.context,
    // A Helm release always has a namespace. For kubectl only a typed `-n` is shown, as manifests may name their own.
    namespace: line.scope.release ? access.namespace : namespace,
    server: access.server,
  };
  return { access, scope, elsewhere };
}

/**
 * People take `run --context` and `--kubeconfig` to be passed on. If a call goes elsewhere by a choice of its own, this
 * gives a warning. If it only falls back on the current context, it gives an error. `ownFile` is a kubeconfig that it chose.
 */
function mismatchOf(
  access: Access,
  login: LoginFlags,
  ownFile: string | undefined,
  call: Call,
  { stated: { kubeconfig, context }, process }: RunSettings,
): string | InputError | undefined {
  if (!kubeconfig && !context) return undefined;
  const meant = tryAccess({ kubeconfig, context }, process);
  const sameName = !context || access.context === context;
  if (sameName && (meant instanceof Error ? !!context : meant.server === access.server)) return undefined;

  const flag = context && !sameName ? `--context ${context}` : "--kubeconfig";
  const where = access.context && !login.server && !login.cluster ? `context ${access.context}` : "its own server";
  const hasContext = !sameName && !(tryAccess({ ...login, context }, call) instanceof Error);
  if (login.context || login.server || login.cluster || (ownFile && !hasContext))
    return `a command acts in ${where}, and not where ${flag} says; it is followed there`;
  const { tool, verb } = call.line;
  return new InputError(
    `${tool} ${verb} was not run: it would act in the current ${where}, since ${flag} is not passed on to the command; give it to ${tool} too`,
  );
}

/** The place of a call, or with `namespace` that namespace of the call's cluster. */
export function placeOf(own: Access | Error, began: number, namespace?: string): Place {
  const access = own instanceof Error || !namespace ? own : { ...own, namespace };
  return { access, namespaceKnown: true, clusterKnown: true, began };
}

/** A warning for a call whose objects go by its namespace. */
export function namespaceWarning(access: Access, { namespace }: ClusterOptions): string | undefined {
  if (!namespace || namespace === access.namespace) return undefined;
  return `a command acts in namespace ${access.namespace}, and not in ${namespace} as --namespace says; it is followed there`;
}

/** Guesses where commands that no stand-in saw have acted, from their echoes and the flags of `run`. */
export function guessedPlaces({ stated, process, scheduler }: RunSettings): (scope: Scope | undefined) => Place {
  const began = scheduler.now();
  const known = new Map<string, Place>();
  return (scope) => {
    const { kubeconfig = stated.kubeconfig, context = stated.context, namespace = stated.namespace } = scope ?? {};
    const key = JSON.stringify([kubeconfig, context, namespace]);
    const place = known.get(key) ?? {
      access: tryAccess({ kubeconfig, context, namespace }, process),
      namespaceKnown: !!namespace,
      clusterKnown: !!(kubeconfig || context || stated.namespace),
      scope: kubeconfig || context ? { ...(kubeconfig && { kubeconfig }), ...(context && { context }) } : undefined,
      began,
    };
    known.set(key, place);
    return place;
  };
}
