/** The flags that commands share, how values are read, and the options that they become. A source gets only its own. */
import { Command, InvalidArgumentError, Option, type OptionValues } from "@commander-js/extra-typings";
import { DEFAULT_LIMITS, InputError, type Limits } from "../core/limits.js";
import { LONGEST_TIMER_MS } from "../core/time.js";
import { messageOf } from "../core/warning.js";
import { SCHEMAS, type SchemaName } from "../report/forms.js";
import type { RunOptions } from "../sources/command/options.js";
import { readTextFile } from "../sources/replay/files.js";
import type { TopicOptions } from "../transport/mqtt/protocol.js";

export const DEFAULT_PORT = 7480;
const OUTPUTS = ["auto", "tty", "plain", "json", "jsonl", "patches"] as const;
const SCHEMA_NAMES = Object.keys(SCHEMAS) as SchemaName[];

const isPort = (text: string): boolean => /^\d{1,5}$/.test(text) && Number(text) <= 65_535;
export const port = numberIf(isPort, "Give a port number. Other arguments go before this flag.");
export const positive = numberIf((text) => Number(text) > 0, "Give a number above 0.");
export const count = numberIf((text) => /^[1-9]\d*$/.test(text), "Give a whole number above 0.");

/** Gives a command a set of shared flags. A set is declared as a command with no name, from which its type follows. */
export function withFlags<Args extends unknown[], Own extends OptionValues, Shared extends OptionValues>(
  command: Command<Args, Own>,
  shared: Command<[], Shared>,
): Command<Args, Own & Shared> {
  for (const option of shared.options) command.addOption(option);
  return command as Command<Args, Own & Shared>;
}

export const TRANSPORT_FLAGS = new Command()
  .optionsGroup("Serving:")
  .option("--host <address>", "the address to serve on; any but loopback needs a token", "127.0.0.1")
  .addOption(new Option("--token <token>", "the bearer token that the API requires").env("KUBE_PROGRESS_TOKEN"))
  .option("--allow-host <name>", "a host name to answer to; may be repeated", repeatable)
  .option("--allow-origin <origin>", "an origin that may read the API; may be repeated", repeatable)
  .option("--max-subscribers <n>", "the most event streams at once (default: 2000)", count)
  .optionsGroup("MQTT (credentials go in the URL, or in KUBE_PROGRESS_MQTT_USERNAME and _PASSWORD):")
  .option("--topic <topic>", "the topic that runs are published under (default: kube-progress)")
  .option("--broker-ca <file>", "the authorities to trust")
  .option("--broker-cert <file>", "a client certificate")
  .option("--broker-key <file>", "its key");

const OUTPUT_FLAGS = new Command()
  .optionsGroup("Output:")
  .addOption(new Option("-o, --output <mode>", "what to print").choices(OUTPUTS).default("auto" as const))
  .addOption(new Option("--schema <name>", "the form of JSON reports").choices(SCHEMA_NAMES).default("full" as const))
  .option("--heartbeat <time>", "how often plain output names what is awaited; 0 for never (default: 30s)", duration)
  .option("--strict", "fail if the applier refused to act on an object")
  .option(
    "--report <file>",
    "also write the final report to a .md, .json, .xml (JUnit) or .html file; may be repeated",
    repeatable,
  )
  .option("--no-github", "in GitHub Actions, write no step summary and no annotations")
  .option("--record <file>", "write a recording, which replay reads")
  .option("--overwrite", "let --record replace a file")
  .addOption(
    new Option("--serve [port]", "serve the run over HTTP, with a page; 0 picks a free port")
      .preset(String(DEFAULT_PORT))
      .argParser(port),
  )
  .option("--publish <url>", "publish the run to an MQTT broker")
  .option("--id <id>", "the run's id, also on a server or a broker")
  .option("--title <text>", "the run's title");

