import { delimiter } from "node:path";
import { concat, concatMap, defer, filter, finalize, identity, map, merge, type Observable, tap } from "rxjs";
import type { Access } from "../../../io/kubernetes/access.js";
import { installStandIns } from "../../../io/stand-in/install.js";
import type { Program } from "../../../io/stand-in/script.js";
import { describeSystemError } from "../../../io/system.js";
import { cleanLog } from "../../../kube/redact/index.js";
import { type ApplierEvent, exitError, isWork } from "../../../mapping/event.js";
import type { Forecast } from "../../../mapping/forecast.js";
import type { LogContext } from "../../../tools/contract/driver.js";
import { DRIVERS } from "../../../tools/drivers.js";
import type { DeployNews } from "../../cluster/news.js";
import type { UnseenWork } from "../../cluster/targets.js";
import type { Actor } from "../../cluster/work.js";
import { toEvents } from "../../log/decode.js";
import { toLiveSteps, type WrapperContext } from "../context.js";
import { takenOnTrust, withoutDone } from "../given-forecast.js";
import { chunksOf, piecesOf } from "../reading.js";
import { SeenCalls } from "./seen-calls.js";
import { sieve } from "./sieve.js";

const PROGRAMS: readonly Program[] = DRIVERS.flatMap(({ tool: { syntax }, passThrough }) =>
  (syntax?.programs ?? []).map((name) => ({ name, valued: syntax?.valued ?? [], passThrough })),
);

/** How many lines of a failed script are shown. Much more than those is kept, since a secret can start earlier. */
const LAST_LINES = 5;
const TAIL_BYTES = 16 << 10;
/** What `set -x` prints has the values of the script's variables. */
const TRACE = /^\++ .*/gm;

/**
 * Starts any command but a tool's own. Stand-ins see each call that it makes. Its own output is read too, for the
 * commands that go round them. `given` is the user's plan.
 */
export async function startScript(
  words: readonly string[],
  given: Forecast | undefined,
  context: WrapperContext,
): Promise<Observable<DeployNews>> {
  const { settings, secrets, stopper, onWarning } = context;
  const { cwd, env } = settings.process;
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
  // Only standard error is quoted. Standard output may hold anything, such as a Secret that the script has read.
  let tail = Buffer.alloc(0);
  const keep = (bytes: Uint8Array): Buffer => (tail = Buffer.concat([tail, bytes]).subarray(-TAIL_BYTES));
  const lastLines = (): string[] => {
    const whole = tail.length < TAIL_BYTES ? `${tail}` : `${tail}`.replace(/^[^\n]*/, "");
    return cleanLog(secrets.mask(whole).replace(TRACE, ""), LAST_LINES);
  };
  const chunks = chunksOf({ stdout: command.stdout.pipe(sieve()), stderr: command.stderr.pipe(tap(keep), sieve()) });
  const forecast = given && standIns ? withoutDone(given, calls.objects) : given;
  let printedWork = false;
  let endedAt = 0;
  // A program that prints an applier's events, and makes no seen call, is itself the call.
  const actor: Actor = {
    interrupt: () => (calls.count === 0 ? stopper.interrupt() : undefined),
    templateOf: given?.templateOf,
  };
  /** Whether only the cluster can say what it did. */
  const isUnknown = (): boolean => settings.waiting.waits && calls.count === 0 && !printedWork && !actor.onTrust;

  // The script's exit waits for its background calls, since only then is it known which planned objects were never
  // applied.
  const exited = defer(() => command.exit.finally(() => (endedAt = settings.scheduler.now())).finally(standIns?.close));
  const ending = exited.pipe(
    map((exit) => (exit.code ? { ...exit, lastLines: lastLines() } : exit)),
    concatMap((exit) => concat(calls.finish(exit.code === 0), [exit])),
  );
  const link = {};
  const reading = { ...settings.reading, onWarning, command: words, link, quietMs: Infinity, seesCalls: !!standIns };
  const lines = piecesOf(standIns ? calls.claims.hold(chunks, standIns.hearAll) : chunks, reading).pipe(calls.ownLines);
  const events = concat(warnings, concat(lines, ending).pipe(toEvents(reading)));
  const ownSteps = withLogsFollowed(events, context).pipe(
    settings.waiting.waits && forecast ? takenOnTrust(forecast, () => (actor.onTrust = true)) : identity,
    filter((event) => {
      const isUnreadable = event.type === "malformed" && !!event.message;
      printedWork ||= isWork(event) && event.type !== "error" && !isUnreadable;
      // With seen calls, or with no event, neither its exit nor its unreadable bytes are about the text read here.
      return event.type === "exit" ? calls.count === 0 && !isUnknown() : !(isUnreadable && isUnknown());
    }),
    toLiveSteps(context, forecast, link),
    map((step): DeployNews => ({ is: "step", step, actor })),
  );
  const asUnseenWork = (): UnseenWork => {
    const place = context.guess(undefined);
    const { context: name, server } = place.access instanceof Error ? ({} as Partial<Access>) : place.access;
    const scope = { ...place.scope, context: name, server };
    return { place, scope, ended: endedAt, named: !!settings.stated.namespace };
  };
  const end = stopper.endOf(command, (code) => ({
    unseen: isUnknown() && !calls.unseen.some((it) => it.named) ? [asUnseenWork(), ...calls.unseen] : calls.unseen,
    remarks: calls.rest.remarks(printedWork || calls.unseen.length > 0),
    error: code && (calls.count > 0 || isUnknown()) ? exitError({ code, lastLines: lastLines() }) : undefined,
  }));
  return concat(merge(calls.news, ownSteps).pipe(finalize(() => standIns?.release())), end);
}

/** Lets each tool add to the events of its commands that went round the stand-ins. */
function withLogsFollowed(events: Observable<ApplierEvent>, run: WrapperContext): Observable<ApplierEvent> {
  const { settings, secrets } = run;
  const reach: LogContext["reach"] = async (scope) => {
    const { access } = run.guess(scope);
    return { connection: await run.connect(access), namespace: (access as Access).namespace };
  };
  const began = settings.scheduler.now();
  const context = { reach, began, secrets, ...settings.process, waits: settings.waiting.waits };
  const drivers = settings.observes ? DRIVERS : [];
  return drivers.reduce((all, it) => (it.followLog ? all.pipe(it.followLog(context)) : all), events);
}
