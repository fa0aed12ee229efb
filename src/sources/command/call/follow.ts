/** The one path of a tool's call, whether it is the command itself or was seen in a script. */

import { relative, resolve } from "node:path";
import { identity, lastValueFrom, map, type Observable, pipe, startWith, tap, toArray } from "rxjs";
import { attempt } from "../../../core/attempt.js";
import { LONGEST_TIMER_MS } from "../../../core/time.js";
import type { PlanChange, Step } from "../../../engine/model/change.js";
import { exactKey, type Identifier, refOf, scopeOf } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import type { Forecast } from "../../../mapping/forecast.js";
import type { Rollout } from "../../../report/schema.js";
import type { Call } from "../../../tools/contract/driver.js";
import { askProgram } from "../../../tools/contract/lookups.js";
import { readForecast } from "../../channel/given-forecast.js";
import type { DeployNews } from "../../cluster/news.js";
import type { Actor } from "../../cluster/work.js";
import { cleanError } from "../../log/error-text.js";
import { toLiveSteps, type WrapperContext } from "../context.js";
import type { Piece } from "../reading.js";
import { placeOf, type ToolCall, withFlags } from "./call.js";
import { readCall, type Tolerates, withEnding } from "./events.js";

interface Circumstances extends Pick<Call, "input" | "wantsForecast">, Pick<Actor, "side" | "interrupt"> {
  /** Undefined for a direct command, after which nothing comes. */
  tolerates?: Tolerates;
  /** The user's forecast, which beats the call's own. */
  given?: Forecast;
}

/** Standard input is kept only to list its objects. Past this size it is passed on unread. */
const MAX_INPUT_BYTES = 128 << 20;

/** All of a call's standard input, or undefined if it breaks off or is too large to keep. */
export function readWhole(input: Observable<Uint8Array>): Promise<Uint8Array | undefined> {
  let size = 0;
  const bounded = (chunk: Uint8Array): void => {
    size += chunk.length;
    if (size > MAX_INPUT_BYTES) throw new Error("it is too large");
  };
  return lastValueFrom(input.pipe(tap(bounded), toArray())).then(Buffer.concat, () => undefined);
}

/** Finds out what a call was given, and gives the operator that then turns its output and its exit into steps. */
export async function prepare(
  call: ToolCall,
  { input, wantsForecast, tolerates, given, ...controls }: Circumstances,
  context: WrapperContext,
): Promise<(output: Observable<Piece | EventOf<"exit">>) => Observable<DeployNews & { is: "step" }>> {
  const { line, driver, cwd, env, access } = call;
  const { settings, secrets, warn } = context;
  const { signal } = context.stopper;
  const { waits } = settings.waiting;
  const began = settings.scheduler.now();
  const namespace = access instanceof Error ? undefined : access?.namespace;
  const stated = settings.stated.namespace;
  const warnOfPlace = (usesNamespace: boolean): ApplierEvent[] => {
    const messages = typeof call.mismatch === "string" ? [call.mismatch] : [];
    if (usesNamespace && namespace && stated && namespace !== stated)
      messages.push(
        `a command acts in namespace ${namespace}, and not in ${stated} as --namespace says; it is followed there`,
      );
    messages.forEach(warn);
    return messages.map((message) => ({ type: "warning", message }));
  };
  const rehearse: Call["rehearse"] = async (...flags) => {
    const log = await askProgram(LONGEST_TIMER_MS, withFlags(line.words, flags), { cwd, env, signal });
    return attempt(() => readForecast(log, {}));
  };
  // A call that reads its input is about to start, and must be warned of before its objects are known.
  const earlyWarnings = input && warnOfPlace(true);
  const { forecast, follow, objects, mayGoAnywhere, rollout, templateOf } = await driver.prepare({
    ...{ line, began, cwd, env, input, wantsForecast, signal, secrets, namespace, waits, rehearse, warn },
    connect: access && (() => context.connect(access)),
  });
  const goesByNamespace = line.files.length === 0 || !objects || objects.some((it) => it.namespace === namespace);
  const warnings = earlyWarnings ?? warnOfPlace(goesByNamespace && !mayGoAnywhere);

  // A call may be silent until it ends, and its work is then dated from here.
  const opening = { ...announce(call, objects, settings.process.cwd), time: new Date(began).toISOString() };
  const invocation = { ...line, targets: opening.command?.targets };
  cleanError(opening, settings.reading.maxMessageBytes);

  // After `apply -f https://…` the objects' namespaces are not known, unless `run --namespace` says where they are.
  const assumed = mayGoAnywhere && namespace ? stated : undefined;
  const place = access && { ...placeOf(access, began, assumed), namespaceKnown: !mayGoAnywhere || !!assumed };
  const actor = { ...controls, place, templateOf };
  const errors: string[] = [];
  return pipe(
    readCall(driver.tool, invocation, errors, settings.reading.maxMessageBytes),
    follow ?? identity,
    withEnding(call, errors, tolerates, waits),
    startWith(opening, ...warnings),
    toLiveSteps(context, given ?? (forecast && { ...forecast, unasked: true })),
    map((step) => ({ is: "step", step: { ...withRollout(step, rollout), side: actor.side }, actor })),
  );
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
  { line, scope, cwd = "." }: ToolCall,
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
  return {
    type: "command",
    command: { tool: line.tool, verb: line.retriedAs ?? line.verb, targets: inFiles ?? files, files },
    scope: scopeOf({ ...scope, package: folder && locate(folder), release }),
    dryRun: line.dryRun,
  };
}
