import { Command } from "@commander-js/extra-typings";
import { duration, judgingFlags, judgingOptions, LIVE_FLAGS, repeatable, withFlags } from "./options.js";
import { runSession } from "./session.js";
import { interruption } from "./signals.js";

const EXAMPLES = `
Examples:
  kube-progress status -n shop --logs
  kube-progress status deployment/web --wait
  kube-progress status kustomization/apps -n flux-system --revision HEAD --wait
  kubectl get all,pvc,events -o yaml | kube-progress status --from -`;

export const command = new Command("status")
  .description("say what is wrong in a namespace now, or in a dump of one; it only reads")
  .argument("[kind/name...]", "default: every workload, Job, lone pod, claim, load balancer and known custom resource")
  .option("-n, --namespace <name>", "default: the context's, or all that a dump has")
  .option("-A, --all-namespaces", "look in every namespace")
  .option("-l, --selector <labels>", "only what has these labels, such as app=web")
  .option("-f, --filename <path>", "the objects of a file or folder of manifests; may be repeated", repeatable)
  .option("--release <name>", "the objects of a Helm release")
  .option("--revision <rev>", "a commit, chart version or digest that Flux or Argo CD must have deployed")
  .option("--from <dump>", 'read what kubectl get -o yaml or -o json printed; "-" is standard input')
  .option("--context <name>", "default: the current one")
  .option("--kubeconfig <file>", "default: as for kubectl")
  .option("--wait", "go on until all is ready or past help")
  .option("--no-fail-fast", "with --wait: go on although an object is past help")
  .option("--timeout <time>", "with --wait: fail after this long; 0 for never (default: 10m)", duration)
  .addHelpText("after", EXAMPLES);

withFlags(withFlags(command, judgingFlags()), LIVE_FLAGS).action((objects, flags) => {
  const { allNamespaces, selector, release, revision, from, filename: manifests } = flags;
  const chosen = { objects, manifests, allNamespaces, selector, release, revision, from };
  const inputs = [from ?? [], manifests ?? []].flat();
  return runSession(flags, { title: ["status", ...objects].join(" "), inputs, staysUp: true }, async (_, run) => {
    const { checkStatus } = await import("../sources/status/check.js");
    return checkStatus({ ...(await judgingOptions(flags)), ...chosen, ...run, signal: interruption() });
  });
});
