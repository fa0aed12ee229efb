import { describeIssue } from "../../core/issue.js";
import { parseJson } from "../../core/text.js";
import type { WarningOptions } from "../../core/warning.js";
import { type Message, textOf } from "../../io/broker.js";
import { migrateEnvelope, migrateProperties } from "../../report/legacy.js";
import { expendable, RUN_ID, type RunSummary } from "../../report/run.js";
import { Attempt, type PublishedRun } from "./attempt.js";
import { GRACE_MS } from "./liveness.js";
import { ALIVE, ageMsOf, type Envelope, envelopeSchema, LOST, type RunMessage } from "./protocol.js";

/** The most runs whose summaries are kept, at about a kilobyte each. */
const MAX_KNOWN = 50_000;

/** The newest attempt of each run on a broker. The latest few are held whole, and the rest as summaries. */
export class Catalog {
  overflowing = false;
  readonly #known = new Map<string, Attempt>();
  readonly #held = new Set<Attempt>();
  /** Read, but not yet listed, since a will or a later attempt may be among the retained messages still to come. */
  readonly #unsettled = new Set<Attempt>();
  /** The ids that a reader is waiting for. They are held, however old. */
  readonly wanted = new Set<string>();

  constructor(
    private readonly root: string,
    private readonly options: WarningOptions & { maxRuns: number },
  ) {}

  summaries(): RunSummary[] {
    return [...this.#known.values()].filter((it) => !this.#unsettled.has(it)).map((it) => it.summary());
  }

  read({ properties, ...rest }: Message): void {
    const message = { ...rest, ...migrateProperties(properties) };
    const [id = "", ...levels] = message.topic.slice(this.root.length + 1).split("/");
    const leaf = levels.at(-1);
    const [known, text] = [this.#known.get(id), textOf(message.payload)];
    if (!RUN_ID.test(id) || (leaf !== "report" && !known)) return;
    if (leaf === "publisher") {
      if (known) this.#hearFrom(known, text, message);
    } else if (text !== "") {
      const { data, error } = envelopeSchema.safeParse(parseJson(text));
      if (data) this.#take(id, migrateEnvelope(data), leaf !== "report", message);
      else this.options.onWarning?.({ message: `the run ${id} is unreadable: ${describeIssue(error)}` });
    } else if (leaf === "report" && known) {
      this.#remove(known);
    }
  }

  /** Acts on all that was read, and gives the runs that are newly held. Call it only when no message is outstanding. */
  settle(): PublishedRun[] {
    const now = Date.now();
    for (const attempt of [...this.#unsettled, ...this.#held]) attempt.review(now);
    this.#unsettled.clear();
    return [...this.#held].filter((it) => !it.isFollowed).map((it) => it.follow());
  }

  /** Gives up the publishers that have gone silent, and forgets what the broker has deleted by now. */
  sweep(): void {
    const now = Date.now();
    for (const attempt of this.#known.values()) {
      if (attempt.expiresAt < now) this.#remove(attempt);
      else attempt.review(now);
    }
  }

  /** After an outage, gives the publishers that were alive before it time to reconnect. */
  excuseSilence(): void {
    for (const it of this.#known.values()) if (!it.ended && !this.#unsettled.has(it)) it.liveness.excuse(Date.now());
  }

  /** Holds a run that was asked for, even if the broker did not send it again. */
  makeDoWithSummary(id: string): void {
    const attempt = this.#known.get(id);
    if (!attempt || attempt.whole) return;
    attempt.settleForSummary();
    this.#hold(attempt);
  }

  #take(id: string, envelope: Envelope, isCopy: boolean, message: RunMessage): void {
    const known = this.#known.get(id);
    const lead = known ? Date.parse(envelope.startedAt) - known.startTime : 1;
    // The copy under `attempts` may be shortened. It is of use only if it has a verdict or a report that we lack.
    const redundant = isCopy && known && (known.final ? known.whole || !this.wanted.has(id) : !envelope.ended);
    // A broker that crashed can come back with a report from before the final one.
    const outdated = message.retained && known?.final && !envelope.ended;
    if (lead < 0 || (lead === 0 && (redundant || outdated))) return;

    const attempt = known && lead === 0 ? known : this.#begin(new Attempt(id, envelope));
    attempt.sender = message.startedAt;
    attempt.expiresAt = Date.now() + 1000 * (message.secondsLeft ?? Number.POSITIVE_INFINITY);
    attempt.update(envelope);
    this.#noteLife(attempt, message);
    this.#hold(attempt);
  }

  #hearFrom(attempt: Attempt, text: string, message: RunMessage): void {
    if (message.startedAt !== attempt.sender) return;
    if (text === ALIVE) this.#noteLife(attempt, message);
    if (text !== LOST) return;
    // A will of unknown age is believed at once.
    const age = ageMsOf(message);
    attempt.liveness.lost(Date.now() - (age ?? GRACE_MS), message.retained && age !== undefined);
  }

  #noteLife({ liveness, startTime }: Attempt, message: RunMessage): void {
    // A message is no older than its run.
    const age = Math.min(ageMsOf(message) ?? Number.POSITIVE_INFINITY, Math.max(0, Date.now() - startTime));
    liveness.heard(Date.now() - age, message.retained);
  }

  #begin(attempt: Attempt): Attempt {
    const earlier = this.#known.get(attempt.info.id);
    if (earlier) this.#remove(earlier);
    if (this.#known.size >= MAX_KNOWN) {
      const oldest = [...this.#known.values()].sort((a, b) => a.startTime - b.startTime).slice(0, MAX_KNOWN / 50);
      for (const it of oldest) this.#remove(it);
      this.overflowing = true;
    }
    this.#known.set(attempt.info.id, attempt);
    this.#unsettled.add(attempt);
    return attempt;
  }

  #hold(attempt: Attempt): void {
    this.#held.add(attempt);
    while (this.#held.size > this.options.maxRuns) {
      const spare = expendable([...this.#held].filter(({ info }) => !this.wanted.has(info.id)));
      if (!spare) return;
      this.#held.delete(spare);
      spare.shelve();
    }
  }

  #remove(attempt: Attempt): void {
    attempt.unfollow();
    this.#known.delete(attempt.info.id);
    this.#held.delete(attempt);
    this.#unsettled.delete(attempt);
  }
}
