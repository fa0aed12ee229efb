/** The one path of a tool's call, whether it is the command itself or was seen in a script. */

import { relative, resolve } from "node:path";
import { concat, identity, lastValueFrom, map, type Observable, of, takeUntil, tap, toArray } from "rxjs";
import { aborted, collect } from "../../../core/channel.js";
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
import type { Place } from "../../cluster/place.js";
import type { Actor } from "../../cluster/work.js";
import { decodeApplierLog } from "../../log/decode.js";
import { cleanError } from "../../log/error-text.js";
import { toLiveSteps, type WrapperContext } from "../context.js";
import type { Piece } from "../reading.js";
import { type Sequel, withEnding } from "./ending.js";
import { type Destination, destinationOf, namespaceWarning } from "./places.js";
import { type CallError, readCall } from "./reader.js";

/** A call that acts, as its tool will understand it. */
export interface Understood extends ChildOptions {
  line: CommandLine;
  driver: Driver;
  purpose: Purpose;
}

/** A call that may run, and where it goes. */
export type Admitted = Understood & Destination;

/** A call that is ready to be followed. */
export interface Prepared {
  toNews(
    heard: Observable<Piece | EventOf<"exit">>,
    controls: Pick<Actor, "side" | "interrupt"> & { sequel?: Sequel },
    given?: Forecast,
  ): Observable<DeployNews & { is: "step" }>;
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
  const purpose = driver.purposeOf(line);
  return purpose && { line, driver, purpose, cwd: process.cwd, env: process.env };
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

/** Finds out where a call goes. Throws an {@link InputError} if that is not the context that the user named. */
export function admit(call: Understood, { settings }: WrapperContext): Admitted {
  const { line, driver, env = process.env } = call;
  return { ...call, ...destinationOf(driver.loginOf(line, env), call, settings) };
}

/** Finds out what a call was given. */
export async function prepare(
  call: Admitted,
  { input, wantsForecast }: Pick<Call, "input" | "wantsForecast">,
  context: WrapperContext,
): Promise<Prepared> {
  const { line, driver, cwd, env = process.env, access } = call;
  const { settings, secrets, stopping: signal } = context;
  const began = settings.scheduler.now();
  const reached = access instanceof Error ? undefined : access;
  const warnings: string[] = [];
  const warnOf = (usesNamespace: boolean): void => {
    for (const message of [call.elsewhere, usesNamespace && reached && namespaceWarning(reached, settings.told)]) {
      if (!message) continue;
      warnings.push(message);
      context.onWarning({ message });
    }
  };
  // A call that reads its input is about to start, and must be warned of before its objects are known.
  if (input) warnOf(true);
  const {
    forecast,
    follow = identity,
    objects,
    mayGoAnywhere,
    rollout,
    templateOf,
  } = await driver.prepare({
    ...{ line, began, cwd, env, input, wantsForecast, signal, secrets },
    namespace: reached?.namespace,
    connect: access && (() => context.connect(access)),
    waits: settings.waiting.waits,
    rehearse: (...flags) => rehearse(withFlags(line.words, flags), call, signal),
    warn: (message) => context.onWarning({ message }),
  });
  const goesByNamespace =
    line.files.length === 0 || !objects || objects.some((it) => it.namespace === reached?.namespace);
  if (!input) warnOf(goesByNamespace && !mayGoAnywhere);

  const announced = announce(call, objects, settings.process.cwd);
  const opening: ApplierEvent[] = [
    { ...announced },
    ...warnings.map((message) => ({ type: "warning" as const, message })),
  ];
  for (const event of opening) cleanError(event, settings.reading.maxMessageBytes);

  const place: Place | undefined = access && { access, namespaceKnown: !mayGoAnywhere, clusterKnown: true, began };
  // After `apply -f https://…` the objects' namespaces are not known, and `run --namespace` says where they are.
  const { namespace } = settings.told;
  if (place && reached && mayGoAnywhere && namespace)
    Object.assign(place, { access: { ...reached, namespace }, namespaceKnown: true });
  const own: Forecast | undefined = forecast && { ...forecast, unasked: true };
  return {
    toNews(heard, { sequel, ...controls }, given) {
      const actor = { ...controls, place, templateOf };
      const errors: CallError[] = [];
      // kubectl prints nothing when it has nothing to do, so its exit must say whose it is.
      const producer = PRODUCERS.traitsOf(line.tool).endMarker === "none" ? line.tool : undefined;
      const [name, checkedLater] = [`${line.tool} ${line.verb}`, settings.waiting.waits];
      const events = heard.pipe(
        readCall(
          driver.tool,
          { ...line, targets: announced.command?.targets },
          errors,
          settings.reading.maxMessageBytes,
        ),
        follow,
        withEnding({ purpose: call.purpose, name, producer, errors, sequel, checkedLater }),
      );
      return concat(opening, events).pipe(
        toLiveSteps(context, given ?? own),
        map((step) => ({ is: "step", step: { ...withRollout(step, rollout), side: actor.side }, actor })),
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

/** The event that says which command this is. A failed call is cleared by a later one with the same verb and targets. */
function announce(
  { line, scope, cwd = "." }: Admitted,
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
