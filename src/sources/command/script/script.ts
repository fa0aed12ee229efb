import { delimiter } from "node:path";
import {
  concat,
  concatMap,
  defer,
  EMPTY,
  filter,
  finalize,
  identity,
  type MonoTypeOperatorFunction,
  map,
  merge,
  type Observable,
  Subject,
  tap,
} from "rxjs";
import type { Access } from "../../../io/kubernetes/access.js";
import { installStandIns } from "../../../io/stand-in/install.js";
import type { Program } from "../../../io/stand-in/script.js";
import { describeSystemError } from "../../../io/system.js";
import { type ApplierEvent, type EventOf, isWork } from "../../../mapping/event.js";
import type { Forecast } from "../../../mapping/forecast.js";
import type { LogContext } from "../../../tools/contract/driver.js";
import { DRIVERS } from "../../../tools/drivers.js";
import type { DeployNews } from "../../cluster/news.js";
import type { UnseenWork } from "../../cluster/targets.js";
import type { Actor } from "../../cluster/work.js";
import { type Started, toLiveSteps, type WrapperContext } from "../context.js";
import { takenOnTrust, withoutDone } from "../given-forecast.js";
import { chunksOf, toLiveEvents } from "../reading.js";
import { ownLines } from "./own-lines.js";
import { SeenCalls } from "./seen-calls.js";
import { sieve } from "./sieve.js";

const PROGRAMS: readonly Program[] = DRIVERS.flatMap(({ tool: { syntax }, passThrough }) =>
  (syntax?.programs ?? []).map((name) => ({ name, valued: syntax?.valued ?? [], passThrough })),
);

/**
 * Starts any command but a tool's own. Stand-ins see each call that it makes. Its own output is read too, for the
 * commands that go round them. `given` is the user's plan.
 */
export async function startScript(
  words: readonly string[],
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Started> {
  const { settings, onWarning } = context;
  const { cwd, env = process.env } = settings.process;
  const calls = new SeenCalls(context);
  const warnings: ApplierEvent[] = [];
  const standIns = settings.intercepts
    ? await installStandIns(PROGRAMS, settings.process, calls.add).catch((error) => {
        const message = `the script's commands are known only from its output, since stand-ins cannot be set up: ${describeSystemError(error)}`;
        warnings.push({ type: "warning", message });
      })
    : undefined;

  const mark = standIns?.folder;
  const options = { cwd, env: mark && env.PATH ? { ...env, PATH: mark + delimiter + env.PATH } : env, mark };
  const command = await context.start(words, options).catch((error) => {
    standIns?.release();
    throw error;
  });
  const chunks = command
    ? chunksOf({ stdout: command.stdout.pipe(sieve()), stderr: command.stderr.pipe(sieve()) })
    : EMPTY;
  const forecast = given && standIns ? withoutDone(given, calls.objects) : given;
  /** Whether its output has had an event, and when it ended. */
  let [heardWork, ended] = [false, 0];
  // A program that prints an applier's events, and makes no seen call, is itself the call.
  const actor: Actor = {
    interrupt: () => (calls.count === 0 ? context.interrupt() : undefined),
    templateOf: given?.templateOf,
  };
  /** Whether only the cluster can say what it did. */
  const isUnknown = (): boolean => settings.waiting.waits && calls.count === 0 && !heardWork && !actor.onTrust;

  const steps = (exit: Promise<EventOf<"exit">>): Observable<DeployNews> => {
    const callsOver = new Subject<never>();
    // The script's exit waits for its background calls, since only then is it known which planned objects were never
    // applied.
    const ending = defer(() => exit.finally(() => (ended = settings.scheduler.now())).finally(standIns?.close)).pipe(
      concatMap((it) => {
        calls.finish(it.code === 0);
        return concat(callsOver, [it]);
      }),
    );
    const [link, skimming] = [{}, {}];
    const heard = concat(chunks.pipe(ownLines(calls, standIns?.hearAll, settings.reading, skimming)), ending);
    const events = heard.pipe(toLiveEvents({ ...settings.reading, onWarning, command: words, link }, skimming));
    const text = concat(warnings, events).pipe(
      withLogsFollowed(context),
      settings.waiting.waits && forecast ? takenOnTrust(forecast, () => (actor.onTrust = true)) : identity,
      filter((event) => {
        const isUnreadable = event.type === "malformed" && !!event.message;
        heardWork ||= isWork(event) && event.type !== "error" && !isUnreadable;
        // With seen calls, or with no event, neither its exit nor its unreadable bytes are about the text read here.
        return event.type === "exit" ? calls.count === 0 && !isUnknown() : !(isUnreadable && isUnknown());
      }),
      toLiveSteps(context, forecast, link),
      map((step): DeployNews => ({ is: "step", step, actor })),
    );
    return merge(calls.news.pipe(tap({ complete: () => callsOver.complete() })), text).pipe(
      finalize(() => standIns?.release()),
    );
  };
  const asUnseenWork = (): UnseenWork => {
    const place = context.guess(undefined);
    const { context: name, server } = place.access instanceof Error ? ({} as Partial<Access>) : place.access;
    return { place, scope: { ...place.scope, context: name, server }, ended, named: !!settings.told.namespace };
  };
  return {
    steps,
    end: ({ code }) => ({
      refusal: calls.refusal,
      unseen: isUnknown() && !calls.unseen.some((it) => it.named) ? [asUnseenWork(), ...calls.unseen] : calls.unseen,
      remarks: calls.sequel.remarks(heardWork || calls.unseen.length > 0),
      error: code && (calls.count > 0 || isUnknown()) ? `the command exited with code ${code}` : undefined,
    }),
  };
}

/** Lets each tool add to the events of its commands that went round the stand-ins. */
function withLogsFollowed({
  settings,
  connect,
  guess,
  secrets,
}: WrapperContext): MonoTypeOperatorFunction<ApplierEvent> {
  const reach: LogContext["reach"] = async (scope) => {
    const { access } = guess(scope);
    return { connection: await connect(access), namespace: (access as Access).namespace };
  };
  const began = settings.scheduler.now();
  const context = { reach, began, secrets, ...settings.process, waits: settings.waiting.waits };
  const drivers = settings.observes ? DRIVERS : [];
  return (events) => drivers.reduce((all, it) => (it.followLog ? all.pipe(it.followLog(context)) : all), events);
}
