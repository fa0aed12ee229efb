import { concat, concatMap, defer, EMPTY, fromEvent, merge, type Observable, takeUntil } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { Forecast } from "../../mapping/forecast.js";
import { admit, prepare, readWhole, type ToolCall, withFlags } from "./call/call.js";
import type { Command, Followed, WrapperContext } from "./context.js";
import { chunksOf, toPieces } from "./reading.js";

/** Starts a command that is a tool's. `words` are as they were typed, and `given` is the user's forecast. */
export async function startDirect(
  words: readonly string[],
  parsed: ToolCall,
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Followed> {
  const { line, driver, purpose } = parsed;
  const { settings, showsStdout, interrupt } = context;
  const call = admit(parsed, context);
  if (call instanceof InputError) throw call;
  const wantsForecast = settings.plan === undefined;
  const piped = !!driver.readsInput?.(line);
  const early = piped ? undefined : await prepare(call, { input: undefined, wantsForecast }, context);

  // Flags of ours would change the output, so they are added only if the user does not get that.
  const flags = showsStdout ? [] : (driver.verboseFlags?.(line) ?? []);
  const command = await context.start(withFlags(words, flags), { ...settings.process, piped }, line);
  const prepared = early ?? prepare(call, { input: readWhole(passInput(command)), wantsForecast }, context);
  const logsFirst = driver.logsFirst?.(line, settings.process.env ?? process.env);
  const pieces = purpose === "attaches" ? EMPTY : chunksOf(command, logsFirst).pipe(toPieces(settings.reading));
  const { exit } = command;
  const steps = defer(async () => prepared).pipe(
    concatMap((toNews) => toNews(concat(pieces, exit), { interrupt }, given)),
  );
  return { exit, steps };
}

/** Gives a command this process's standard input, and gives a copy of it. That errors if the command ends first. */
function passInput({ stdin, exit }: Command): Observable<Uint8Array> {
  const source = process.stdin;
  if (stdin) source.pipe(stdin.on("error", () => {}));
  const gone = exit.then(() => source.unpipe(stdin ?? undefined).pause());
  const cutOff = defer(() => gone.then(() => Promise.reject(new Error("its input did not end"))));
  const ended = merge(fromEvent(source, "end"), source.readableEnded ? [true] : []);
  return merge(fromEvent<Uint8Array>(source, "data"), cutOff).pipe(takeUntil(ended));
}
