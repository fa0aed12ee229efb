import { type Syntax, scopeIn, wordSet } from "../contract/command-line.js";
import type { Tool } from "../contract/tool.js";
import { type ReleaseEvent, releaseEvent } from "./debug-lines.js";
import { helmText } from "./dialect.js";
import { Release } from "./release.js";

const syntax: Syntax = {
  programs: ["helm"],
  commands: ["install", "upgrade", "rollback", "uninstall", "repo", "template", "status"],
  valued: wordSet(
    "-n --namespace --kube-context --kubeconfig --kube-apiserver --kube-token --kube-as-user --kube-as-group --kube-ca-file --kube-tls-server-name --burst-limit --qps --registry-config --repository-cache --repository-config --content-cache --color --colour",
    "-f --values --set --set-string --set-file --set-json --set-literal --version --timeout -o --output --repo --username --password --ca-file --cert-file --key-file --keyring --description --history-max --post-renderer --post-renderer-args -l --labels --name-template --cascade --server-side",
  ),

  // In `upgrade` and `rollback` it takes `true`, `false` or `auto`.
  switches: new Map([["install", ["--server-side"]]]),
  tolerable: { verbs: ["uninstall"], errors: /^Error: uninstall: / },

  read(args) {
    const [first = "", ...operands] = args.operands;
    const verb = /^(?:del|delete|un)$/.test(first) ? "uninstall" : first;
    // With a name that Helm makes up, the only operand is the chart.
    const makesUpName = args.isOn("-g", "--generate-name") || args.get("--name-template");
    const release = verb === "install" && operands.length < 2 && makesUpName ? undefined : operands[0];
    return {
      verb,
      operands,
      acts: /^(?:install|upgrade|rollback|uninstall)$/.test(verb),
      dryRun: args.isOn("--dry-run"),
      scope: { ...scopeIn(args), context: args.get("--kube-context"), release },
      files: [],
      subjects: release ? [release] : [],
      // `upgrade --install` is a retry of `install`.
      retriedAs: verb === "install" ? "upgrade" : undefined,
    };
  },

  awaitedBy: ({ args }) =>
    args.isOn("--wait", "--atomic", "--rollback-on-failure") ? [releaseEvent({ step: "begin", presumed: true })] : [],

  canPrint: ({ tool }, _, writer) => writer === tool,
};

export const helm: Tool = {
  name: "helm",
  dialects: { helm: helmText },
  producers: { helm: { tool: "helm", marksGroups: false, endMarker: "none" } },
  mapper: {
    claims: (event) => event.type === "release",
    begin: (plan, first, command) => new Release(plan, first as ReleaseEvent, command),
  },
  syntax,
};
