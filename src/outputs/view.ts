import type { Terminal } from "../io/terminal.js";
import type { SchemaName } from "../report/forms.js";
import type { ProgressReport } from "../report/schema.js";
import type { Watcher } from "./watcher.js";

/** One of the `--output` modes. */
export interface View {
  next?(report: ProgressReport): void;
  /** Writes a line to standard error without spoiling the view. */
  note?(line: string): void;
  end?(last: ProgressReport | undefined, notes: string[]): void;
}

export interface ViewOptions {
  terminal: Terminal;
  schema: SchemaName;
  /** A view for people gives it each report. */
  watcher: Watcher;
  /** Milliseconds. */
  heartbeat?: number;
}
