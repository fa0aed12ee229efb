import {
  AsyncSubject,
  firstValueFrom,
  identity,
  lastValueFrom,
  type Observable,
  Subject,
  switchMap,
  takeUntil,
  tap,
} from "rxjs";
import { aborted } from "../core/channel.js";
import { InputError } from "../core/limits.js";
import { printable } from "../core/text.js";
import { transform } from "../core/transform.js";
import type { Warning } from "../core/warning.js";
import { newRun } from "../engine/live-run.js";
import { abandon, breakOff } from "../engine/verdict/cut-off.js";
import { describeSystemError } from "../io/system.js";
import type { Terminal } from "../io/terminal.js";
import { jsonlView, jsonView, patchesView } from "../outputs/json.js";
import { recordTo } from "../outputs/recording/record-to.js";
import { plainView } from "../outputs/terminal/plain.js";
import type { View, Wrapped } from "../outputs/view.js";
import { Watcher } from "../outputs/watcher.js";
import { notesOf } from "../report/notes.js";
import { nothingYetOf } from "../report/remote.js";
import type { Annotated, RunInfo } from "../report/run.js";
import type { Outcome, ProgressReport, Run } from "../report/schema.js";
import { vectorOf } from "../report/snapshot.js";
import { summaryOf } from "../report/summary.js";
import { brokerOptions, type ReportFlags } from "./options.js";
import { beforeStart } from "./refusal.js";
import { prepareResults } from "./results.js";
import { signals } from "./signals.js";

const EXIT_CODES: Record<Outcome, number> = { Succeeded: 0, Failed: 1, Running: 3, Incomplete: 3 };
export const USAGE_ERROR = 2;

const VIEWS = { plain: plainView, json: jsonView, jsonl: jsonlView, patches: patchesView };
const MAX_WARNINGS = 50;

/** Where one command's reports and diagnostics go. */
export class Session {
  #warnings = 0;
  #ended = false;
  #latest: ProgressReport | undefined;
  /** The latest report, while the output is too far behind to take it. */
  #skipped: ProgressReport | undefined;
  /** Follows the run for its closing notes, if a page will show them. */
  #watcher: Watcher | undefined;
  #notes: readonly string[] | undefined;

  private constructor(
    private readonly terminal: Terminal,
    private readonly flags: ReportFlags,
    private readonly view: View,
    readonly run: Run,
    /** How a server or a broker names the run. A replay is named there too, but its reports get no `run`. */
    private readonly info: RunInfo & Annotated,
    private readonly leaveResults: (report: ProgressReport, notes?: readonly string[]) => void,
  ) {}

  static async open(
    terminal: Terminal,
    flags: ReportFlags,
    { title: defaultTitle, words, inputs = [], isReplay }: OpenOptions,
  ): Promise<Session> {
    const { schema, speed, heartbeat } = flags;
    const run = newRun({ id: flags.id, title: flags.title, labels: flags.label }, defaultTitle, words);
    const { id, title, startedAt } = run;
    const info = { id, title, startedAt, run: isReplay ? undefined : run };
    const output = flags.output === "auto" ? (terminal.isTTY && !process.env.CI ? "tty" : "plain") : flags.output;
    const createView = output === "tty" ? (await import("../outputs/terminal/tty.js")).ttyView : VIEWS[output];
    const warn = (warning: Warning): void => terminal.err(formatWarning(warning));
    const leaveResults = await beforeStart(flags, info, warn, () =>
      prepareResults(flags, { title, inputs }, terminal, warn),
    );
    return new Session(terminal, flags, createView({ terminal, schema, speed, heartbeat }), run, info, leaveResults);
  }

