import type { Exit } from "../io/child.js";
import type { Terminal } from "../io/terminal.js";
import type { SchemaName } from "../report/forms.js";
import type { ProgressReport } from "../report/schema.js";

/** How a wrapped command ended, and whether the cluster was asked about readiness after it. */
export interface Wrapped extends Exit {
  waited: boolean;
}

/** One of the `--output` modes. */
export interface View {
  /** Called once nothing can keep the run from starting. */
  begin?(): void;
  next(report: ProgressReport): void;
  /** Writes a line to standard error without spoiling the view. */
  note?(line: string): void;
  end(exit: Wrapped | undefined): void;
}

export interface ViewOptions {
  terminal: Terminal;
  schema: SchemaName;
  speed?: number;
  /** Milliseconds. */
  heartbeat: number;
}
