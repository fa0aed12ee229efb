import type { OperatorFunction } from "rxjs";
import type { QuietOptions } from "../core/time.js";
import type { WarningOptions } from "../core/warning.js";
import type { Entry } from "../log/prefix.js";
import type { Step } from "./change.js";

/** A kind of log that is not an applier's, and so takes over the whole input once it is recognised. */
export interface LogFormat {
  name: string;
  recognises(entry: Entry): boolean;
  toSteps(options: WarningOptions & QuietOptions): OperatorFunction<Entry, Step>;
}
