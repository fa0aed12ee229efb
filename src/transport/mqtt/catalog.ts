import { describeIssue } from "../../core/issue.js";
import { parseJson } from "../../core/text.js";
import type { WarningOptions } from "../../core/warning.js";
import { type Message, textOf } from "../../io/broker.js";
import { migrateEnvelope, migrateProperties } from "../../report/legacy.js";
import { DEFAULT_MAX_RUNS, expendable, RUN_ID } from "../../report/run.js";
import type { RunSummary } from "../../report/run-summary.js";
import { Attempt, type PublishedRun } from "./attempt.js";
import { AGE_ERROR_MS } from "./liveness.js";
import { ALIVE, ageMsOf, type Envelope, envelopeSchema, kindOf, LOST, type RunMessage } from "./protocol.js";

/** The most runs whose summaries are kept, at about a kilobyte each. */
const MAX_KNOWN = 50_000;

/** The newest attempt of each run on a broker, real ones first. The latest few are held whole, and the rest as summaries. */
export class Catalog {
  overflowing = false;
  readonly #known = new Map<string, Attempt>();
  readonly #held = new Set<Attempt>();
  /** Read, but not yet listed, since a will or a later attempt may be among the retained messages still to come. */
  readonly #unsettled = new Set<Attempt>();

  constructor(
    private readonly root: string,
    /** The ids that a reader is waiting for. They are held, however old. */
    private readonly wanted: ReadonlyMap<string, unknown>,
    private readonly options: WarningOptions & { maxRuns?: number; graceMs?: number },
  ) {}

  summaries(): RunSummary[] {
    return [...this.#known.values()].filter((it) => !this.#unsettled.has(it)).map((it) => it.summary());
  }

  read(arrived: Message): void {
    const message = { ...arrived, ...migrateProperties(arrived.properties) };
    const [id = "", ...levels] = message.topic.slice(this.root.length + 1).split("/");
    const leaf = levels.at(-1);
    const [known, text] = [this.#known.get(id), textOf(message.payload)];
    if (!RUN_ID.test(id) || (leaf !== "report" && !known)) return;
    if (leaf === "publisher") {
      const sender = [known, known?.replaced].find((it) => it?.sender === message.startedAt);
      if (sender) this.#hearFrom(sender, text, message);
    } else if (text !== "") {
      const { data, error } = envelopeSchema.safeParse(parseJson(text));
      if (data) this.#take(id, migrateEnvelope(data), leaf !== "report", message);
      else this.options.onWarning?.({ message: `the run ${id} is unreadable: ${describeIssue(error)}` });
    } else if (leaf === "report" && known) {
      this.#remove(known);
    }
  }

  /**
   * Acts on all that was read, and gives the runs that are newly held. Call it only when no message is outstanding.
   * A `sweep` looks through all runs, for publishers that have gone silent and for what the broker has deleted by now.
   */
  settle(sweep: boolean): PublishedRun[] {
    const now = Date.now();
    for (const attempt of sweep ? this.#known.values() : [...this.#unsettled, ...this.#held]) {
      if (attempt.expiresAt < now) this.#remove(attempt);
      else attempt.review(now);
    }
    this.#unsettled.clear();
    return [...this.#held].flatMap((it) => it.follow() ?? []);
  }

  /** Tells the attempts that were under way before an outage of the broker that it is over. */
  resume(outageStart: number): void {
    for (const it of this.#known.values())
      if (!it.ended && !this.#unsettled.has(it)) it.liveness.outage(outageStart, Date.now());
  }

  /** Holds a run that was asked for, even if the broker did not send it again. */
  makeDoWithSummary(id: string): void {
    const attempt = this.#known.get(id);
    if (!attempt || attempt.isWhole) return;
    attempt.isWhole = true;
    this.#hold(attempt);
  }

  #take(id: string, envelope: Envelope, isCopy: boolean, message: RunMessage): void {
    const listed = this.#known.get(id);
    const rivals = [listed, listed?.replaced].filter((it) => it !== undefined);
    const known = rivals.find((it) => it.startTime === Date.parse(envelope.startedAt));
    const attempt = known ?? new Attempt(id, envelope, this.options.graceMs);
    const sentAt = sendingTimeOf(message, attempt);
    const isFinal = attempt.envelope.ended;
    // The copy under `attempts` may be shortened. It is of use only if it has a verdict or a report that we lack.
    const redundant = isCopy && known && (isFinal ? known.isWhole || !this.wanted.has(id) : !envelope.ended);
    // A broker that crashed can come back with a report from before the one that is known.
    const outdated = message.retained && !envelope.ended && (isFinal || sentAt + AGE_ERROR_MS < attempt.reportedAt);
    if (redundant || outdated) return;

    attempt.sender = message.startedAt;
    attempt.reportedAt = sentAt;
    attempt.expiresAt = Date.now() + 1000 * (message.secondsLeft ?? Number.POSITIVE_INFINITY);
    attempt.update(envelope);
    attempt.liveness.heard(sentAt, message.retained);

    const [best = attempt, ...rest] = [...new Set([attempt, ...rivals])].sort(byPrecedence);
    for (const it of rest) it.replaced = undefined;
    best.replaced =
      kindOf(best.envelope) === "undecided" ? rest.find((it) => kindOf(it.envelope) === "real") : undefined;
    if (best !== listed) this.#begin(best);
    if (best.isWhole) this.#hold(best);
  }

  #hearFrom(attempt: Attempt, text: string, message: RunMessage): void {
    const { liveness } = attempt;
    if (text === ALIVE) liveness.heard(sendingTimeOf(message, attempt), message.retained);
    if (text !== LOST) return;
    // A will of unknown age is believed at once.
    const age = ageMsOf(message);
    liveness.lost(Date.now() - (age ?? liveness.graceMs), message.retained && age !== undefined);
  }

  #begin(attempt: Attempt): void {
    const earlier = this.#known.get(attempt.info.id);
    if (earlier) this.#remove(earlier);
    if (this.#known.size >= MAX_KNOWN) {
      const oldest = [...this.#known.values()].sort((a, b) => a.startTime - b.startTime).slice(0, MAX_KNOWN / 50);
      for (const it of oldest) this.#remove(it);
      this.overflowing = true;
    }
    this.#known.set(attempt.info.id, attempt);
    this.#unsettled.add(attempt);
  }

  #hold(attempt: Attempt): void {
    this.#held.add(attempt);
    while (this.#held.size > (this.options.maxRuns ?? DEFAULT_MAX_RUNS)) {
      const spare = expendable([...this.#held].filter(({ info }) => !this.wanted.has(info.id)));
      if (!spare) return;
      this.#held.delete(spare);
      spare.dropOperations();
    }
  }

  #remove(attempt: Attempt): void {
    attempt.unfollow();
    this.#known.delete(attempt.info.id);
    this.#held.delete(attempt);
    this.#unsettled.delete(attempt);
  }
}

function byPrecedence(a: Attempt, b: Attempt): number {
  return Number(kindOf(a.envelope) === "dry") - Number(kindOf(b.envelope) === "dry") || b.startTime - a.startTime;
}

/** By `Date.now()`. A message is no older than its run. */
function sendingTimeOf(message: RunMessage, { startTime }: Attempt): number {
  return Date.now() - Math.min(ageMsOf(message) ?? Number.POSITIVE_INFINITY, Math.max(0, Date.now() - startTime));
}
