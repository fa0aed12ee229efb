/** kubectl's file of preferences, which can give any flag a default, and define aliases. */

import { basename } from "node:path";
import * as z from "zod";
import type { ChildOptions } from "../../io/child.js";
import { readKuberc } from "../../io/kubernetes/kuberc.js";
import type { CommandLine } from "../contract/command-line.js";
import { askProgram } from "../contract/lookups.js";
import { HARMLESS } from "./syntax.js";

const words = z.array(z.string()).catch([]);
const options = z.array(z.object({ name: z.string(), default: z.coerce.string() })).catch([]);
// v1alpha1 says `flags` and `overrides`.
const entry = z.object({ command: z.string(), options, flags: options, prependArgs: words, appendArgs: words });
const entries = z.array(entry.extend({ name: z.string().optional() })).catch([]);
const kubercSchema = z.object({ defaults: entries, overrides: entries, aliases: entries });

const VERSION_MS = 5000;
/** Each program's version is asked for once, since a script may call it a hundred times. */
const minorVersions = new Map<string, Promise<number>>();

/** The command line as kubectl will see it, or undefined if its kuberc changes nothing. */
export async function withKuberc(line: CommandLine, process: ChildOptions): Promise<string[] | undefined> {
  const { env = globalThis.process.env } = process;
  const [program = ""] = line.words;
  if (basename(program) === "oc") return undefined;
  // If the file is broken, kubectl will say so.
  const wordsBy = (path: string | undefined) => applied(line, kubercSchema.safeParse(readKuberc(path, process)).data);
  const flag = line.args.get("--kuberc");
  const usual = wordsBy(flag);
  const byVariable = env.KUBERC && !flag ? wordsBy(env.KUBERC) : usual;
  if (!usual && !byVariable) return undefined;

  // kubectl 1.33 reads a kuberc only if asked to, and the variable `KUBERC` can name the file from 1.35 on.
  if (!minorVersions.has(program)) minorVersions.set(program, minorVersionOf(program, process));
  const minor = (await minorVersions.get(program)) as number;
  if (minor < 33 || (minor === 33 && env.KUBECTL_KUBERC !== "true")) return undefined;
  return minor < 35 ? usual : byVariable;
}

function applied(line: CommandLine, kuberc: z.infer<typeof kubercSchema> | undefined): string[] | undefined {
  if (!kuberc) return undefined;
  const { args, acts, words: typed } = line;
  const [first = ""] = args.operands;
  const alias = acts || HARMLESS.has(first) ? undefined : kuberc.aliases.find(({ name }) => name === first);
  const isOfLine = ({ command }: { command: string }): boolean =>
    // `create deployment` is not `create`.
    `${args.operands.join(" ")} `.startsWith(`${command} `) &&
    (command === line.verb) !== (first === "create" && line.operands.length > 0);
  const matching = alias ? [alias] : [...kuberc.defaults, ...kuberc.overrides].filter(isOfLine);
  if (matching.length === 0) return undefined;

  // Of a repeated flag the last counts, so a later entry beats an earlier one, and what was typed beats both.
  const defaults = matching
    .flatMap((it) => [...it.options, ...it.flags])
    .filter(({ name }) => args.get(`--${name}`) === undefined)
    .map((it) => `--${it.name}=${it.default}`);
  if (!alias) return typed.toSpliced(1, 0, ...defaults);
  const spelt = typed.toSpliced(typed.indexOf(first, 1), 1, ...alias.command.split(" "), ...alias.prependArgs);
  return [...spelt.toSpliced(1, 0, ...defaults), ...alias.appendArgs];
}

/** kubectl's minor version. If it will not say, it is taken to be new enough to read a kuberc. */
async function minorVersionOf(program: string, process: ChildOptions): Promise<number> {
  const answer = await askProgram(VERSION_MS, [program, "version", "--client", "-o", "json"], process);
  return Number(/"minor": ?"(\d+)/.exec(answer ?? "")?.[1] ?? Infinity);
}
