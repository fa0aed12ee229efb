import { concat, concatMap, EMPTY, from, fromEvent, merge, Observable, Subscription } from "rxjs";
import type { Child } from "../../io/child.js";
import { startChild } from "../../io/child.js";
import type { Forecast } from "../../mapping/forecast.js";
import { SPARED } from "../../tools/drivers.js";
import type { Understood } from "./call.js";
import { prepare, whole, withFlags } from "./call.js";
import type { Started, WrapperContext } from "./context.js";
import { inOrder, outputReader } from "./output.js";

/** Starts a command that is a tool's. `words` are as they were typed, and `given` is the user's forecast. */
export async function startDirect(
  words: readonly string[],
  call: Understood,
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Started> {
  const { line, driver } = call;
  const { options, stopping } = context;
  const wantsForecast = options.plan === undefined;
  const piped = !!driver.readsInput?.(line);
  const early = piped ? undefined : await prepare(call, { input: undefined, wantsForecast }, context);

  const command = withFlags(words, driver.tellingFlags?.(line) ?? []);
  const child = stopping.aborted ? undefined : startChild(command, options, piped ? "pipe" : "inherit", SPARED);
  const prepared = early ?? prepare(call, { input: child && whole(passInput(child)), wantsForecast }, context);
  const reader = outputReader(options);
  const logsFirst = driver.logsFirst?.(line, options.env ?? process.env);
  const pieces = child ? inOrder(child, () => reader.toPieces, logsFirst) : EMPTY;
  return {
    child,
    stoppable: !driver.hasOwnLimit(line),
    steps: (exit) =>
      from(Promise.resolve(prepared)).pipe(concatMap((it) => it.toSteps(concat(pieces, exit), reader, given))),
    vouches: () => true,
  };
}

/** Gives a child this process's standard input, and gives a copy of it. That errors if the child ends first. */
function passInput({ stdin, exit }: Child): Observable<Uint8Array> {
  return new Observable((subscriber) => {
    const source = process.stdin;
    const listeners = new Subscription(() => source.unpipe(stdin ?? undefined).pause());
    listeners.add(fromEvent<Uint8Array>(source, "data").subscribe((bytes) => subscriber.next(bytes)));
    listeners.add(
      merge(fromEvent(source, "end"), source.readableEnded ? [true] : []).subscribe(() => subscriber.complete()),
    );
    if (stdin) source.pipe(stdin.on("error", () => {}));
    const release = (): void => {
      listeners.unsubscribe();
      subscriber.error(new Error("its input did not end"));
    };
    exit.then(release, release);
  });
}
