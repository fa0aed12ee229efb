/** What operators mean by the words of their phases, reasons and condition types. */

/**
 * - `good`: `Ready`, `AtLatestKnown`, `Cluster in healthy state`
 * - `lacking`: no more than the want of that, as in `NotReady`, `Unavailable`, `OutOfSync`
 * - `busy`: `Pending`, `ScalingUp`, `IN_PROGRESS`
 * - `idle`: at rest on purpose, as in `Paused`, `NotRequired`
 * - `bad`: `InstallFailed`, `HEALTH_ERR`, `NotFound`
 */
export type Tone = "good" | "lacking" | "busy" | "idle" | "bad";

/** What one condition, phase or count says of its object. */
export interface Sign {
  /** `bad` is something wrong that the controller still retries. At `fatal` it has given up. */
  level: Exclude<Tone, "lacking"> | "fatal";
  reason: string;
  message: string;
  /** Since when, in milliseconds, if it says. */
  time?: number;
}

const anyWord = (words: string): string => `\\b(?:${words.trim().split(/\s+/).join("|")})\\b`;

const GOOD = anyWord(`
  ready readiness healthy available running active succeeded succeed success successful successfully complete completed
  finished done ok okay green good normal stable steady online up alive live operational serving listening streaming
  watching passing passed bound established synced synchronized synchronised sync deployed installed provisioned
  reconciled applied created updated upgraded exists exist present accepted admitted approved programmed valid validated
  verified compliant initialized initialised configured connected reachable issued registered resolved published
  promoted released attached assigned allocated loaded started launched processed propagated satisfied fulfilled
  uptodate latest enforced imported restored provided generated happy enabled in\\suse ^true$`);

const BAD = anyWord(`
  fail\\w* err errors? errored invalid degraded unhealthy rejected denied refused forbidden unauthori[sz]ed aborted
  stalled stuck blocked terminal fatal broken crash\\w* backoff timeout timedout exceeded exhausted expired revoked
  missing lost red offline unreachable conflict\\w* exception panic unable cannot could\\snot unsupported insufficient
  mismatch\\w* fault\\w* critical unschedulable unrecoverable irrecoverable cancell?ed violat\\w+ misconfig\\w+ bad
  malformed incompatible inconclusive noncompliant unresolv\\w+ unsatisf\\w+ unsuccessful oom\\w* evicted killed dead
  corrupt\\w* disconnected problems? abnormal outage ^down timed\\sout back\\soff rolled\\sback notfound
  limit\\sreached pressure orphaned`);

const BUSY = anyWord(`
  \\w{2,}ing progress inprogress wait await init initial ^new$ submitted queued requested unknown yellow warn retry
  needed needs required requires partial partially incomplete outdated stale scheduled
  ^(?:pre\\s?|post\\s?)?(?:create|update|upgrade|install|deploy|reconcile|provision|restart|rollback|bootstrap)$`);

/** Words in `-ing` for what goes on for good, or that are no verbs. */
const LASTING = anyWord("\\w*thing monitoring logging routing networking tracing replicating mirroring existing");

const IDLE = anyWord("paused suspended stopped halted hibernat\\w+ disabled skipped ignored unmanaged idle standby");

const NOT = "\\b(?:not|non|no|never|out of)\\b";
const NONE = "\\b(?:no|not|without|0) ";
const OVER = anyWord("succeeded success successful completed? finished done ready healthy available active");
/** These deny what no waiting will bring, unlike `NotReady`. */
const REFUSED = anyWord(
  "found exists? accepted admitted allowed permitted authori[sz]ed supported valid compliant match\\w* such reachable",
);

/** The first that matches decides. */
const TONES: readonly (readonly [Tone, RegExp])[] = (
  [
    ["bad", `(?<!${NONE})${BAD}|${NOT} (?:been |be )?${REFUSED}|\\balready exists`],
    ["good", `${NONE}(?:${BAD}|warning)`],
    ["idle", `${NOT} (?:\\w+ )?${anyWord("required needed applicable enabled requested used")}`],
    ["lacking", `${NOT}.*${GOOD}|\\b(?:un|in|not)${GOOD.slice(2)}|\\bpartially ${GOOD}|^(?:terminated|deleted|false)$`],
    ["idle", IDLE],
    // `ProvisioningSucceeded` and `ScalingActive` tell of no work in hand. `ScalingUp` and `RunningUpgrade` do.
    ["good", `^(?!wait|await|pending|checking)(?:\\w+ ){1,2}${OVER}$`],
    ["busy", `(?!${GOOD}|${LASTING})${BUSY}|^running (?:upgrade|install|reconcil|migrat)`],
    ["good", GOOD],
  ] as const
).map(([tone, pattern]) => [tone, new RegExp(pattern)]);

/** Enough for any phase or reason, and for the start of a message. */
const MAX_LENGTH = 300;

/** `ACK.ResourceSynced`, `resource_synced` and `Resource synced` all end in `resource synced`. */
export function wordsOf(text: string): string {
  return text
    .slice(0, MAX_LENGTH)
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ")
    .toLowerCase()
    .replace(/n't\b/g, " not")
    .replace(/[^a-z\d]+/g, " ")
    .trim();
}

/** What is quoted, or is joined as `shop/error-pages` is. The few words of state that have a hyphen are spared. */
const NAME =
  /(?<!\w)(["'`])[^\s"'`]+\1|\b(?!(?:back-off|timed-out|non-|not-|in-progress|up-to-date))\w+(?:[-./]\w+)+/gi;

/** A sentence without the names in it, whose words say nothing of a state. */
export function withoutNames(sentence: string): string {
  return sentence.slice(0, MAX_LENGTH).replace(NAME, "_");
}

export function toneOf(text: string): Tone | undefined {
  const words = wordsOf(text);
  return TONES.find(([, pattern]) => pattern.test(words))?.[0];
}
