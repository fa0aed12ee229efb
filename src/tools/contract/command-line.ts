import type { Scope } from "../../kube/identity.js";
import { type Arguments, parseArguments } from "../../sources/log/script/shell.js";

/** A command of kubectl, oc, kpt or Helm, understood. */
export interface Invocation {
  tool: "kubectl" | "kpt" | "helm";
  /** `apply`, `rollout status`, `set image`. kpt's have no `live`. */
  verb: string;
  /** Whether it changes or waits for anything. If not, it only reads. */
  acts: boolean;
  dryRun: boolean;
  args: Arguments;
  /** The operands after the verb. */
  operands: string[];
  /** What its flags say of where it acts. */
  scope: Scope;
}

const flags = (...lists: string[]): ReadonlySet<string> => new Set(lists.join(" ").split(" "));
const CONNECTION =
  "-n --namespace --context --kubeconfig -s --server --token --user --cluster --as --as-group --as-uid --username --password --request-timeout --cache-dir --certificate-authority --client-certificate --client-key --tls-server-name -v --v";

const VALUED = {
  kubectl: flags(
    CONNECTION,
    "-f --filename -k --kustomize -l --selector --field-selector -o --output --template --timeout --for -p --patch --patch-file --type --subresource -c --container --containers --replicas --current-replicas --resource-version --field-manager --grace-period --revision --to-revision --prune-allowlist --prune-whitelist --applyset --image --from --from-literal --from-file --from-env-file --cert --key --docker-server --docker-username --docker-password --docker-email --clusterrole --role --serviceaccount --verb --resource --port --target-port --name --min --max --limits --requests -e --env --schedule",
  ),
  kpt: flags(
    CONNECTION,
    "--output --reconcile-timeout --prune-timeout --poll-period --inventory-policy --status-policy --prune-propagation-policy --field-manager",
  ),
  helm: flags(
    "-n --namespace --kube-context --kubeconfig --kube-apiserver --kube-token --kube-as-user --kube-as-group --kube-ca-file --kube-tls-server-name --burst-limit --qps --registry-config --repository-cache --repository-config --content-cache --color --colour",
    "-f --values --set --set-string --set-file --set-json --set-literal --version --timeout -o --output --repo --username --password --ca-file --cert-file --key-file --keyring --description --history-max --post-renderer --post-renderer-args -l --labels --name-template --cascade --server-side",
  ),
};

const ACTING = {
  kubectl:
    /^(?:apply|create|replace|delete|patch|scale|autoscale|label|annotate|expose|run|wait|set \w+|rollout (?!history))/,
  kpt: /^(?:apply|destroy)$/,
  helm: /^(?:install|upgrade|rollback|uninstall)$/,
};
const HELM_ALIASES = new Set(["del", "delete", "un"]);

/** Which tool a program is, by its name or path. */
export function toolOf(program: string): Invocation["tool"] | undefined {
  const [, name] = /(?:^|[/\\.])(kubectl|oc|kpt|helm)[34]?(?:\.exe)?$/.exec(program.slice(-32)) ?? [];
  return name === "oc" ? "kubectl" : (name as Invocation["tool"] | undefined);
}

/** What `kubectl wait` waits for, if that is known, in one spelling. A JSONPath's value is left out, as it may be secret. */
export function conditionOf(args: Arguments): string | undefined {
  const condition = args.get("--for")?.toLowerCase();
  return condition && !condition.includes("$") ? condition.replace(/=true$|(?<=\})=.*/, "") : undefined;
}

/** Undefined for any other program. */
export function readInvocation([program = "", ...rest]: readonly string[]): Invocation | undefined {
  const tool = toolOf(program);
  if (!tool) return undefined;
  const args = parseArguments(rest, VALUED[tool]);
  const [first = "", second = ""] = args.operands;
  const twoWords = tool === "kpt" || (tool === "kubectl" && /^(?:rollout|set|config)$/.test(first));
  const spelt = twoWords ? `${first} ${second}`.replace(/^live /, "") : first;
  const verb = tool === "helm" && HELM_ALIASES.has(spelt) ? "uninstall" : spelt;
  const dryRun = args.isOn("--dry-run");
  // `kubectl create … --dry-run=client -o yaml` only prints a manifest, for the next command of a pipe.
  const renders =
    tool === "kubectl" && (args.isOn("--local") || (dryRun && verb !== "apply" && !!args.get("-o", "--output")));
  const scope = {
    kubeconfig: args.get("--kubeconfig"),
    context: args.get("--context", "--kube-context"),
    namespace: args.get("-n", "--namespace"),
  };
  const operands = args.operands.slice(twoWords ? 2 : 1);
  return { tool, verb, acts: ACTING[tool].test(verb) && !renders, dryRun, args, operands, scope };
}
