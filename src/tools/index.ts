import { InputError } from "../core/limits.js";
import type { Producers } from "../mapping/traits.js";
import { CHANNEL, cliUtils } from "./cli-utils/tool.js";
import { configSync } from "./config-sync/tool.js";
import { type CommandLine, parseArguments, type Syntax } from "./contract/command-line.js";
import type { Dialect } from "./contract/dialect.js";
import type { DialectName, Tool } from "./contract/tool.js";
import { helm } from "./helm/tool.js";
import { kpt } from "./kpt/tool.js";
import { kubectl } from "./kubectl/tool.js";

/** A line goes to the first dialect that knows it. Helm leads, since the manifests that it prints may hold any lines. */
export const TOOLS: readonly Tool[] = [helm, kpt, kubectl, configSync, cliUtils];

export const DIALECTS: ReadonlyMap<string, Dialect> = new Map(TOOLS.flatMap((it) => Object.entries(it.dialects)));

/** The dialect of that name, or all of them. */
export function dialectsFor(format: DialectName | undefined): Dialect[] {
  if (!format) return [...DIALECTS.values()];
  const dialect = DIALECTS.get(format);
  if (!dialect) throw new InputError(`unknown format "${format}": use one of ${[...DIALECTS.keys()].join(", ")}`);
  return [dialect];
}

const TRAITS = new Map(TOOLS.flatMap((it) => Object.entries(it.producers)));
const MAPPERS = TOOLS.flatMap((it) => it.mapper ?? []);

export const PRODUCERS: Producers = {
  traitsOf: (producer) => (producer && TRAITS.get(producer)) || CHANNEL,
  mapperFor: (event) => MAPPERS.find((it) => it.claims(event)),
};

/** The producer whose runs have no markers. An event that we make up takes it, so that no marker is then missed. */
export const UNMARKED: string = kubectl.name;

export const SYNTAXES: readonly Syntax[] = TOOLS.flatMap((it) => it.syntax ?? []);

const BY_PROGRAM = new Map(TOOLS.flatMap((tool) => (tool.syntax?.programs ?? []).map((name) => [name, tool])));

/** Which tool a program is, by its name or path. `helm3` and `microk8s.kubectl` count. */
export function toolOf(program: string): Tool | undefined {
  return BY_PROGRAM.get(/(?:^|[/\\.])([a-z]+)[34]?$/.exec(program.slice(-32).replace(/\.exe$/, ""))?.[1] ?? "");
}

/** Undefined for a program that is no tool's. */
export function readCommandLine(words: readonly string[]): CommandLine | undefined {
  const { name = "", syntax } = toolOf(words[0] ?? "") ?? {};
  if (!syntax) return undefined;
  const args = parseArguments(words.slice(1), syntax);
  return { tool: name, syntax, words, args, ...syntax.read(args) };
}
