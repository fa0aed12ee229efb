import { Command } from "@commander-js/extra-typings";
import type { WatchKouplelessOptions } from "../sources/koupleless/watch.js";
import { brokerOptions, duration, LIVE_FLAGS, repeatable, reportOptions, withFlags } from "./options.js";
import { runSession } from "./session.js";
import { interruption } from "./signals.js";

const WATCH_FLAGS = withFlags(new Command(), LIVE_FLAGS)
  .optionsGroup("Options:")
  .option("--timeout <time>", "fail work that takes longer than this, such as 10m", duration)
  .option("--follow", "go on after the first verdict, until interrupted");

function watchOptions(flags: ReturnType<typeof WATCH_FLAGS.opts>): Omit<WatchKouplelessOptions, "namespace"> {
  const { follow, timeout } = flags;
  return { ...reportOptions(flags), follow, timeoutMs: timeout || undefined, signal: interruption() };
}

const MAESTRO_EXAMPLES = `
Examples:
  kube-progress watch maestro --broker mqtt://localhost --consumer edge-1 --expect Deployment/web --timeout 5m
  kube-progress watch maestro --broker mqtt://localhost --consumer edge-1 --follow --serve`;

export const command = new Command("watch").description("follow Maestro on a broker, or Koupleless in a cluster");

const maestro = command
  .command("maestro")
  .description("listen to what Maestro and one of its agents say; start it before the rollout")
  .requiredOption("--broker <url>", "Maestro's MQTT broker")
  .requiredOption("--consumer <name>", "the agent's cluster")
  .option(
    "--expect <what>",
    "a number of resources, or a UID or Kind/name that must be seen; may be repeated",
    repeatable,
  )
  .option("--subscribe <filter>", "a topic filter, in place of Maestro's defaults; may be repeated", repeatable)
  .addHelpText("after", MAESTRO_EXAMPLES);
withFlags(maestro, WATCH_FLAGS).action((flags) =>
  runSession(flags, { title: `maestro ${flags.consumer}` }, async ({ note, onWarning }, run) => {
    const { watchMaestro } = await import("../sources/maestro/watch.js");
    const { broker, consumer, expect: given, subscribe: topics } = flags;
    const expect = given?.length === 1 && /^\d+$/.test(given.join()) ? Number(given) : given;
    const options = { ...run, ...watchOptions(flags), ...brokerOptions(flags), topics, expect, onWarning };
    return watchMaestro(broker, consumer, { ...options, onListening: () => note("listening") });
  }),
);

const koupleless = command
  .command("koupleless")
  .description("follow a ModuleDeployment's release in a cluster")
  .argument("<name>", "the ModuleDeployment")
  .option("-n, --namespace <name>", "its namespace (default: the context's)")
  .option("--context <name>", "the kubeconfig's context")
  .option("--kubeconfig <file>", "the kubeconfig")
  .addHelpText("after", "\nExamples:\n  kube-progress watch koupleless cart -n shop --timeout 15m");
withFlags(koupleless, WATCH_FLAGS).action((name, flags) =>
  runSession(flags, { title: `koupleless ${name}` }, async ({ onWarning }, run) => {
    const { watchKoupleless } = await import("../sources/koupleless/watch.js");
    const { namespace, context, kubeconfig } = flags;
    return watchKoupleless(name, { ...run, ...watchOptions(flags), namespace, context, kubeconfig, onWarning });
  }),
);
