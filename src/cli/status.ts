import type { Command } from "commander";
import type { Terminal } from "../io/terminal.js";
import type { StatusOptions } from "../sources/status/options.js";
import { type JudgingFlags, judgingOptions, withJudgingFlags, withReportFlags } from "./options.js";
import { Session } from "./session.js";
import { interruption } from "./signals.js";
import { duration, repeatable } from "./values.js";

interface StatusFlags
  extends JudgingFlags,
    Pick<StatusOptions, "allNamespaces" | "selector" | "release" | "revision" | "from"> {
  filename?: string[];
}

export function addStatus(program: Command, terminal: Terminal): void {
  const command = program
    .command("status")
    .description("say what is wrong in a namespace now, or in a dump of one; it only reads")
    .argument(
      "[kind/name...]",
      "default: every workload, Job, lone pod, claim, load balancer and known custom resource",
    )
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
    .addHelpText(
      "after",
      `
Examples:
  kube-progress status -n shop --logs
  kube-progress status deployment/web --wait
  kube-progress status kustomization/apps -n flux-system --revision HEAD --wait
  kubectl get all,pvc,events -o yaml | kube-progress status --from -`,
    );

  withReportFlags(withJudgingFlags(command)).action(async (objects: string[], flags: StatusFlags) => {
    const { checkStatus } = await import("../sources/status/check.js");
    const { allNamespaces, selector, release, revision, from, filename: manifests } = flags;
    const inputs = [from ?? [], manifests ?? []].flat();
    const session = await Session.open(terminal, flags, { title: ["status", ...objects].join(" "), inputs });
    const judging = await session.prepare(() => judgingOptions(flags));
    const signal = interruption();
    const chosen = { objects, manifests, allNamespaces, selector, release, revision, from };
    const reports = checkStatus({ ...judging, ...chosen, ...session.run, signal });
    process.exitCode = await session.show(reports, { serveUntil: signal });
  });
}
