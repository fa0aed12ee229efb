/** The one path of a tool's call, whether it is the command itself or was seen in a script. */

import { relative, resolve } from "node:path";
import { concat, identity, lastValueFrom, map, type Observable, of, takeUntil, tap, toArray } from "rxjs";
import { aborted, collect } from "../../../core/channel.js";
import { InputError } from "../../../core/limits.js";
import type { PlanChange, Step } from "../../../engine/model/change.js";
import { forecastFromDryRun } from "../../../forecasts/dry-run.js";
import { type ChildOptions, outputOf } from "../../../io/child.js";
import { exactKey, type Identifier, refOf, SCOPE_PARTS, type Scope } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import type { Forecast } from "../../../mapping/forecast.js";
import type { Rollout } from "../../../report/schema.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import type { Call, Driver, Purpose } from "../../../tools/contract/driver.js";
import { driverOf } from "../../../tools/drivers.js";
import { PRODUCERS, readCommandLine } from "../../../tools/index.js";
import type { DeployNews } from "../../cluster/news.js";
import type { Actor } from "../../cluster/work.js";
import { decodeApplierLog } from "../../log/decode.js";
import { cleanError } from "../../log/error-text.js";
import { toLiveSteps, type WrapperContext } from "../context.js";
import type { Piece } from "../reading.js";
import { type Tolerates, withEnding } from "./ending.js";
import { type Destination, destinationOf, namespaceWarning, placeOf } from "./places.js";
import { readCall } from "./reader.js";

/** A call that acts, as its tool will understand it. */
export interface ToolCall extends ChildOptions {
  line: CommandLine;
  driver: Driver;
  purpose: Purpose;
}

/** A call that may run, and where it goes. */
export type AdmittedCall = ToolCall & Destination;

/** Turns a call's output and its exit into steps. `given` is the user's forecast, which beats the call's own. */
export type ToNews = (
  output: Observable<Piece | EventOf<"exit">>,
  controls: Pick<Actor, "side" | "interrupt"> & { tolerates?: Tolerates },
  given?: Forecast,
) => Observable<DeployNews & { is: "step" }>;

/** Standard input is kept only to list its objects. Past this size it is passed on unread. */
const MAX_INPUT_BYTES = 128 << 20;

/** Undefined for any other program, and for a call that only reads. */
export async function parseCall(words: readonly string[], process: ChildOptions): Promise<ToolCall | undefined> {
  const typed = readCommandLine(words);
  const driver = typed && driverOf(typed);
  if (!driver) return undefined;
  const expanded = await driver.expand?.(typed, process);
  const line = (expanded && readCommandLine(expanded)) ?? typed;
  const purpose = driver.purposeOf(line);
  return purpose && { line, driver, purpose, cwd: process.cwd, env: process.env };
}

/** As in `kubectl wait`. */
export function nameOf({ tool, verb }: CommandLine): string {
  return `${tool} ${verb}`;
}

/** Adds flags at the end, where they beat any that were typed, but before a `--`. */
export function withFlags(words: readonly string[], flags: readonly string[]): string[] {
  return words.toSpliced(words.includes("--") ? words.indexOf("--") : words.length, 0, ...flags);
}

/** All of a call's standard input, or undefined if it breaks off or is too large to keep. */
export function readWhole(input: Observable<Uint8Array>): Promise<Uint8Array | undefined> {
  let size = 0;
  const bounded = (chunk: Uint8Array): void => {
    size += chunk.length;
    if (size > MAX_INPUT_BYTES) throw new Error("it is too large");
  };
  return lastValueFrom(input.pipe(tap(bounded), toArray())).then(Buffer.concat, () => undefined);
}

/** Finds out where a call goes. Gives an {@link InputError} if that is not the context that the user named. */
export function admit(call: ToolCall, { settings }: WrapperContext): AdmittedCall | InputError {
  const { line, driver, env = process.env } = call;
  const destination = destinationOf(driver.loginOf(line, env), call, settings);
  return destination instanceof InputError ? destination : { ...call, ...destination };
}

