import type { Command } from "commander";
import type { Terminal } from "../io/terminal.js";
import type { WatchKouplelessOptions } from "../sources/koupleless/watch.js";
import { brokerOptions, type ReportFlags, reportOptions, withReportFlags } from "./options.js";
import { Session } from "./session.js";
import { interruption } from "./signals.js";
import { duration, repeatable } from "./values.js";

interface WatchFlags extends ReportFlags {
  timeout?: number;
  follow?: boolean;
}

interface MaestroFlags extends WatchFlags {
  broker: string;
  consumer: string;
  expect?: string[];
  subscribe?: string[];
}

type KouplelessFlags = WatchFlags & Pick<WatchKouplelessOptions, "namespace" | "context" | "kubeconfig">;

export function addWatch(program: Command, terminal: Terminal): void {
  const watch = program.command("watch").description("follow Maestro on a broker, or Koupleless in a cluster");
  const withWatchFlags = (command: Command, examples: string): Command =>
    withReportFlags(
      command
        .option("--timeout <time>", "fail work that takes longer than this, such as 10m", duration)
        .option("--follow", "go on after the first verdict, until interrupted")
        .addHelpText("after", `\nExamples:${examples}`),
    );
  const common = (flags: WatchFlags, { run, onWarning }: Session) => ({
    ...run,
    ...reportOptions(flags),
    follow: flags.follow,
    timeoutMs: flags.timeout || undefined,
    signal: interruption(),
    onWarning,
  });

  withWatchFlags(
    watch
      .command("maestro")
      .description("listen to what Maestro and one of its agents say; start it before the rollout")
      .requiredOption("--broker <url>", "Maestro's MQTT broker")
      .requiredOption("--consumer <name>", "the agent's cluster")
      .option(
        "--expect <what>",
        "a number of resources, or a UID or Kind/name that must be seen; may be repeated",
        repeatable,
      )
      .option("--subscribe <filter>", "a topic filter, in place of Maestro's defaults; may be repeated", repeatable),
    `
  kube-progress watch maestro --broker mqtt://localhost --consumer edge-1 --expect Deployment/web --timeout 5m
  kube-progress watch maestro --broker mqtt://localhost --consumer edge-1 --follow --serve`,
  ).action(async (flags: MaestroFlags) => {
    const { watchMaestro } = await import("../sources/maestro/watch.js");
    const { broker, consumer, expect, subscribe: topics } = flags;
    const session = await Session.open(terminal, flags, { title: `maestro ${consumer}` });
    const reports = watchMaestro(broker, consumer, {
      ...common(flags, session),
      ...brokerOptions(flags),
      topics,
      expect: expect?.length === 1 && /^\d+$/.test(expect.join()) ? Number(expect) : expect,
      onListening: () => session.note("listening"),
    });
    process.exitCode = await session.show(reports);
  });

  withWatchFlags(
    watch
      .command("koupleless")
      .description("follow a ModuleDeployment's release in a cluster")
      .argument("<name>", "the ModuleDeployment")
      .option("-n, --namespace <name>", "its namespace (default: the context's)")
      .option("--context <name>", "the kubeconfig's context")
      .option("--kubeconfig <file>", "the kubeconfig"),
    `
  kube-progress watch koupleless cart -n shop --timeout 15m`,
  ).action(async (name: string, flags: KouplelessFlags) => {
    const { watchKoupleless } = await import("../sources/koupleless/watch.js");
    const session = await Session.open(terminal, flags, { title: `koupleless ${name}` });
    const { namespace, context, kubeconfig } = flags;
    const reports = watchKoupleless(name, { ...common(flags, session), namespace, context, kubeconfig });
    process.exitCode = await session.show(reports);
  });
}
