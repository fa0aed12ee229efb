import type { Command } from "commander";
import { lastValueFrom, takeUntil, tap } from "rxjs";
import type { Warning } from "../core/warning.js";
import { parseBrokerUrl } from "../io/broker.js";
import type { Terminal } from "../io/terminal.js";
import {
  type BrokerFlags,
  brokerOptions,
  DEFAULT_PORT,
  type ServerFlags,
  withBrokerFlags,
  withServerFlags,
} from "./options.js";
import { formatWarning } from "./session.js";
import { signals } from "./signals.js";
import { count, duration, port } from "./values.js";

export function addServe(program: Command, terminal: Terminal): void {
  const command = program
    .command("serve")
    .description("serve every run that is published to an MQTT broker")
    .requiredOption("--broker <url>", "the broker that runs are published to")
    .option("--port <port>", "the port to serve on; 0 picks a free one", port, DEFAULT_PORT)
    .option(
      "--max-runs <n>",
      "how many reports to hold in memory; older ones are fetched when opened (default: 100)",
      count,
    )
    .option("--grace <time>", "how long a publisher that is cut off has to come back (default: 15s)", duration)
    .addHelpText(
      "after",
      `
Examples:
  kube-progress serve --broker mqtt://localhost
  KUBE_PROGRESS_TOKEN=… kube-progress serve --broker mqtts://broker.example.com --host 0.0.0.0`,
    );

  withBrokerFlags(withServerFlags(command)).action(
    async (flags: ServerFlags & BrokerFlags & { broker: string; port: number; grace?: number }) => {
      const [{ listen }, { BrokerArchive }] = await Promise.all([
        import("./listen.js"),
        import("../transport/mqtt/follow-broker.js"),
      ]);
      const { address } = parseBrokerUrl(flags.broker);
      const options = {
        ...brokerOptions(flags),
        maxRuns: flags.maxRuns,
        graceMs: flags.grace,
        onWarning: (it: Warning) => terminal.err(formatWarning(it)),
      };
      const archive = new BrokerArchive(flags.broker, options);
      const listener = await listen(flags.port, flags, archive);
      terminal.err(`serving the runs of ${address} at ${listener.url}`);

      const served = new Set<() => void>();
      const serving = archive.runs.pipe(
        tap((run) => {
          const { remove } = listener.add(run.reports, run);
          served.add(remove);
          run.removed.subscribe(() => served.delete(remove) && remove());
        }),
        takeUntil(signals),
      );
      try {
        await lastValueFrom(serving, { defaultValue: undefined });
      } finally {
        // Their streams close with no end event, so clients move on to another copy.
        for (const remove of served) remove();
        await listener.close();
      }
    },
  );
}
