/** Commands for a reader to paste. They are made from the report's facts, each word quoted, and are never run. */

import { quoted } from "../core/text.js";
import { namespaceOf, type Scope } from "../kube/identity.js";
import { commitIn } from "../kube/kinds/gitops/revision.js";
import { isBuiltIn, ROLLOUT } from "../kube/names.js";
import { OMITTED } from "../kube/redact/scan.js";
import type { Operation } from "./schema.js";
import { OF_RUNNING_CONTAINER } from "./vocabulary.js";

/** A program and its arguments. Variables are given through `env`, so it needs no shell. */
export type Words = string[];

/** Commands as one line for a POSIX shell, which stops at the first to fail. */
export function shellLineOf(commands: readonly Words[]): string {
  const spelt = ([program = "", variable = "", ...rest]: Words): string[] =>
    program === "env"
      ? [variable.replace(/(?<==).*/s, quoted), ...spelt(rest)]
      : [program, variable, ...rest].map(quoted);
  return commands.map((words) => spelt(words).join(" ")).join(" && ");
}

const FLAGS = {
  kubectl: { context: "--context", server: "--server" },
  "kubectl-argo-rollouts": { context: "--context", server: "--server" },
  helm: { context: "--kube-context", server: "--kube-apiserver" },
};

/** Shows more of why a wait failed: the log of the container at fault, or else the object where the cause was found. */
export function lookCommand(wait: Operation): Words | undefined {
  const { cause, scope, category, reason } = wait;
  // A log's word alone does not show that the object is still there, or where.
  if (category !== "track" || wait.gone || !(cause?.object || (scope?.server && reason === "Timeout")))
    return undefined;
  const { kind, namespace, name } = sourceOf(wait);
  const { container, restarts } = cause ?? {};
  if (container && (restarts !== undefined || OF_RUNNING_CONTAINER.test(cause?.reason ?? "")))
    return command("kubectl", scope, namespace, ["logs"], name, ["-c", container, ...(restarts ? ["--previous"] : [])]);
  return command("kubectl", scope, namespace, ["describe"], spell(kind, kind === wait.Kind ? wait.Group : "", name));
}

/** Takes a workload, a release or an owner back to the revision that was live before. */
export function undoCommands(operation: Operation): Words[] | undefined {
  const { rollout, scope, category, Kind, Group, name } = operation;
  const commit = rollout?.undoable && commitIn(rollout.source ?? "");
  // Git needs the flag for a merge, and takes it for any commit.
  if (commit) return [["git", "revert", commit, "-m", "1"]];
  if (!rollout?.undoable || !rollout.previous) return undefined;
  const revision = String(rollout.previous);
  if (category === "release") {
    const rollback = command("helm", scope, scope?.namespace, ["rollback"], scope?.release, [revision]);
    return rollback && [rollout.driver ? ["env", `HELM_DRIVER=${rollout.driver}`, ...rollback] : rollback];
  }
  const namespace = namespaceOf(operation);
  const target = ["--to-revision", revision];
  const undo =
    Group === ROLLOUT.group
      ? command("kubectl-argo-rollouts", scope, namespace, ["undo"], name, target)
      : command("kubectl", scope, namespace, ["rollout", "undo"], spell(Kind, Group, name), target);
  // A StatefulSet waits for its broken pod to turn ready, even after the template has been put back.
  const stuck = sourceOf(operation);
  const unstick =
    Kind === "StatefulSet" &&
    stuck.kind === "Pod" &&
    command("kubectl", scope, namespace, ["delete"], `pod/${stuck.name}`);
  return undo && (unstick ? [undo, unstick] : [undo]);
}

/** The object in which a wait's cause was found, such as `Pod shop/web-0`, or else the wait's own. */
function sourceOf(wait: Operation): Record<"kind" | "namespace" | "name", string> {
  const [, kind = wait.Kind, namespace = namespaceOf(wait), name = wait.name] =
    /^(\S+) (?:([^/]*)\/)?(.+)$/s.exec(wait.cause?.object ?? "") ?? [];
  return { kind, namespace, name };
}

function spell(kind: string, group: string, name: string): string {
  return `${kind.toLowerCase()}${group && !isBuiltIn(group, kind) ? `.${group}` : ""}/${name}`;
}

function command(
  program: keyof typeof FLAGS,
  { kubeconfig, context, server }: Scope = {},
  namespace: string | undefined,
  verb: readonly string[],
  subject: string | undefined,
  rest: readonly string[] = [],
): Words | undefined {
  // No object has such a name, and it would be taken for a flag.
  if (!subject || subject.startsWith("-")) return undefined;
  // Only the variable takes a list of files, and only the flag takes a file that is named after an EKS cluster's ARN.
  const list = kubeconfig?.replace(/\barn(?::[\w-]*){4}:/, "").includes(":") ? kubeconfig : undefined;
  const flags = [
    ["--kubeconfig", list ? undefined : kubeconfig],
    context ? [FLAGS[program].context, context] : [FLAGS[program].server, server],
    ["-n", namespace],
  ].flatMap(([flag = "", value]) => (value ? [flag, value] : []));
  const words = [...(list ? ["env", `KUBECONFIG=${list}`] : []), program, ...flags, ...verb, subject, ...rest];
  // A name that was masked as a possible secret would send it elsewhere.
  return words.some((it) => it.includes(OMITTED)) ? undefined : words;
}
