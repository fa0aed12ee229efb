import { fromEvent, identity, lastValueFrom, type Observable, takeUntil, tap } from "rxjs";
import { InputError } from "../core/limits.js";
import { printable } from "../core/text.js";
import { transform } from "../core/transform.js";
import type { Warning } from "../core/warning.js";
import type { Exit } from "../node/child.js";
import { recordTo } from "../node/record.js";
import { describeSystemError } from "../node/system.js";
import type { Outcome, ProgressReport } from "../report/schema.js";
import { vectorOf } from "../report/snapshot.js";
import type { ReportFlags } from "./options.js";
import type { Terminal } from "./terminal.js";
import { jsonlView, jsonView } from "./views/json.js";
import { plainView } from "./views/plain.js";
import type { View } from "./views/view.js";

export const EXIT_CODES: Record<Outcome, number> = { Succeeded: 0, Failed: 1, Running: 3, Incomplete: 3 };
export const USAGE_ERROR = 2;

const VIEWS = { plain: plainView, json: jsonView, jsonl: jsonlView };
const MAX_WARNINGS = 50;

/** Where one command's reports and diagnostics go. */
export class Session {
  #warnings = 0;

  private constructor(
    private readonly terminal: Terminal,
    private readonly flags: ReportFlags,
    private readonly view: View,
  ) {}

  static async open(terminal: Terminal, flags: ReportFlags, _title: string): Promise<Session> {
    const output = flags.output === "auto" ? (terminal.isTTY && !process.env.CI ? "tty" : "plain") : flags.output;
    const createView = output === "tty" ? (await import("./views/tty.js")).ttyView : VIEWS[output];
    return new Session(terminal, flags, createView({ ...flags, terminal }));
  }

  readonly note = (line: string): void => (this.view.note ?? this.terminal.err)(line);

  readonly onWarning = ({ message, line, file }: Warning): void => {
    const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
    if (++this.#warnings <= MAX_WARNINGS) this.note(printable(`warning: ${place && `${place}: `}${message}`));
  };

  /** Shows the reports to their end, and returns the exit code that the last one calls for. */
  async show(reports: Observable<ProgressReport>, exit?: () => Exit | undefined): Promise<number> {
    const { closed } = this.terminal;
    const { record, overwrite } = this.flags;
    let outcome: Outcome = "Incomplete";
    try {
      const shown = reports.pipe(
        withoutEmptyFailure,
        record ? recordTo(record, { overwrite, onWarning: this.onWarning }) : identity,
        takeUntil(fromEvent(closed, "abort")),
        tap((report) => {
          outcome = report.outcome;
          this.view.next(report);
        }),
      );
      await lastValueFrom(shown, { defaultValue: undefined });
    } finally {
      this.view.end(exit?.());
      if (this.#warnings > MAX_WARNINGS)
        this.terminal.err(`warning: ${this.#warnings - MAX_WARNINGS} more warnings were left out`);
      this.terminal.flush();
    }
    if (closed.aborted && closed.reason.code !== "EPIPE")
      throw new InputError(`cannot write the output: ${describeSystemError(closed.reason)}`);
    return EXIT_CODES[outcome];
  }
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