  readonly note = (line: string): void => ((!this.#ended && this.view.note) || this.terminal.err)(line);

  readonly onWarning = (warning: Warning): void => {
    if (++this.#warnings <= MAX_WARNINGS) this.note(formatWarning(warning));
  };

  /** For work that can keep the run from starting. */
  prepare<Value>(work: () => Value | Promise<Value>): Promise<Value> {
    return beforeStart(this.flags, this.info, this.onWarning, work).catch((error) => {
      this.leaveResults(breakOff(nothingYetOf(this.info.run), error));
      throw error;
    });
  }

  /** Shows the reports to their end, and returns the exit code that the last one calls for. */
  async show(reports: Observable<ProgressReport>, { exit, serveUntil }: ShowOptions = {}): Promise<number> {
    const { terminal, flags, onWarning } = this;
    const { closed } = terminal;
    const { record, overwrite, serve, publish } = flags;
    const hasPage = serve !== undefined || publish !== undefined || flags.report?.some((it) => /\.html$/i.test(it));
    if (hasPage) this.#watcher = new Watcher();
    const info = { ...this.info, notes: () => this.#notes };
    const publishing =
      publish === undefined
        ? identity
        : (await import("../transport/mqtt/publish.js")).publishTo(publish, {
            ...brokerOptions(flags),
            ...info,
            onWarning,
          });
    const listener =
      serve === undefined
        ? undefined
        : await this.prepare(async () => (await import("./listen.js")).listen(serve, flags));
    const served = new Subject<ProgressReport>();
    if (listener)
      terminal.err(`serving ${listener.url}#run=${listener.add(served, { ...info, speed: flags.speed }).id}`);

    // Should the reports stall and leave Node nothing to wait for, the process must not end as a success.
    process.exitCode = EXIT_CODES.Incomplete;
    const finished = new AsyncSubject<void>();
    const shown = reports.pipe(
      withoutEmptyFailure,
      record ? recordTo(record, { overwrite, onWarning }) : identity,
      exit ? identity : takeUntil(aborted(closed)),
      tap((report) => {
        this.#latest = report;
        this.#watcher?.next(report);
        this.#draw(report);
        served.next(report);
      }),
      // The verdict is shown at once, however long a broker then takes.
      tap({ complete: () => end(), error: (error) => end(error) }),
      publishing,
      takeUntil(finished.pipe(switchMap(() => signals))),
    );
    const end = (error?: unknown): void => {
      this.#end(exit?.(), error);
      served.complete();
      finished.next();
      finished.complete();
    };
    if (exit) this.#outliveOutput();
    this.view.begin?.();
    try {
      await lastValueFrom(shown, { defaultValue: undefined });
      if (listener && serveUntil) await firstValueFrom(aborted(serveUntil));
    } finally {
      end();
      await listener?.close();
    }
    if (!exit && closed.aborted && closed.reason.code !== "EPIPE")
      throw new InputError(`cannot write the output: ${describeSystemError(closed.reason)}`);
    return EXIT_CODES[this.#latest?.outcome ?? "Incomplete"];
  }

  /** A deploy must not wait for the output's reader, or stop when it has gone. */
  #outliveOutput(): void {
    const { terminal } = this;
    terminal.caughtUp.subscribe(() => this.#skipped && this.#draw(this.#skipped));
    aborted(terminal.closed).subscribe(() => {
      const cause = describeSystemError(terminal.closed.reason);
      this.note(formatWarning({ message: `cannot write the output: ${cause}; the command is not stopped` }));
    });
  }

  #draw(report: ProgressReport): void {
    this.#skipped = this.terminal.isBehind() ? report : undefined;
    if (!this.#skipped) this.view.next(report);
  }

  #end(exit: Wrapped | undefined, error: unknown): void {
    if (this.#ended) return;
    if (this.#skipped) this.view.next(this.#skipped);
    [this.#ended, this.#skipped] = [true, undefined];
    this.terminal.takeBack();
    this.view.end(exit);
    // Even with no report, so that a file from an earlier run is not taken for this one's.
    const last = this.#latest ?? nothingYetOf(this.info.run);
    const recovered = this.#watcher && [...this.#watcher.recovered.values()];
    this.#notes = recovered && notesOf(last, summaryOf(last), { recovered, exit });
    this.leaveResults(error === undefined ? abandon(last) : breakOff(last, error), this.#notes);
    if (this.#warnings > MAX_WARNINGS)
      this.terminal.err(`warning: ${this.#warnings - MAX_WARNINGS} more warnings were left out`);
    this.terminal.flush();
  }
}

interface OpenOptions {
  /** The run's title, unless `--title` gives one. */
  title: string;
  /** The wrapped command, whose secrets are kept out of the title and the labels. */
  words?: readonly string[];
  /** The files that the command reads, besides its plan. */
  inputs?: readonly string[];
  isReplay?: true;
}

interface ShowOptions {
  /** Given if a command is being wrapped: how it ended. */
  exit?(): Wrapped | undefined;
  /** Keeps the server up after the final report. */
  serveUntil?: AbortSignal;
}

export function formatWarning({ message, line, file }: Warning): string {
  const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
  return printable(`warning: ${place && `${place}: `}${message}`);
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
