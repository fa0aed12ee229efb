/** Reads the files that kubectl is given. */

import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../../core/attempt.js";
import { parseManifests } from "../../core/yaml.js";
import { manifestFiles, readRegularFile } from "../../forecasts/folder.js";
import { type Applier, forecastFromManifests } from "../../forecasts/manifests.js";
import { readText } from "../../io/log/bytes.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call } from "../contract/driver.js";
import { askProgram } from "../contract/lookups.js";

/** A kustomization can fetch remote bases, and the command should not wait on that for ever. */
const RENDER_MS = 30_000;
/** The server takes no larger Secret. */
const MAX_SECRET_BYTES = 1 << 20;

export function applierOf({ args, scope }: CommandLine): Applier {
  return {
    appliesFiles: true,
    recursive: args.isOn("-R", "--recursive"),
    namespace: scope.namespace,
    kustomization: args.get("-k", "--kustomize"),
  };
}

/** What a call's `-f` or `-k` holds. Undefined unless all of it can be read: kubectl will say what is wrong. */
export async function readManifests(call: Call): Promise<Forecast | undefined> {
  const { line, cwd = "." } = call;
  const applier = applierOf(line);
  applier.namespace ??= call.namespace;
  if (applier.kustomization) return renderKustomization(line.words[0] ?? "", applier.kustomization, applier, call);

  const input = await call.input;
  const filesOf = (name: string): string[] => {
    if (name === "-") return [name];
    const path = resolve(cwd, name);
    return attempt(() => manifestFiles(path, !!applier.recursive).map((it) => it.path)) ?? [path];
  };
  const documentsIn = (path: string): unknown[] | undefined => {
    const text = path === "-" ? input && readText(input) : readRegularFile(path);
    return text === undefined ? undefined : parseManifests(text, path);
  };
  const files = line.files.flatMap(filesOf).map((path) => attempt(() => documentsIn(path)));
  // kubectl applies what it can read, so one bad file must not hide the Secrets in the others.
  const documents = files.flatMap((it) => it ?? []);
  call.secrets.learnManifests(documents);
  return files.includes(undefined) ? undefined : attempt(() => forecastFromManifests(documents, applier));
}

export async function renderKustomization(
  program: string | undefined,
  folder: string,
  applier: Applier | undefined,
  call: Pick<Call, "cwd" | "env" | "signal" | "warn" | "secrets">,
): Promise<Forecast | undefined> {
  const rendered = await askProgram(RENDER_MS, [program ?? "kubectl", "kustomize", folder], call);
  const documents = attempt(() => parseManifests(rendered ?? "", folder)) ?? [];
  call.secrets.learnManifests(documents);
  const forecast = attempt(() => forecastFromManifests(documents, applier));
  if (!forecast) call.warn(`going on without a plan: kubectl kustomize could not render ${folder}`);
  return forecast;
}

/** Learns what `kubectl create secret` is about to read from files. kubectl will say if one cannot be read. */
export function learnSecretFiles({ line, cwd = ".", env = process.env, secrets }: Call): void {
  if (line.verb !== "create" || line.operands[0] !== "secret") return;
  const read = (path: string): string => attempt(() => readRegularFile(resolve(cwd, path), MAX_SECRET_BYTES)) ?? "";

  for (const source of line.args.list("--from-file", "--key")) {
    const path = resolve(cwd, source.slice(source.indexOf("=") + 1));
    const files = attempt(() => readdirSync(path).map((it) => join(path, it))) ?? [path];
    for (const file of files) secrets.learn(read(file));
  }
  // A name with no value stands for the variable of that name.
  for (const path of line.args.list("--from-env-file"))
    for (const [, name = "", value] of read(path).matchAll(/^[ \t]*([^\s#=]+)(?:=(.*))?$/gm))
      secrets.learn(value ?? env[name] ?? "");
}