/** For every command with a report. */
export const REPORT_FLAGS = withFlags(OUTPUT_FLAGS, TRANSPORT_FLAGS)
  .optionsGroup("Limits:")
  .option("--keep-plans <n>", "keep only the last n plans, and failures that still stand", count)
  .option("--max-line-bytes <n>", "the longest line or JSON document", count, DEFAULT_LIMITS.maxLineBytes)
  .option("--max-json-depth <n>", "the deepest nesting of JSON", count, DEFAULT_LIMITS.maxJsonDepth)
  .option("--max-operations <n>", "the most operations in a report", count, DEFAULT_LIMITS.maxOperations)
  .option("--max-message-bytes <n>", "where a message is cut", count, DEFAULT_LIMITS.maxMessageBytes);

/** For all of those but `replay`. */
export const LIVE_FLAGS = withFlags(new Command(), REPORT_FLAGS)
  .optionsGroup("Output:")
  .option("--label <key=value>", "a label for the run, such as service=shop; may be repeated", labels);

/** For `run` and `status`. Each needs flags of its own, since a flag keeps the heading that it is first put under. */
export const judgingFlags = () =>
  new Command()
    .option(
      "--settle <time>",
      "how long a workload must stay ready to count (default: 5s, or 15s with no probe)",
      duration,
    )
    .option("--logs", "add the failing container's last lines to its cause")
    .option("--health <file>", "rules of your own for when a kind is ready, as Flux's healthCheckExprs")
    .option("--ignore <kind/name>", "do not wait for this object; * stands for any text; may be repeated", repeatable);

export type TransportFlags = ReturnType<typeof TRANSPORT_FLAGS.opts>;
/** With `--speed`, which only `replay` has. */
export type ReportFlags = ReturnType<typeof LIVE_FLAGS.opts> & { speed?: number };
/** With where to look and how long to wait, which `run` and `status` each describe in their own words. */
type JudgingFlags = ReturnType<ReturnType<typeof judgingFlags>["opts"]> &
  Pick<RunOptions, "kubeconfig" | "context" | "namespace" | "wait" | "failFast"> & { timeout?: number };

export function isForMachines({ output }: ReportFlags): boolean {
  return output === "json" || output === "jsonl" || output === "patches";
}

export function reportOptions(flags: ReportFlags): Limits & Pick<RunOptions, "strict" | "keepPlans"> {
  const { strict, keepPlans, maxLineBytes, maxJsonDepth, maxOperations, maxMessageBytes } = flags;
  return { strict, keepPlans, maxLineBytes, maxJsonDepth, maxOperations, maxMessageBytes };
}

export async function judgingOptions(flags: ReportFlags & JudgingFlags): Promise<RunOptions> {
  const { kubeconfig, context, namespace, logs, ignore, wait, failFast, settle: settleMs, timeout: timeoutMs } = flags;
  const health = flags.health === undefined ? undefined : await readHealthRules(flags.health);
  const judging = { logs, ignore, wait, failFast, settleMs, timeoutMs, health };
  return { ...reportOptions(flags), kubeconfig, context, namespace, ...judging };
}

async function readHealthRules(path: string): Promise<RunOptions["health"]> {
  const { compileHealthRules } = await import("../kube/health/rules.js");
  return compileHealthRules(readTextFile(path)).catch((error) => {
    throw new InputError(`${path}: ${messageOf(error)}`);
  });
}

export function brokerOptions({ topic, brokerCa, brokerCert, brokerKey }: TransportFlags): TopicOptions {
  const [ca, cert, key] = [brokerCa, brokerCert, brokerKey].map((path) => path && readTextFile(path));
  const { KUBE_PROGRESS_MQTT_USERNAME: username, KUBE_PROGRESS_MQTT_PASSWORD: password } = process.env;
  return { topic, ca, cert, key, username, password };
}

function numberIf(isValid: (text: string) => boolean, advice: string): (text: string) => number {
  return (text) => {
    if (!isValid(text)) throw new InvalidArgumentError(advice);
    return Number(text);
  };
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function labels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError("Give KEY=VALUE, such as service=shop.");
  return { ...earlier, [key]: value };
}

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Milliseconds, from `90`, `90s` or `1m30s`. */
export function duration(text: string): number {
  const parts = [...(/^[\d.]+$/.test(text) ? `${text}s` : text).matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)|./g)];
  const ms = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
  if (parts.length === 0 || !(ms <= LONGEST_TIMER_MS))
    throw new InvalidArgumentError("Give a time such as 30s or 1m30s, up to 596h.");
  return ms;
}
