import type { Limits } from "../../core/limits.js";
import type { QuietOptions } from "../../core/time.js";
import type { WarningOptions } from "../../core/warning.js";
import type { DialectName } from "../../tools/index.js";

/** Options of `decodeApplierLog`. */
export interface DecodeOptions extends Omit<Limits, "maxOperations">, WarningOptions, QuietOptions {
  /** Read this dialect only. Default: each line is recognised by its content. */
  format?: DialectName;
}