/** Finds out what a call was given, and gives the function that then follows it. */
export async function prepare(
  call: AdmittedCall,
  { input, wantsForecast }: Pick<Call, "input" | "wantsForecast">,
  context: WrapperContext,
): Promise<ToNews> {
  const { line, driver, cwd, env = process.env, access } = call;
  const { settings, secrets, stopping: signal } = context;
  const began = settings.scheduler.now();
  const reached = access instanceof Error ? undefined : access;
  const warnOfPlace = (usesNamespace: boolean): ApplierEvent[] =>
    [call.elsewhere, usesNamespace && reached && namespaceWarning(reached, settings.stated)].flatMap((message) => {
      if (message) context.onWarning({ message });
      return message ? { type: "warning", message } : [];
    });
  // A call that reads its input is about to start, and must be warned of before its objects are known.
  const earlyWarnings = input && warnOfPlace(true);
  const { forecast, follow, objects, mayGoAnywhere, rollout, templateOf } = await driver.prepare({
    ...{ line, began, cwd, env, input, wantsForecast, signal, secrets },
    namespace: reached?.namespace,
    connect: access && (() => context.connect(access)),
    waits: settings.waiting.waits,
    rehearse: (...flags) => rehearse(withFlags(line.words, flags), call, signal),
    warn: (message) => context.onWarning({ message }),
  });
  const goesByNamespace =
    line.files.length === 0 || !objects || objects.some((it) => it.namespace === reached?.namespace);
  const warnings = earlyWarnings ?? warnOfPlace(goesByNamespace && !mayGoAnywhere);

  // A call may be silent until it ends, and its work is then dated from here.
  const opening = { ...announce(call, objects, settings.process.cwd), time: new Date(began).toISOString() };
  const invocation = { ...line, targets: opening.command?.targets };
  cleanError(opening, settings.reading.maxMessageBytes);

  // After `apply -f https://…` the objects' namespaces are not known, unless `run --namespace` says where they are.
  const namespace = mayGoAnywhere && reached ? settings.stated.namespace : undefined;
  const place = access && { ...placeOf(access, began, namespace), namespaceKnown: !mayGoAnywhere || !!namespace };
  // kubectl prints nothing when it has nothing to do, so its exit must say whose it is.
  const producer = PRODUCERS.traitsOf(line.tool).endMarker === "none" ? line.tool : undefined;

  return (output, { tolerates, ...controls }, given) => {
    const actor = { ...controls, place, templateOf };
    const errors: string[] = [];
    const checkedLater = settings.waiting.waits;
    const events = output.pipe(
      readCall(driver.tool, invocation, errors, settings.reading.maxMessageBytes),
      follow ?? identity,
      withEnding({ purpose: call.purpose, name: nameOf(line), producer, errors, tolerates, checkedLater }),
    );
    return concat([opening, ...warnings], events).pipe(
      toLiveSteps(context, given ?? (forecast && { ...forecast, unasked: true })),
      map((step) => ({ is: "step", step: { ...withRollout(step, rollout), side: actor.side }, actor })),
    );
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

/** The event that says which command this is. A failed call is cleared by a later one with the same verb and targets. */
function announce(
  { line, scope, cwd = "." }: AdmittedCall,
  objects: readonly Identifier[] | undefined,
  startFolder = ".",
): EventOf<"command"> {
  // Paths count from the folder in which `run` started, so that a script's `cd` does not hide a retry. A pipe has none.
  const locate = (path: string): string => {
    if (path === "-" || /^\/(?:dev|proc)\//.test(path)) return "";
    return /^(?:\/|\w+:)/.test(path) ? path : relative(startFolder, resolve(cwd, path)) || ".";
  };
  const listOf = (names: string[]): string[] | undefined =>
    names.length > 0 && names.every(Boolean) ? names.sort().concat(line.qualifier || []) : undefined;
  const files = listOf([...line.files.map(locate), ...line.subjects]);
  // The objects are better than the files' names: a retry may use another `mktemp`, and a loop may reuse one file.
  const inFiles = line.files.length > 0 ? listOf(objects?.map((it) => exactKey(refOf(it))) ?? []) : undefined;
  const { package: folder, release } = line.scope;
  const place: Scope = { ...scope, package: folder && locate(folder), release };
  const parts = SCOPE_PARTS.filter((part) => place[part]).map((part) => [part, place[part]]);
  return {
    type: "command",
    command: { tool: line.tool, verb: line.retriedAs ?? line.verb, targets: inFiles ?? files, files },
    scope: parts.length > 0 ? Object.fromEntries(parts) : undefined,
    dryRun: line.dryRun,
  };
}

/** The forecast that a dry run shows, or undefined if it fails or is stopped. */
function rehearse(words: readonly string[], process: ChildOptions, signal: AbortSignal): Promise<Forecast | undefined> {
  const forecast = outputOf(words, process).pipe(
    map(({ exit, stdout }) =>
      exit.code === 0
        ? forecastFromDryRun(collect(of(stdout).pipe(decodeApplierLog())), PRODUCERS.traitsOf)
        : undefined,
    ),
    takeUntil(aborted(signal)),
  );
  return lastValueFrom(forecast).catch(() => undefined);
}
