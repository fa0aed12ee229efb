import { concat, concatMap, defer, EMPTY, fromEvent, merge, type Observable, takeUntil } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { DeployNews } from "../cluster/news.js";
import { type ToolCall, withFlags } from "./call/call.js";
import { prepare, readWhole } from "./call/follow.js";
import type { WrapperContext } from "./context.js";
import { chunksOf, piecesOf } from "./reading.js";
import type { Command } from "./stopping.js";

/** Starts a command that is a tool's. `words` are as they were typed, and `given` is the user's forecast. */
export async function startDirect(
  words: readonly string[],
  call: ToolCall,
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Observable<DeployNews>> {
  const { line, driver, purpose, env } = call;
  const { settings, stopper, host } = context;
  if (call.mismatch instanceof InputError) throw call.mismatch;
  const how = { input: undefined, wantsForecast: settings.plan === undefined, given, interrupt: stopper.interrupt };
  const piped = !!driver.readsInput?.(line);
  const early = piped ? undefined : await prepare(call, how, context);

  // Flags of ours would change the output, so they are added only if the user does not get that.
  const flags = host.screen.stdout ? [] : (driver.verboseFlags?.(line) ?? []);
  const command = await context.start(withFlags(words, flags), { ...settings.process, piped }, line);
  const prepared = early ?? prepare(call, { ...how, input: readWhole(passInput(command)) }, context);
  const chunks = purpose === "attaches" ? EMPTY : chunksOf(command, driver.logsFirst?.(line, env));
  const output = concat(piecesOf(chunks, settings.reading), command.exit);
  const steps = defer(async () => prepared).pipe(concatMap((toNews) => toNews(output)));
  return concat(steps, stopper.endOf(command));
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
