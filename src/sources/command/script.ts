import type { MonoTypeOperatorFunction, OperatorFunction } from "rxjs";
import {
  asyncScheduler,
  concat,
  concatMap,
  defer,
  EMPTY,
  filter,
  finalize,
  identity,
  merge,
  type Observable,
  observeOn,
  Subject,
  tap,
} from "rxjs";
import { transform } from "../../core/transform.js";
import type { Child } from "../../io/child.js";
import { startChild } from "../../io/child.js";
import type { Access } from "../../io/kubernetes/access.js";
import { openPipes } from "../../io/pipe.js";
import { installStandIns } from "../../io/stand-in/install.js";
import type { Program } from "../../io/stand-in/script.js";
import { describeSystemError } from "../../io/system.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { LogContext } from "../../tools/contract/driver.js";
import { DRIVERS, SPARED } from "../../tools/drivers.js";
import type { Heard } from "../log/decode.js";
import type { PlacedStep, Started, WrapperContext } from "./context.js";
import { toLiveSteps } from "./context.js";
import { takenOnTrust, without } from "./given-forecast.js";
import type { OutputReader, Piece } from "./output.js";
import { inOrder, outputReader } from "./output.js";
import { SeenCalls } from "./seen-calls.js";

/**
 * Starts any command but a tool's own. If the cluster is observed, stand-ins see each call that it makes. Its own output
 * is read too, for the commands that go round them. `given` is the user's plan.
 */
export async function startScript(
  words: readonly string[],
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Started> {
  const { options, stopping } = context;
  const calls = new SeenCalls(context);
  const warnings: ApplierEvent[] = [];
  const standIns =
    context.observed && options.intercept !== false
      ? await installStandIns(PROGRAMS, options, calls.add).catch((error) => {
          const message = `the script's commands are known only from its output, since stand-ins cannot be set up: ${describeSystemError(error)}`;
          warnings.push({ type: "warning", message });
        })
      : undefined;

  let child: Child | undefined;
  try {
    if (!stopping.aborted)
      child = startChild(words, { ...options, env: standIns?.env ?? options.env }, "inherit", SPARED, openPipes);
  } catch (error) {
    standIns?.remove();
    throw error;
  }
  const reader = outputReader(options);
  // A seen call's line arrives twice: over the socket, and then in the script's output. Both can be ready in one turn,
  // and the socket's copy must be read first for the other to be recognised.
  const later = (it: Observable<Uint8Array>) => (standIns ? it.pipe(observeOn(asyncScheduler)) : it);
  const pieces = child
    ? inOrder({ stdout: later(child.stdout), stderr: later(child.stderr) }, () => reader.toPieces)
    : EMPTY;
  const forecast = given && standIns ? without(given, calls.objects) : given;
  let vouches = true;

  const steps = (exit: Promise<EventOf<"exit">>): Observable<PlacedStep> => {
    const callsOver = new Subject<never>();
    // The script's exit waits for its background calls, since only then is it known which planned objects were never
    // applied.
    const ending = defer(() => exit.finally(standIns?.close)).pipe(
      concatMap((it) => {
        calls.finish(it.code === 0);
        return concat(callsOver, [it]);
      }),
    );
    const link = {};
    const text = concat(
      warnings,
      concat(pieces.pipe(unclaimed(calls, reader, words)), ending).pipe(reader.toEvents(words, link)),
    ).pipe(
      withLogsFollowed(context),
      options.wait && forecast ? takenOnTrust(forecast, () => (vouches = false)) : identity,
      // With seen calls, the script's exit code is not about the text read here. `supervise` reports it.
      filter(({ type }) => type !== "exit" || calls.count === 0),
      toLiveSteps(context, forecast, link),
    );
    return merge(calls.steps.pipe(tap({ complete: () => callsOver.complete() })), text).pipe(
      finalize(() => standIns?.remove()),
    );
  };
  return { child, stoppable: false, steps, vouches: () => vouches };
}

const PROGRAMS: readonly Program[] = DRIVERS.flatMap(({ tool: { syntax }, straight }) =>
  (syntax?.programs ?? []).map((name) => ({ name, valued: syntax?.valued ?? [], straight })),
);

/**
 * Passes on the lines that no seen call printed. The others have been counted already, and are only shown to the user.
 */
function unclaimed(calls: SeenCalls, reader: OutputReader, words: readonly string[]): OperatorFunction<Piece, Heard> {
  return transform((emit, subscription) => {
    const claimed = new Subject<Heard>();
    claimed.pipe(reader.toEvents(words, {})).subscribe();
    subscription.add(calls.began.subscribe(() => emit({ type: "seen-call" })));
    return {
      next(piece) {
        if ("type" in piece || !calls.claims.take(piece)) return emit(piece);
        emit({ type: "seen-call" });
        claimed.next(piece);
      },
      end: () => claimed.complete(),
    };
  });
}

/** Lets each tool add to the events of its commands that went round the stand-ins. */
function withLogsFollowed({
  observed,
  options,
  connect,
  guess,
}: WrapperContext): MonoTypeOperatorFunction<ApplierEvent> {
  const reach: LogContext["reach"] = async (scope) => {
    const { access } = guess(scope);
    return { connection: await connect(access), namespace: (access as Access).namespace };
  };
  const context = { reach, cwd: options.cwd, env: options.env, waits: !!options.wait };
  return (events) =>
    (observed ? DRIVERS : []).reduce((all, it) => (it.followLog ? all.pipe(it.followLog(context)) : all), events);
}
