import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_LIMITS, type Limits } from "../core/limits.js";
import { SCHEMAS, type SchemaName } from "../output/schemas.js";

const OUTPUTS = ["auto", "tty", "plain", "json", "jsonl"] as const;

/** The flags that every command with a report has. */
export interface ReportFlags extends Limits {
  output: (typeof OUTPUTS)[number];
  schema: SchemaName;
  strict?: boolean;
  keepPlans?: number;
  heartbeat: number;
  speed?: number;
  record?: string;
  overwrite?: boolean;
}

const LIMITS: Record<keyof Limits, string> = {
  maxLineBytes: "the longest line or JSON document",
  maxJsonDepth: "the deepest nesting of JSON",
  maxOperations: "the most operations in a report",
  maxMessageBytes: "where a message is cut",
};

export function withReportFlags(command: Command): Command {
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
    .option("--record <file>", "write a recording, which replay reads")
    .option("--overwrite", "let --record replace a file")
    .optionsGroup("Limits:")
    .option("--keep-plans <n>", "keep only the last n plans, and failures that still stand", count);
  for (const [limit, description] of Object.entries(LIMITS) as [keyof Limits, string][]) {
    command.option(`${flagOf(limit)} <n>`, description, count, DEFAULT_LIMITS[limit]);
  }
  return command;
}

export function flagOf(option: string): string {
  return `--${option.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
}

export function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Give a number above 0.");
  return Number(text);
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
/** Timers cannot be set further ahead than this, about 24 days. */
const LONGEST = 2 ** 31 - 1;

/** Milliseconds, from `90`, `90s` or `1m30s`. */
export function duration(text: string): number {
  const parts = [...(/^[\d.]+$/.test(text) ? `${text}s` : text).matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)|./g)];
  const ms = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
  if (parts.length === 0 || !(ms <= LONGEST))
    throw new InvalidArgumentError("Give a time such as 30s or 1m30s, up to 596h.");
  return ms;
}
