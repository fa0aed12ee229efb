import type { OperatorFunction } from "rxjs";
import type { Limits } from "../../core/limits.js";
import type { QuietOptions } from "../../core/time.js";
import type { WarningOptions } from "../../core/warning.js";
import type { Step } from "../../engine/model/change.js";
import type { Entry } from "../../io/log/prefix.js";

export interface FormatOptions extends WarningOptions, QuietOptions, Limits {
  /** In a capture of several, the Maestro consumer or the ModuleDeployment to report on. */
  only?: string;
}

/** A kind of log that is not an applier's. Once recognised, it has the input until another kind is. */
export interface LogFormat {
  name: string;
  /** The entry must have a `{` or a `"` in its text, or it may have been skipped as nobody's. */
  recognises(entry: Entry): boolean;
  /** Whether this is its last entry, if it marks one. Such a format is recognised by its first entry alone. */
  endsAt?(entry: Entry): boolean;
  toSteps(options: FormatOptions): OperatorFunction<Entry, Step>;
}
