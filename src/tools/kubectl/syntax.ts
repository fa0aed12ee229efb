import type { Identifier } from "../../kube/identity.js";
import { builtInKind, parseOperands, shortKindOf } from "../../kube/names.js";
import type { ObjectEvent } from "../../mapping/event.js";
import { CONNECTION_FLAGS, type Invocation, type Syntax, scopeIn, wordSet } from "../contract/command-line.js";
import { objectOf } from "../contract/dialect.js";

const ACTING =
  /^(?:apply|create|replace|delete|patch|edit|scale|autoscale|label|annotate|expose|run|wait|set \w+|rollout (?!history)|auth reconcile)/;
/** The verbs whose results count as plain applies. */
const APPLYING = /^(?:apply|create|run|expose|autoscale|auth reconcile)$/;
/** The verbs that change an object which exists. */
const CHANGING = /^(?:patch|edit|scale|label|annotate|set \w+|rollout (?:restart|undo|pause|resume))$/;

/** The commands of kubectl and oc, and the best-known plugins, that deploy nothing. */
export const HARMLESS: ReadonlySet<string> = wordSet(
  "get describe logs events top explain diff kustomize config version cluster-info api-resources api-versions completion plugin options help exec attach cp debug port-forward proxy login logout whoami project projects status process rsh rsync ctx ns krew oidc-login",
);

/** A condition, or a field, that says that an object has failed. `FailoverReady` is none. */
const FAILURE =
  /^condition=(?:fail(?:ed|ure|uretarget)|replicafailure|degraded|stalled|error)(?:=true)?$|^jsonpath=.*(?:\.failed\b(?!.*=0$)|"failed"\)\]\.status\W*=true$|=(?:failed|error|degraded)$)/i;
const OUTAGE = /^condition=(?:ready|available|healthy|complete|succeeded)=false$/i;

export const syntax: Syntax = {
  programs: ["kubectl", "oc"],
  commands: wordSet(
    "apply create replace delete patch set scale label annotate wait rollout get describe logs diff config version exec project",
  ),
  valued: wordSet(
    CONNECTION_FLAGS,
    "--kuberc --profile --profile-output --log-flush-frequency --vmodule --pod-running-timeout -f --filename -k --kustomize -l --selector --field-selector -o --output --template --timeout --for -p --patch --patch-file --type --subresource -c --container --containers --replicas --current-replicas --resource-version --field-manager --grace-period --revision --to-revision --prune-allowlist --prune-whitelist --applyset --image --from --from-literal --from-file --from-env-file --cert --key --docker-server --docker-username --docker-password --docker-email --clusterrole --role --serviceaccount --verb --resource --port --target-port --name --min --max --limits --requests -e --env --schedule -r --restart --labels --annotation --annotations --overrides --override-type --image-pull-policy --prefix --keys --raw --cpu --memory --group --aggregation-rule --non-resource-url --resource-name --audience --duration --bound-object-kind --bound-object-name --bound-object-uid --class --default-backend --rule --cluster-ip --clusterip --external-ip --external-name --load-balancer-ip --node-port --protocol --session-affinity --tcp --description --preemption-policy --value --hard --scopes --max-unavailable --min-available",
  ),
  tolerable: {
    verbs: ["label", "annotate", "patch", "delete"],
    errors: /already has a value \(|error when deleting|no matching resources found/,
  },

  read(args) {
    const length = /^(?:rollout|set|config|auth)$/.test(args.operands[0] ?? "") ? 2 : 1;
    const [verb, operands] = [args.operands.slice(0, length).join(" "), args.operands.slice(length)];
    const dryRun = args.isOn("--dry-run");
    // `kubectl create … --dry-run=client -o yaml` only prints a manifest, for the next command of a pipe.
    const renders =
      args.isOn("--local") || args.isOn("--list") || (dryRun && verb !== "apply" && !!args.get("-o", "--output"));
    const scope = scopeIn(args);
    // An operand with `=` is a label or an image to set, not an object.
    const named = operands.filter((it) => !it.includes("=")).flatMap((it) => it.split("/"));
    const objects = named.map((it, i) => (i === 0 ? shortKindOf(it) : it)).join("/");
    const awaited = args.get("--for")?.toLowerCase() ?? "";
    // One spelling for each condition that is known. A JSONPath's value is left out, as it may be secret.
    const condition = awaited.includes("$") ? "" : awaited.replace(/=true$|(?<=\})=.*/, "");
    return {
      verb,
      operands,
      acts: ACTING.test(verb) && !renders && operands[0] !== "view-last-applied",
      dryRun,
      scope,
      files: args.list("-f", "--filename", "-k", "--kustomize"),
      subjects: [...args.all("-l", "--selector"), ...(objects ? [objects] : [])],
      awaits: FAILURE.test(awaited) ? "failure" : OUTAGE.test(awaited) ? "outage" : undefined,
      qualifier: condition ? `--for ${condition}` : undefined,
      ...(verb === "config use-context" && { switchesTo: { context: operands[0] } }),
      ...((verb === "config set-context" || verb === "project") && {
        switchesTo: { namespace: scope.namespace ?? operands[0] },
      }),
    };
  },

  canPrint({ tool, verb }, event, writer) {
    const own = "verb" in event ? event.verb : undefined;
    if (writer !== tool) return false;
    if (event.type === "wait") return verb === (own ? "wait" : "rollout status");
    if (event.type === "delete") return verb === "delete" || verb === "replace";
    return own ? verb === own : APPLYING.test(verb);
  },

  awaitedBy: ({ verb, operands }) =>
    parseOperands(verb === "wait" ? operands : []).flatMap(([spelling, name = ""]) => {
      const kind = builtInKind(spelling);
      // An echo may have a variable in place of the name.
      if (!kind || !/^[\w.:-]+$/.test(name)) return [];
      return { type: "wait", producer: "kubectl", identifier: objectOf(kind, name), operation: "Pending", verb };
    }),

  complete(event, { verb, args, qualifier, awaits, targets }) {
    if (event.type === "apply" && event.operation === "Failed" && CHANGING.test(verb)) event.verb = verb;
    if (event.type === "apply" && event.verb === "replace" && args.isOn("--force")) event.verb = "replace --force";
    if (event.type !== "wait") return;
    if (event.verb) event.verb = waitVerbOf(qualifier);
    if (awaits === "failure" && event.operation === "Successful")
      [event.operation, event.message] = ["Failed", "the failure that the command waited for has come"];
    const [kind, name] = targets?.length === 1 ? (targets[0]?.split("/") ?? []) : [];
    const { identifier } = event;
    if (identifier.name === "" && name && kind === identifier.kind.toLowerCase())
      event.identifier = { ...identifier, name };
  },
};

/** The event for an object that a command has dealt with, where it printed no line that says how. */
export function successOf({ verb, args, qualifier }: Invocation, identifier: Identifier): ObjectEvent {
  const about = { producer: "kubectl", identifier };
  if (verb === "wait") return { type: "wait", ...about, operation: "Successful", verb: waitVerbOf(qualifier) };
  if (verb === "delete") return { type: "delete", ...about, operation: "Deleted" };
  // A `set` that prints nothing, though it has no `--output`, has changed nothing.
  const operation = verb.startsWith("set ") && !args.get("-o", "--output") ? "Unchanged" : "Successful";
  return { type: "apply", ...about, operation, ...(!APPLYING.test(verb) && { verb }) };
}

/** The verb of the operations of a `kubectl wait`. */
function waitVerbOf(qualifier: string | undefined): string {
  return qualifier ? `wait ${qualifier.replace(" ", "=")}` : "wait";
}
