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
import { Display, terminal } from "./display.js";
import type { Listener } from "./listen.js";
import { brokerOptions, type ReportFlags } from "./options.js";
import { type LeaveResults, prepareResults } from "./results.js";
import { interrupted, signals } from "./signals.js";

const EXIT_CODES: Record<Outcome, number> = { Succeeded: 0, Failed: 1, Running: 3, Incomplete: 3 };
/** How long a broker is given to hear that a run could not start. */
const REFUSAL_TIMEOUT_MS = 3000;
const UNNAMED: Run = { id: "", title: "", startedAt: "", labels: {} };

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
  const { output, schema, record, overwrite, serve, publish, speed } = flags;
  const { wrapped } = job;
  // Naming a run slows the start, and a replay needs a name only if it leaves the terminal.
  const needsName = !job.isReplay || [flags.id, flags.report, serve, publish].some((it) => it !== undefined);
  const details = { id: flags.id, title: flags.title, labels: flags.label };
  const run = needsName ? newRun(details, job.title, wrapped?.words) : UNNAMED;
  const { id, title, startedAt } = run;
  const display = new Display(flags);
  const { onWarning } = display;
  const info = { id, title, startedAt, run: job.isReplay ? undefined : run, notes: () => display.notes };
  const served = new Subject<ProgressReport>();
  const ended = new Subject<void>();
  let leaveResults: LeaveResults | undefined;
  let listener: Listener | undefined;

  const next = (report: ProgressReport): void => {
    display.next(report);
    if (listener) served.next(report);
  };
  const end = (error?: unknown): void => {
    const last = display.latest ?? nothingYetOf(info.run);
    const result = (): ProgressReport => (error === undefined ? abandon(last) : breakOff(last, error));
    display.end(wrapped?.exit(), () => leaveResults?.(result(), display.notes));
    served.complete();
    ended.next();
  };
  /** The verdict is shown at once, however long a broker then takes. From then on, a signal ends that wait. */
  const deliver = async (reports: Reports, finalTimeoutMs?: number): Promise<Reports> => {
    const shown = reports.pipe(tap({ next, complete: end, error: end }));
    if (publish === undefined) return shown;
    const { publishTo } = await import("../transport/mqtt/publish.js");
    const options = { ...brokerOptions(flags), ...info, finalTimeoutMs, onWarning };
    return shown.pipe(publishTo(publish, options), takeUntil(ended.pipe(switchMap(() => signals))));
  };
  const prepare = async (): Promise<Reports> => {
    leaveResults = await prepareResults(flags, title, job.inputs);
    if (output === "patches" && schema !== "full")
      throw new InputError("--output patches goes with --schema full only");
    const reports = (await start(display, run)).pipe(
      withoutEmptyFailure,
      record ? recordTo(record, { overwrite, onWarning }) : identity,
      wrapped ? identity : takeUntil(aborted(terminal.closed)),
    );
    const delivered = await deliver(reports);
    if (serve !== undefined) {
      listener = await (await import("./listen.js")).listen(serve, flags);
      terminal.err(`serving ${listener.url}#run=${listener.add(served, { ...info, speed }).id}`);
    }
    await display.open();
    return delivered;
  };
  // A run that cannot start has its error for a result, since a file or a team's page would go on showing an earlier one.
  const refuse = (error: unknown): Promise<Reports> => {
    const failure = throwError(() => error);
    return deliver(failure, REFUSAL_TIMEOUT_MS);
  };

  // Should the reports stall and leave Node nothing to wait for, the process must not end as a success.
  process.exitCode = EXIT_CODES.Incomplete;
  try {
    await lastValueFrom(await prepare().catch(refuse), { defaultValue: undefined });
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
