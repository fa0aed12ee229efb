/** The flags that commands share, and the options that they become. No source is given flags that are not its own. */
import { type Command, Option } from "commander";
import { DEFAULT_LIMITS, InputError, type Limits } from "../core/limits.js";
import { messageOf } from "../core/warning.js";
import { SCHEMAS, type SchemaName } from "../report/forms.js";
import type { RunOptions } from "../sources/command/options.js";
import { readTextFile } from "../sources/replay/files.js";
import type { TopicOptions } from "../transport/mqtt/protocol.js";
import { count, duration, labels, port, repeatable } from "./values.js";

const OUTPUTS = ["auto", "tty", "plain", "json", "jsonl", "patches"] as const;

/** The flags that every command with a report has. */
export interface ReportFlags extends Limits, ServerFlags, BrokerFlags {
  output: (typeof OUTPUTS)[number];
  schema: SchemaName;
  strict?: boolean;
  keepPlans?: number;
  heartbeat: number;
  speed?: number;
  report?: string[];
  github: boolean;
  record?: string;
  overwrite?: boolean;
  serve?: number;
  publish?: string;
  id?: string;
  title?: string;
  label?: Record<string, string>;
}

export interface ServerFlags {
  host: string;
  token?: string;
  allowHost?: string[];
  allowOrigin?: string[];
  maxSubscribers?: number;
  maxRuns?: number;
}

export interface BrokerFlags {
  topic?: string;
  brokerCa?: string;
  brokerCert?: string;
  brokerKey?: string;
}

export const DEFAULT_PORT = 7480;

const LIMITS: Record<keyof Limits, string> = {
  maxLineBytes: "the longest line or JSON document",
  maxJsonDepth: "the deepest nesting of JSON",
  maxOperations: "the most operations in a report",
  maxMessageBytes: "where a message is cut",
};

export function withReportFlags(command: Command, isLive = true): Command {
  command
    .optionsGroup("Output:")
    .addOption(new Option("-o, --output <mode>", "what to print").choices(OUTPUTS).default("auto"))
    .addOption(new Option("--schema <name>", "the form of JSON reports").choices(Object.keys(SCHEMAS)).default("full"))
    .addOption(
      new Option("--heartbeat <time>", "how often plain output names what is awaited; 0 for never")
        .argParser(duration)
        .default(30_000, "30s"),
    )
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
  if (isLive)
    command.option("--label <key=value>", "a label for the run, such as service=shop; may be repeated", labels);
  withBrokerFlags(withServerFlags(command))
    .optionsGroup("Limits:")
    .option("--keep-plans <n>", "keep only the last n plans, and failures that still stand", count);
  for (const [limit, description] of Object.entries(LIMITS) as [keyof Limits, string][]) {
    command.option(`${flagOf(limit)} <n>`, description, count, DEFAULT_LIMITS[limit]);
  }
  return command;
}

export function reportOptions(flags: ReportFlags): Limits & Pick<ReportFlags, "strict" | "keepPlans"> {
  const { strict, keepPlans, maxLineBytes, maxJsonDepth, maxOperations, maxMessageBytes } = flags;
  return { strict, keepPlans, maxLineBytes, maxJsonDepth, maxOperations, maxMessageBytes };
}

/** Where `run` and `status` look, how they judge objects, and how long they wait. */
type Judging = Pick<RunOptions, "kubeconfig" | "context" | "namespace" | "logs" | "ignore" | "wait" | "failFast">;

export interface JudgingFlags extends ReportFlags, Judging {
  settle?: number;
  timeout?: number;
  health?: string;
}

export function withJudgingFlags(command: Command): Command {
  return command
    .option(
      "--settle <time>",
      "how long a workload must stay ready to count (default: 5s, or 15s with no probe)",
      duration,
    )
    .option("--logs", "add the failing container's last lines to its cause")
    .option("--health <file>", "rules of your own for when a kind is ready, as Flux's healthCheckExprs")
    .option("--ignore <kind/name>", "do not wait for this object; * stands for any text; may be repeated", repeatable);
}

export async function judgingOptions(flags: JudgingFlags): Promise<RunOptions> {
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

export function withServerFlags(command: Command): Command {
  return command
    .optionsGroup("Serving:")
    .option("--host <address>", "the address to serve on; any but loopback needs a token", "127.0.0.1")
    .addOption(new Option("--token <token>", "the bearer token that the API requires").env("KUBE_PROGRESS_TOKEN"))
    .option("--allow-host <name>", "a host name to answer to; may be repeated", repeatable)
    .option("--allow-origin <origin>", "an origin that may read the API; may be repeated", repeatable)
    .option("--max-subscribers <n>", "the most event streams at once (default: 2000)", count);
}

export function withBrokerFlags(command: Command): Command {
  return command
    .optionsGroup("MQTT (credentials go in the URL, or in KUBE_PROGRESS_MQTT_USERNAME and _PASSWORD):")
    .option("--topic <topic>", "the topic that runs are published under (default: kube-progress)")
    .option("--broker-ca <file>", "the authorities to trust")
    .option("--broker-cert <file>", "a client certificate")
    .option("--broker-key <file>", "its key");
}

export function brokerOptions({ topic, brokerCa, brokerCert, brokerKey }: BrokerFlags): TopicOptions {
  const [ca, cert, key] = [brokerCa, brokerCert, brokerKey].map((path) => path && readTextFile(path));
  const { KUBE_PROGRESS_MQTT_USERNAME: username, KUBE_PROGRESS_MQTT_PASSWORD: password } = process.env;
  return { topic, ca, cert, key, username, password };
}

export function flagOf(option: string): string {
  return `--${option.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
}
