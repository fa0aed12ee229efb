import { statSync } from "node:fs";
import { resolve } from "node:path";
import { lastValueFrom, takeUntil, timeout } from "rxjs";
import { aborted } from "../../core/channel.js";
import { manifestFiles, readDocuments } from "../../forecasts/folder.js";
import type { Applier } from "../../forecasts/manifests.js";
import { forecastFromManifests } from "../../forecasts/manifests.js";
import { parseManifests } from "../../forecasts/yaml.js";
import { outputOf } from "../../io/child.js";
import { readText } from "../../io/log/lines.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call } from "../contract/driver.js";

/** A kustomization can fetch remote bases, and the command should not wait on that for ever. */
const RENDER_MS = 30_000;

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
  const documentsIn = (name: string): unknown[] => {
    if (name === "-" && input) return parseManifests(readText(input, {}), "standard input");
    const path = resolve(cwd, name);
    // `/dev/stdin` can be a regular file, and yet share its position with kubectl's.
    if (name === "-" || /^\/(?:dev\/(?:stdin|fd\/)|proc\/)/.test(path)) throw new Error("it is kubectl's to read");
    const files = statSync(path).isDirectory() ? manifestFiles(path, !!applier.recursive).map((it) => it.path) : [path];
    if (!files.every((it) => statSync(it).isFile())) throw new Error("reading a pipe would drain it");
    return files.flatMap(readDocuments);
  };
  try {
    return forecastFromManifests(line.files.flatMap(documentsIn), applier);
  } catch {
    return undefined;
  }
}

export async function renderKustomization(
  kubectl: string,
  folder: string,
  applier: Applier | undefined,
  call: Pick<Call, "cwd" | "env" | "signal" | "warn">,
): Promise<Forecast | undefined> {
  try {
    const rendering = outputOf([kubectl, "kustomize", folder], call);
    const { exit, stdout } = await lastValueFrom(rendering.pipe(timeout(RENDER_MS), takeUntil(aborted(call.signal))));
    if (exit.code !== 0) throw new Error("kubectl kustomize failed");
    return forecastFromManifests(parseManifests(stdout, folder), applier);
  } catch {
    call.warn(`going on without a plan: kubectl kustomize could not render ${folder}`);
    return undefined;
  }
}
