import type { Limits } from "../../core/limits.js";
import type { QuietOptions } from "../../core/time.js";
import type { WarningOptions } from "../../core/warning.js";
import type { Skimming } from "../../io/log/entries.js";
import type { ReaderLink } from "../../mapping/to-steps.js";
import type { DialectName } from "../../tools/contract/tool.js";

/** Options of `decodeApplierLog`. */
export interface DecodeOptions extends Omit<Limits, "maxOperations">, WarningOptions, QuietOptions {
  /** Read this dialect only. Default: each line is recognised by its content. */
  format?: DialectName;
}

export interface ScriptOptions extends DecodeOptions {
  /** The command whose output this is, if it is being run. */
  command?: readonly string[];
  /** Joins the reader to the splitting before it, and to the mapping after it. */
  link: Skimming & ReaderLink;
  /** Whether stand-ins report its calls, so that their echoes need not. */
  seesCalls?: boolean;
}
