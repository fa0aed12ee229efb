/** What a call of a tool is, and where it acts: by its own settings where they are seen, and else by the flags of `run`. */

import { delimiter, isAbsolute, relative, resolve } from "node:path";
import { InputError } from "../../../core/limits.js";
import type { ChildOptions } from "../../../io/child.js";
import type { Access, LoginFlags } from "../../../io/kubernetes/access.js";
import type { Scope } from "../../../kube/identity.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import type { Driver, Purpose } from "../../../tools/contract/driver.js";
import { DRIVERS } from "../../../tools/drivers.js";
import { readCommandLine } from "../../../tools/index.js";
import { type Place, tryAccess } from "../../cluster/place.js";
import type { RunSettings } from "../options.js";

/** A call that acts, as its tool will understand it. */
export interface ToolCall extends ChildOptions {
  env: NodeJS.ProcessEnv;
  line: CommandLine;
  driver: Driver;
  purpose: Purpose;
  /** As in `kubectl wait`. */
  name: string;
  /** Where it acts, as a report shows it. */
  scope: Scope;
  /** Undefined if the cluster is not observed. */
  access?: Access | Error;
  /** If it goes elsewhere than the user said: a warning, or the error with which it must be refused. */
  mismatch?: string | InputError;
}

/** Undefined for any other program, and for a call that only reads. Reads its kubeconfig now, since a script may change that next. */
export async function parseCall(
  words: readonly string[],
  { cwd, env }: RunSettings["process"],
  run: RunSettings,
): Promise<ToolCall | undefined> {
  const typed = readCommandLine(words);
  const driver = typed && DRIVERS.find((it) => it.tool.name === typed.tool);
  if (!driver) return undefined;
  const expanded = await driver.expand?.(typed, { cwd, env });
  const line = (expanded && readCommandLine(expanded)) ?? typed;
  const purpose = driver.purposeOf(line);
  if (!purpose) return undefined;
  const login = driver.loginOf(line, env);
  const scope = { kubeconfig: login.kubeconfig, context: login.context, namespace: login.namespace };
  const call = { line, driver, purpose, name: `${line.tool} ${line.verb}`, cwd, env, scope };
  return run.observes || run.stated.context || run.stated.kubeconfig ? located(call, login, run) : call;
}

/** Adds what the call's kubeconfig says. */
function located(call: ToolCall, login: LoginFlags, run: RunSettings): ToolCall {
  const { line, cwd, env } = call;
  const { kubeconfig, context, namespace } = login;
  const { stated } = run;
  const changed = env.KUBECONFIG === run.process.env.KUBECONFIG ? undefined : env.KUBECONFIG;
  const own = tryAccess(login, call);
  const mismatch = own instanceof Error ? undefined : mismatchOf(own, login, kubeconfig || changed, call, run);
  if (!run.observes) return mismatch instanceof InputError ? { ...call, mismatch } : call;

  // A kubeconfig from a pipe, as in `--kubeconfig <(…)`, can be read only by the command. Then `run --kubeconfig` is
  // used.
  const fallback = { ...stated, context: context || stated.context, namespace: namespace || stated.namespace };
  const access = own instanceof Error && stated.kubeconfig ? tryAccess(fallback, run.process) : own;
  if (access instanceof Error) return { ...call, access };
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
  return { ...call, access, scope, mismatch };
}

/**
 * People take `run --context` and `--kubeconfig` to be passed on. If a call goes elsewhere by a choice of its own, this
 * gives a warning. If it only falls back on the current context, it gives an error. `ownFile` is a kubeconfig that it chose.
 */
function mismatchOf(
  access: Access,
  login: LoginFlags,
  ownFile: string | undefined,
  call: ToolCall,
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
  return new InputError(
    `${call.name} was not run: it would act in the current ${where}, since ${flag} is not passed on to the command; give it to ${call.line.tool} too`,
  );
}

/** The place of a call, or with `namespace` that namespace of the call's cluster. */
export function placeOf(own: Access | Error, began: number, namespace?: string): Place {
  const access = own instanceof Error || !namespace ? own : { ...own, namespace };
  return { access, namespaceKnown: true, clusterKnown: true, began };
}

/** Adds flags at the end, where they beat any that were typed, but before a `--`. */
export function withFlags(words: readonly string[], flags: readonly string[]): string[] {
  return words.toSpliced(words.includes("--") ? words.indexOf("--") : words.length, 0, ...flags);
}
