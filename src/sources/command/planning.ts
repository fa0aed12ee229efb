import { statSync } from "node:fs";
import { resolve } from "node:path";
import { lastValueFrom, takeUntil, timeout } from "rxjs";
import { aborted } from "../../core/channel.js";
import type { Limits } from "../../core/limits.js";
import { type ChildOptions, outputOf } from "../../io/child.js";
import type { Forecast } from "../../mapping/forecast.js";
import { manifestFiles, readDocuments } from "../../plans/folder.js";
import { type Applier, forecastFromManifests } from "../../plans/manifests.js";
import { originOf } from "../../plans/origin.js";
import { parseManifests } from "../../plans/yaml.js";
import type { CommandLine } from "../../tools/contract/command-line.js";
import { readCommandLine } from "../../tools/index.js";
import { asKptInvocation } from "../../tools/kpt/driver.js";
import { planForKpt } from "../../tools/kpt/plan.js";
import { type Plan, readForecast } from "../channel/given-plan.js";
import type { ObserveOptions } from "./observing.js";

export interface PlanningOptions extends ChildOptions, Limits, ObserveOptions {
  plan?: Plan | false;
  /** Stops the planning. */
  signal?: AbortSignal;
}

/** A kustomization can fetch remote bases, and the command should not wait on that for ever. */
const RENDER_MS = 30_000;

/**
 * The user's plan, or else the one that kpt's package or the arguments of `kubectl apply` give. Rejects only if the
 * user's plan cannot be read, with an InputError.
 */
export async function planFor(
  command: readonly string[],
  options: PlanningOptions,
  warn: (message: string) => void,
): Promise<Forecast | undefined> {
  const { plan, cwd = "." } = options;
  if (plan === false) return undefined;
  const invocation = readCommandLine(command);
  const kubectl = invocation?.tool === "kubectl" ? invocation : undefined;
  const applier = applierOf(invocation);
  const kustomization = kubectl?.args.get("-k", "--kustomize");

  const render = async (folder: string): Promise<Forecast | undefined> => {
    try {
      const rendering = outputOf([(kubectl && command[0]) || "kubectl", "kustomize", folder], options);
      const { exit, stdout } = await lastValueFrom(
        rendering.pipe(timeout(RENDER_MS), takeUntil(aborted(options.signal))),
      );
      if (exit.code !== 0) throw new Error("kubectl kustomize failed");
      return forecastFromManifests(parseManifests(stdout, folder), applier);
    } catch {
      warn(`going on without a plan: kubectl kustomize could not render ${folder}`);
      return undefined;
    }
  };

  if (plan !== undefined) {
    const origin = Array.isArray(plan) ? originOf(plan[0]) : undefined;
    const rendered =
      origin?.kustomization || (origin && kustomization && origin.folder === resolve(cwd, kustomization));
    return rendered ? render(origin.folder) : readForecast(plan, options, applier);
  }

  const kpt = asKptInvocation(command);
  if (kpt) return unasked(await planForKpt(kpt, options, warn));
  if (kubectl?.verb !== "apply" || !kubectl.acts || kubectl.operands.length > 0) return undefined;
  if (kubectl.args.get("-l", "--selector")) return undefined;
  const forecast = kustomization ? await render(kustomization) : fromFiles(kubectl, cwd);
  return forecast?.objects().length ? unasked(forecast) : undefined;
}

const unasked = (forecast: Forecast | undefined): Forecast | undefined => forecast && { ...forecast, unasked: true };

function applierOf(invocation: CommandLine | undefined): Applier | undefined {
  if (invocation?.tool !== "kubectl") return invocation?.tool === "kpt" ? { appliesFiles: false } : undefined;
  return {
    appliesFiles: true,
    recursive: invocation.args.isOn("-R", "--recursive"),
    namespace: invocation.scope.namespace,
  };
}

/** Undefined unless every `-f` is a regular file or a folder that can be read. kubectl will say what is wrong. */
function fromFiles(kubectl: CommandLine, cwd: string): Forecast | undefined {
  const applier = applierOf(kubectl);
  const names = kubectl.args.all("-f", "--filename").flatMap((it) => it.split(","));
  const paths = names.map((it) => resolve(cwd, it));
  // `/dev/stdin` can be a regular file, and yet share its position with kubectl's.
  if (names.includes("-") || paths.some((it) => /^\/(?:dev\/(?:stdin|fd\/)|proc\/)/.test(it))) return undefined;
  try {
    const files = paths.flatMap((path) =>
      statSync(path).isDirectory() ? manifestFiles(path, !!applier?.recursive).map((it) => it.path) : path,
    );
    if (!files.every((it) => statSync(it).isFile())) return undefined;
    return forecastFromManifests(files.flatMap(readDocuments), applier);
  } catch {
    return undefined;
  }
}
