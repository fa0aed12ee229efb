import { aborted } from "../core/channel.js";
import { printable } from "../core/text.js";
import type { Warning } from "../core/warning.js";
import { describeSystemError } from "../io/system.js";
import { Terminal } from "../io/terminal.js";
import { jsonlView, jsonView, patchesView } from "../outputs/json.js";
import { plainView } from "../outputs/terminal/plain.js";
import type { View } from "../outputs/view.js";
import { Watcher } from "../outputs/watcher.js";
import type { Circumstances } from "../report/notes.js";
import type { ProgressReport } from "../report/schema.js";
import { isForMachines, type ReportFlags } from "./options.js";

const VIEWS = { plain: plainView, json: jsonView, jsonl: jsonlView, patches: patchesView };
const MAX_WARNINGS = 50;

export const terminal = new Terminal();

/** While a view is being drawn, `write` must be one that does not spoil it. */
export function warn({ message, line, file }: Warning, write = terminal.err): void {
  const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
  write(printable(`warning: ${place && `${place}: `}${message}`));
}

/** What a run prints: its reports in the view that `--output` names, and diagnostics that do not spoil that view. */
export class Display {
  latest: ProgressReport | undefined;
  /** Once the run has ended, its closing notes, if the view or a page shows them. */
  notes: string[] | undefined;
  #hasEnded = false;
  readonly #watcher: Watcher;
  /** A page shows the closing notes, and a view for machines does not follow the run for them. */
  readonly #watchesForPage: boolean;
  #view: View | undefined;
  #warnings = 0;
  /** The latest report, while the output is too far behind to take it. */
  #skipped: ProgressReport | undefined;

  constructor(private readonly flags: ReportFlags) {
    const { serve, publish, report = [], speed } = flags;
    const hasPage = serve !== undefined || publish !== undefined || report.some((it) => /\.html$/i.test(it));
    this.#watchesForPage = hasPage && isForMachines(flags);
    this.#watcher = new Watcher(speed);
  }

  /** To be called once nothing else can keep the run from starting. */
  async open(): Promise<void> {
    const { output, schema, heartbeat } = this.flags;
    const mode = output === "auto" ? (terminal.isTTY && !process.env.CI ? "tty" : "plain") : output;
    const createView = mode === "tty" ? (await import("../outputs/terminal/tty.js")).ttyView : VIEWS[mode];
    this.#view = createView({ terminal, watcher: this.#watcher, schema, heartbeat });
    if (!terminal.isLent) return;
    // A deploy must not wait for the output's reader, or stop when it has gone.
    terminal.caughtUp.subscribe(() => this.#skipped && this.#draw(this.#skipped));
    aborted(terminal.closed).subscribe(() => {
      const cause = describeSystemError(terminal.closed.reason);
      warn({ message: `cannot write the output: ${cause}; the command is not stopped` }, this.note);
    });
  }

  readonly note = (line: string): void => (this.#view?.note ?? terminal.err)(line);

  readonly onWarning = (warning: Warning): void => {
    if (++this.#warnings <= MAX_WARNINGS) warn(warning, this.note);
  };

  next(report: ProgressReport): void {
    this.latest = report;
    if (this.#watchesForPage) this.#watcher.next(report);
    this.#draw(report);
  }

  /** Only the first call counts. What `leaveResults` prints comes straight after the view. */
  end(exit: Circumstances["exit"], leaveResults: () => void): void {
    if (this.#hasEnded) return;
    const view = this.#view;
    if (this.#skipped) view?.next?.(this.#skipped);
    [this.#hasEnded, this.#view, this.notes] = [true, undefined, this.#watcher.notes(exit)];
    terminal.takeBack();
    view?.end?.(this.latest, this.notes ?? []);
    leaveResults();
    if (this.#warnings > MAX_WARNINGS)
      warn({ message: `${this.#warnings - MAX_WARNINGS} more warnings were left out` });
    terminal.flush();
  }

  #draw(report: ProgressReport): void {
    this.#skipped = terminal.isBehind() ? report : undefined;
    if (!this.#skipped) this.#view?.next?.(report);
  }
}
