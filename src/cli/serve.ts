import { Command } from "@commander-js/extra-typings";
import { finalize, lastValueFrom, mergeMap, takeUntil } from "rxjs";
import { parseBrokerUrl } from "../io/broker.js";
import { terminal, warn } from "./display.js";
import { brokerOptions, count, DEFAULT_PORT, duration, port, TRANSPORT_FLAGS, withFlags } from "./options.js";
import { signals } from "./signals.js";

const EXAMPLES = `
Examples:
  kube-progress serve --broker mqtt://localhost
  KUBE_PROGRESS_TOKEN=… kube-progress serve --broker mqtts://broker.example.com --host 0.0.0.0`;

export const command = new Command("serve")
  .description("serve every run that is published to an MQTT broker")
  .requiredOption("--broker <url>", "the broker that runs are published to")
  .option("--port <port>", "the port to serve on; 0 picks a free one", port, DEFAULT_PORT)
  .option(
    "--max-runs <n>",
    "how many reports to hold in memory; older ones are fetched when opened (default: 100)",
    count,
  )
  .option("--grace <time>", "how long a publisher that is cut off has to come back (default: 15s)", duration)
  .addHelpText("after", EXAMPLES);

withFlags(command, TRANSPORT_FLAGS).action(async (flags) => {
  const { listen } = await import("./listen.js");
  const { BrokerArchive } = await import("../transport/mqtt/follow-broker.js");
  const { broker, maxRuns, grace: graceMs } = flags;
  const { address } = parseBrokerUrl(broker);
  const archive = new BrokerArchive(broker, { ...brokerOptions(flags), maxRuns, graceMs, onWarning: warn });
  const listener = await listen(flags.port, flags, archive);
  terminal.err(`serving the runs of ${address} at ${listener.url}`);

  // When serving stops, each run is removed too. Its streams close with no end event, so clients move on to another copy.
  const serving = archive.runs.pipe(
    mergeMap((run) => run.removed.pipe(finalize(listener.add(run.reports, run).remove))),
    takeUntil(signals),
  );
  await lastValueFrom(serving, { defaultValue: undefined }).finally(listener.close);
});
