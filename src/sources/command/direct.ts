import { concat, concatMap, EMPTY, from, fromEvent, merge, Observable, Subscription } from "rxjs";
import type { RunningCommand } from "../../io/command.js";
import type { Forecast } from "../../mapping/forecast.js";
import { admit, prepare, readWhole, type Understood, withFlags } from "./call/call.js";
import type { Started, WrapperContext } from "./context.js";
import { chunksOf, toPieces } from "./reading.js";

/** Starts a command that is a tool's. `words` are as they were typed, and `given` is the user's forecast. */
export async function startDirect(
  words: readonly string[],
  understood: Understood,
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Started> {
  const { line, driver } = understood;
  const { settings, showsStdout, interrupt } = context;
  const call = admit(understood, context);
  const wantsForecast = settings.plan === undefined;
  const piped = !!driver.readsInput?.(line);
  const early = piped ? undefined : await prepare(call, { input: undefined, wantsForecast }, context);

  // Flags of ours would change the output, so they are added only if the user does not get that.
  const flags = showsStdout ? [] : (driver.verboseFlags?.(line) ?? []);
  const command = await context.start(withFlags(words, flags), { ...settings.process, piped }, line);
  const prepared = early ?? prepare(call, { input: command && readWhole(passInput(command)), wantsForecast }, context);
  const logsFirst = driver.logsFirst?.(line, settings.process.env ?? process.env);
  const pieces =
    command && call.purpose !== "attaches" ? chunksOf(command, logsFirst).pipe(toPieces(settings.reading)) : EMPTY;
  return {
    steps: (exit) =>
      from(Promise.resolve(prepared)).pipe(concatMap((it) => it.toNews(concat(pieces, exit), { interrupt }, given))),
    end: () => ({}),
  };
}

/** Gives a command this process's standard input, and gives a copy of it. That errors if the command ends first. */
function passInput({ stdin, exit }: RunningCommand): Observable<Uint8Array> {
  return new Observable((subscriber) => {
    const source = process.stdin;
    const listeners = new Subscription(() => source.unpipe(stdin ?? undefined).pause());
    listeners.add(fromEvent<Uint8Array>(source, "data").subscribe((bytes) => subscriber.next(bytes)));
    listeners.add(
      merge(fromEvent(source, "end"), source.readableEnded ? [true] : []).subscribe(() => subscriber.complete()),
    );
    if (stdin) source.pipe(stdin.on("error", () => {}));
    exit.then(() => {
      listeners.unsubscribe();
      subscriber.error(new Error("its input did not end"));
    });
  });
}
