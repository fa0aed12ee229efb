import type { HealthRules } from "../../kube/kinds/kind.js";

/** How objects are judged, for `runApplier` and `checkStatus` alike. */
export interface JudgingOptions {
  /** How long a workload must stay ready, with no restart, to count. Default: 5,000, or 15,000 for a container with no probe. */
  settleMs?: number;
  /** Adds the failing container's last 20 lines to its cause, with what looks like a secret masked. */
  logs?: boolean;
  /** Rules of your own for when an object is ready, from `compileHealthRules`. */
  health?: HealthRules;
  /** Objects that are not waited for, as `KIND/NAME`. `*` stands for any text. */
  ignore?: readonly string[];
}
