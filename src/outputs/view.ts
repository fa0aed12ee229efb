import type { Exit } from "../io/child.js";
import type { Terminal } from "../io/terminal.js";
import type { SchemaName } from "../report/forms.js";
import type { ProgressReport } from "../report/schema.js";

/** One of the `--output` modes. */
export interface View {
  next(report: ProgressReport): void;
  /** Writes a line to standard error without spoiling the view. */
  note?(line: string): void;
  /** The same for a line that awaits an answer. */
  prompt?(text: string): void;
  end(exit: Exit | undefined): void;
}

export interface ViewOptions {
  terminal: Terminal;
  schema: SchemaName;
  speed?: number;
  /** Milliseconds. */
  heartbeat: number;
}
