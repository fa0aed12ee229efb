/** The one path of a tool's call, whether it is the command itself or was seen in a script. */

import { relative, resolve } from "node:path";
import {
  catchError,
  concat,
  concatMap,
  identity,
  ignoreElements,
  lastValueFrom,
  map,
  merge,
  type Observable,
  of,
  tap,
  toArray,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import type { PlanChange, Step } from "../../engine/model/change.js";
import { forecastFromDryRun } from "../../forecasts/dry-run.js";
import type { ChildOptions } from "../../io/child.js";
import { startChild } from "../../io/child.js";
import { exactKey, refOf } from "../../kube/identity.js";
import { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { Rollout } from "../../report/schema.js";
import type { CommandLine } from "../../tools/contract/command-line.js";
import type { Call, Driver } from "../../tools/contract/driver.js";
import { driverOf } from "../../tools/drivers.js";
import { PRODUCERS, readCommandLine } from "../../tools/index.js";
import type { Place } from "../cluster/place.js";
import type { Heard } from "../log/decode.js";
import { decodeApplierLog } from "../log/decode.js";
import { cleanError } from "../log/error-text.js";
import { commandEvent } from "../log/script/attribution.js";
import { suspectOf } from "../log/script/script.js";
import type { PlacedStep, WrapperContext } from "./context.js";
import { toLiveSteps } from "./context.js";
import type { OutputReader } from "./output.js";
import { destinationOf, overruled } from "./places.js";

/** A call that acts, as its tool will understand it. */
export interface Understood extends ChildOptions {
  line: CommandLine;
  driver: Driver;
}

/** A call that is ready to be followed. */
export interface Prepared {
  toSteps(heard: Observable<Heard>, reader: OutputReader, given?: Forecast): Observable<PlacedStep>;
}

/** Standard input is kept only to list its objects. Past this size it is passed on unread. */
const MAX_INPUT_BYTES = 128 << 20;

/** Undefined for any other program, and for a call that only reads. */
export async function understand(words: readonly string[], process: ChildOptions): Promise<Understood | undefined> {
  const typed = readCommandLine(words);
  const driver = typed && driverOf(typed);
  if (!driver) return undefined;
  const expanded = await driver.expand?.(typed, process);
  const line = (expanded && readCommandLine(expanded)) ?? typed;
  return line.acts ? { line, driver, cwd: process.cwd, env: process.env } : undefined;
}

/** Adds flags at the end, where they beat any that were typed, but before a `--`. */
export function withFlags(words: readonly string[], flags: readonly string[]): string[] {
  return words.toSpliced(words.includes("--") ? words.indexOf("--") : words.length, 0, ...flags);
}

/** All of a call's standard input, or undefined if it breaks off or is too large to keep. */
export function whole(input: Observable<Uint8Array>): Promise<Uint8Array | undefined> {
  let size = 0;
  const bounded = (chunk: Uint8Array): void => {
    size += chunk.length;
    if (size > MAX_INPUT_BYTES) throw new Error("it is too large");
  };
  return lastValueFrom(input.pipe(tap(bounded), toArray())).then(Buffer.concat, () => undefined);
}

/** Finds out what a call was given, and where it goes. */
export async function prepare(
  understood: Understood,
  { input, wantsForecast }: Pick<Call, "input" | "wantsForecast">,
  context: WrapperContext,
): Promise<Prepared> {
  const { line, driver, cwd, env = process.env } = understood;
  const { options, stopping: signal } = context;
  const began = Date.now();
  const { access, scope } = destinationOf(
    driver.loginOf(line, env),
    understood,
    context.observed ? options : undefined,
  );
  const reached = access instanceof Error ? undefined : access;
  const {
    forecast,
    follow = identity,
    objects,
    mayGoAnywhere,
    rollout,
  } = await driver.prepare({
    ...{ line, cwd, env, input, wantsForecast, signal },
    namespace: reached?.namespace,
    connect: access && (() => context.connect(access)),
    secrets: new Secrets(),
    waits: !!options.wait,
    rehearse: (...flags) => rehearse(withFlags(line.words, flags), understood, signal),
    warn: (message) => options.onWarning({ message }),
  });

  const suspect = suspectOf(line, scope, (path) => locate(path, cwd, options.cwd));
  // In an echo, a `$` is a variable whose value is not known. Here it is part of the name.
  suspect.scope = { ...scope, ...suspect.scope };
  // A failed call is cleared by a later one with the same targets. File names will not do: a retry may use another
  // `mktemp`, and a loop may write other objects to the same file.
  if (objects?.length && line.files.length > 0)
    suspect.targets = [...objects.map((it) => exactKey(refOf(it))).sort(), ...(line.qualifier ? [line.qualifier] : [])];
  const usesNamespace =
    line.files.length === 0 || !objects || objects.some((it) => it.namespace === reached?.namespace);
  const opening: ApplierEvent[] = [
    commandEvent([suspect], undefined),
    ...(reached ? overruled(reached, usesNamespace && !mayGoAnywhere, options) : []).map((message) => ({
      type: "warning" as const,
      message,
    })),
  ];
  for (const event of opening) cleanError(event, options.maxMessageBytes);

  const place: Place | undefined = access && { access, namespaceKnown: !mayGoAnywhere, clusterKnown: true, began };
  // After `apply -f https://…` the objects' namespaces are not known, and `run --namespace` says where they are.
  if (place && reached && mayGoAnywhere && options.namespace)
    Object.assign(place, { access: { ...reached, namespace: options.namespace }, namespaceKnown: true });
  const own: Forecast | undefined = forecast && { ...forecast, unasked: true };
  return {
    toSteps(heard, reader, given) {
      const link = {};
      return concat(opening, heard.pipe(reader.toEvents(suspect, link), follow)).pipe(
        toLiveSteps(context, given ?? own, link),
        map((step) => ({ ...withRollout(step, rollout), place })),
      );
    },
  };
}

/** Gives a Helm upgrade's operation the revision that `helm rollback` should go back to. */
function withRollout(step: Step, rollout: Rollout | undefined): Step {
  if (!rollout) return step;
  const changes = step.changes.flatMap((it): PlanChange[] =>
    it.kind === "add" && it.type === "UpdateRelease"
      ? [it, { kind: "update", key: it.key, progress: { rollout } }]
      : [it],
  );
  return { ...step, changes };
}

/**
 * A path relative to the folder in which `run` started, so that a script's `cd` does not hide a retry. Undefined for
 * standard input or another pipe.
 */
function locate(path: string, cwd = ".", start = "."): string | undefined {
  if (path === "-" || /^\/(?:dev|proc)\//.test(path)) return undefined;
  return /^(?:\/|\w+:)/.test(path) ? path : relative(start, resolve(cwd, path)) || ".";
}

async function rehearse(
  words: readonly string[],
  process: ChildOptions,
  signal: AbortSignal,
): Promise<Forecast | undefined> {
  if (signal.aborted) return undefined;
  const { stdout, stderr, exit, stop } = startChild(words, process, "ignore");
  const stopping = aborted(signal).subscribe(() => stop("SIGKILL"));
  const forecast = merge(stdout.pipe(decodeApplierLog()), stderr.pipe(ignoreElements())).pipe(
    toArray(),
    concatMap(async (events) => ((await exit).code === 0 ? forecastFromDryRun(events, PRODUCERS.traitsOf) : undefined)),
    catchError(() => of(undefined)),
  );
  return lastValueFrom(forecast).finally(() => {
    stopping.unsubscribe();
    stop("SIGKILL");
  });
}
