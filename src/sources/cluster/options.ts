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

/** The options of judging and waiting, with their defaults filled in. */
export interface Waiting {
  judging: Criteria & { logs: boolean; ignores: Ignoring };
  /** Whether readiness is decided after the deploy. */
  waits: boolean;
  /** Whether a hopeless cause ends our own wait, and whether it interrupts the tool's. */
  failsFast: boolean;
  interrupts: boolean;
  /** 0 is never. A limit that the user gave counts from the start, and the default one from the deploy's end. */
  limit: { ms: number; isGiven: boolean };
}

const DEFAULT_LIMIT_MS = 10 * 60_000;

/** Throws an {@link InputError} if an option is wrong. */
export function waitingOf(
  options: JudgingOptions & { timeoutMs?: number; failFast?: boolean },
  waits: boolean,
): Waiting {
  const { settleMs, logs = false, health, ignore, timeoutMs, failFast } = options;
  return {
    judging: { settle: settleMs, letsMend: true, logs, health, ignores: parseIgnored(ignore) },
    waits,
    failsFast: failFast !== false,
    interrupts: failFast === true,
    limit: { ms: timeoutMs ?? DEFAULT_LIMIT_MS, isGiven: timeoutMs !== undefined },
  };
}
