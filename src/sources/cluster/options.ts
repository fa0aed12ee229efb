import type { Criteria } from "../../kube/judgement/terms.js";
import type { HealthRules } from "../../kube/kinds/kind.js";
import { type Ignoring, parseIgnored } from "../../kube/selector.js";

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

/** The options of judging and waiting, once they have been checked. */
export interface Waiting {
  judging: Criteria & { logs: boolean; ignores: Ignoring };
  /** Whether readiness is decided after the deploy. */
  waits: boolean;
  /** A hopeless cause ends our own wait unless this is `false`. It interrupts the tool's only if this is `true`. */
  failFast?: boolean;
  /** 0 is never. It counts from the start, whereas the default limit counts from the deploy's end. */
  timeoutMs?: number;
}

/** Throws an {@link InputError} if an option is wrong. */
export function waitingOf(options: JudgingOptions & Pick<Waiting, "failFast" | "timeoutMs">, waits: boolean): Waiting {
  const { settleMs, logs = false, health, ignore, timeoutMs, failFast } = options;
  const judging = { settle: settleMs, letsMend: true, logs, health, ignores: parseIgnored(ignore) };
  return { judging, waits, failFast, timeoutMs };
}
