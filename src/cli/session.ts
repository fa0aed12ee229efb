import { identity, lastValueFrom, type Observable, Subject, switchMap, takeUntil, tap, throwError } from "rxjs";
import { aborted } from "../core/channel.js";
import { InputError } from "../core/limits.js";
import { transform } from "../core/transform.js";
import { newRun } from "../engine/live-run.js";
import { abandon, breakOff } from "../engine/verdict/cut-off.js";
import { describeSystemError } from "../io/system.js";
import { recordTo } from "../outputs/recording/record-to.js";
import type { Circumstances } from "../report/notes.js";
import { nothingYetOf } from "../report/remote.js";
import type { Outcome, ProgressReport, Run } from "../report/schema.js";
import { vectorOf } from "../report/snapshot.js";
import { Display } from "./display.js";
import type { Listener } from "./listen.js";
import { brokerOptions, type ReportFlags } from "./options.js";
import { type LeaveResults, prepareResults } from "./results.js";
import { interrupted, signals } from "./signals.js";
import { terminal } from "./terminal.js";

const EXIT_CODES: Record<Outcome, number> = { Succeeded: 0, Failed: 1, Running: 3, Incomplete: 3 };
/** How long a broker is given to hear that a run could not start. */
const REFUSAL_TIMEOUT_MS = 3000;

type Reports = Observable<ProgressReport>;
type Start = (display: Display, run: Run) => Reports | Promise<Reports>;

interface Job {
  /** The run's title, unless `--title` gives one. */
  title: string;
  /** The files that it reads, which no report may replace. */
  inputs?: string[];
  /** A server or a broker names a replay as it does any run, but its reports get no `run`. */
  isReplay?: true;
  /** Keeps the server up after the final report, until the `interruption` that the job has asked for. */
  staysUp?: true;
  /** The command that it wraps. The secrets among its `words` are kept out of the title and the labels. */
  wrapped?: { words: readonly string[]; exit(): Circumstances["exit"] };
}

/** Takes a job's reports to wherever the flags say, to their end, and sets the exit code that the last one calls for. */
export async function runSession(flags: ReportFlags, job: Job, start: Start): Promise<void> {
  const { record, overwrite, serve, publish, speed } = flags;
  const { wrapped } = job;
  const run = newRun({ id: flags.id, title: flags.title, labels: flags.label }, job.title, wrapped?.words);
  const { id, title, startedAt } = run;
  const display = new Display(flags);
  const { onWarning } = display;
  const info = { id, title, startedAt, run: job.isReplay ? undefined : run, notes: () => display.notes };
  const served = new Subject<ProgressReport>();
  const ended = new Subject<void>();
  let leaveResults: LeaveResults | undefined;
  let listener: Listener | undefined;
  let finalTimeoutMs: number | undefined;

  const prepare = async (): Promise<Reports> => {
    leaveResults = await prepareResults(flags, title, job.inputs);
    const reports = await start(display, run);
    if (serve !== undefined) {
      listener = await (await import("./listen.js")).listen(serve, flags);
      terminal.err(`serving ${listener.url}#run=${listener.add(served, { ...info, speed }).id}`);
    }
    await display.open();
    return reports.pipe(
      withoutEmptyFailure,
      record ? recordTo(record, { overwrite, onWarning }) : identity,
      wrapped ? identity : takeUntil(aborted(terminal.closed)),
    );
  };
  // A run that cannot start has its error for a result, since a file or a team's page would go on showing an earlier one.
  const refuse = (error: unknown): Reports => {
    finalTimeoutMs = REFUSAL_TIMEOUT_MS;
    return throwError(() => error);
  };
  const next = (report: ProgressReport): void => {
    display.next(report);
    served.next(report);
  };
  const end = (error?: unknown): void => {
    if (display.hasEnded) return;
    display.end(wrapped?.exit());
    const last = display.latest ?? nothingYetOf(info.run);
    leaveResults?.(error === undefined ? abandon(last) : breakOff(last, error), display.notes);
    terminal.flush();
    served.complete();
    ended.next();
  };

  // Should the reports stall and leave Node nothing to wait for, the process must not end as a success.
  process.exitCode = EXIT_CODES.Incomplete;
  try {
    // The verdict is shown at once, however long a broker then takes. From then on, a signal ends that wait.
    let reports = (await prepare().catch(refuse)).pipe(tap({ next, complete: end, error: end }));
    if (publish !== undefined) {
      const { publishTo } = await import("../transport/mqtt/publish.js");
      const publishing = publishTo(publish, { ...brokerOptions(flags), ...info, finalTimeoutMs, onWarning });
      reports = reports.pipe(publishing, takeUntil(ended.pipe(switchMap(() => signals))));
    }
    await lastValueFrom(reports, { defaultValue: undefined });
    if (listener && job.staysUp) await interrupted;
  } finally {
    end();
    await listener?.close();
  }
  const { closed } = terminal;
  if (!wrapped && closed.aborted && closed.reason.code !== "EPIPE")
    throw new InputError(`cannot write the output: ${describeSystemError(closed.reason)}`);
  process.exitCode = EXIT_CODES[display.latest?.outcome ?? "Incomplete"];
}

/** When the input is refused before it has shown anything, the refusal is all there is to say. */
const withoutEmptyFailure = transform<ProgressReport, ProgressReport>((emit) => {
  let empty: ProgressReport | undefined;
  return {
    next(report) {
      empty = report.outcome === "Incomplete" && vectorOf(report).size === 0 ? report : undefined;
      if (!empty) emit(report);
    },
    end(broken) {
      if (empty && !broken) emit(empty);
    },
  };
});
