import { AsyncSubject, defer, type Observable, ReplaySubject } from "rxjs";
import { parseJson } from "../../core/text.js";
import { transform } from "../../core/transform.js";
import { describeIssue } from "../../core/warning.js";
import { type Message, messagesOf } from "../../io/broker.js";
import { deriveClearedBy } from "../../report/legacy.js";
import { abandon, adopt } from "../../report/remote.js";
import { DEFAULT_MAX_RUNS, expendable, RUN_ID, type RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { ALIVE, type Envelope, envelopeSchema, HEARTBEAT_MS, LOST, rootTopic, type TopicOptions } from "./protocol.js";

/** Options of {@link followBroker}. */
export interface FollowBrokerOptions extends TopicOptions {
  /** Past this many runs, the oldest is forgotten, ended ones first. Default: 100. */
  maxRuns?: number;
}

/** A run that someone publishes. */
export interface PublishedRun extends Required<RunInfo> {
  /** Starts with the latest report. Completes after the final one, which is Incomplete if the publisher died. */
  reports: Observable<ProgressReport>;
  /** Emits when the run is cleared from the broker, replaced, or forgotten. */
  removed: Observable<void>;
}

/** A last will is also sent when a publisher's connection merely drops. This is its time to come back. */
const GRACE_MS = 3000;
/** No will is sent if the broker was down when the publisher died. */
const SILENCE_MS = 3 * HEARTBEAT_MS;

/**
 * Emits each run that is published to a broker, those already there first. Reconnects for good, and never completes.
 * A publisher that was given up for dead and comes back is emitted again, under the same id.
 */
export function followBroker(url: string, options: FollowBrokerOptions = {}): Observable<PublishedRun> {
  const { maxRuns = DEFAULT_MAX_RUNS, onWarning } = options;
  return defer(() => {
    const root = rootTopic(options);
    const runs = new Map<string, Run>();
    /** Wills that came before their run's report, as retained messages can. */
    const earlyWills = new Set<string>();

    const remove = (run: Run | undefined): void => {
      run?.remove();
      if (run) runs.delete(run.info.id);
    };
    const onLink = (up: boolean): void => {
      earlyWills.clear();
      // While we are cut off, silence says nothing about the publishers.
      for (const run of runs.values()) run.expectNewsWithin(up ? SILENCE_MS : undefined);
    };

    const onEnvelope = (id: string, envelope: Envelope, emit: (run: PublishedRun) => void): void => {
      const known = runs.get(id);
      if (known?.info.startedAt === envelope.startedAt && (!known.ended || known.isRepeat(envelope))) {
        known.update(envelope);
        return;
      }
      remove(known);
      const run = new Run({ id, title: envelope.title, startedAt: envelope.startedAt });
      runs.set(id, run);
      run.update(envelope);
      run.expectNewsWithin(earlyWills.delete(id) ? GRACE_MS : SILENCE_MS);
      if (runs.size > maxRuns) remove(expendable(runs.values()));
      if (runs.has(id)) emit({ ...run.info, reports: run.reports.asObservable(), removed: run.removed.asObservable() });
    };

    const read = transform<Message, PublishedRun>((emit) => ({
      next({ topic, payload, retained }) {
        const [id = "", leaf] = topic.slice(root.length + 1).split("/");
        const text = new TextDecoder().decode(payload);
        if (!RUN_ID.test(id)) return;
        if (leaf === "publisher") {
          const run = runs.get(id);
          run?.expectNewsWithin(text === LOST ? GRACE_MS : SILENCE_MS);
          if (run?.givenUp && text === ALIVE && !retained) remove(run);
          if (text !== LOST) earlyWills.delete(id);
          else if (!runs.has(id) && earlyWills.size < maxRuns) earlyWills.add(id);
        } else if (text === "") {
          remove(runs.get(id));
        } else {
          const { data, error } = envelopeSchema.safeParse(parseJson(text));
          if (data) onEnvelope(id, data.marksCleared ? data : withClearedBy(data), emit);
          else onWarning?.({ message: `the run ${id} is unreadable: ${describeIssue(error)}` });
        }
      },
      end() {},
    }));
    return messagesOf(url, [`${root}/+/report`, `${root}/+/publisher`], options, {}, onLink).pipe(read);
  });
}

function withClearedBy(envelope: Envelope): Envelope {
  return { ...envelope, report: { ...envelope.report, operations: deriveClearedBy(envelope.report.operations) } };
}

class Run {
  readonly reports = new ReplaySubject<ProgressReport>(1);
  readonly removed = new AsyncSubject<void>();
  ended = false;
  #published: ProgressReport | undefined;
  #deadline: ReturnType<typeof setTimeout> | undefined;

  constructor(readonly info: Required<RunInfo>) {}

  get givenUp(): boolean {
    return this.ended && this.#published?.outcome === "Running";
  }

  /** Retained messages come again with each new subscription. */
  isRepeat({ report }: Envelope): boolean {
    return adopt(this.#published, report) === this.#published;
  }

  update({ report, ended }: Envelope): void {
    const adopted = adopt(this.#published, report);
    if (adopted !== this.#published) this.reports.next(adopted);
    this.#published = adopted;
    if (ended) this.#end();
  }

  expectNewsWithin(ms: number | undefined): void {
    clearTimeout(this.#deadline);
    if (ms !== undefined && !this.ended) this.#deadline = setTimeout(() => this.#end(), ms);
  }

  remove(): void {
    this.removed.next();
    this.removed.complete();
    this.#end();
  }

  #end(): void {
    this.ended = true;
    clearTimeout(this.#deadline);
    if (this.#published?.outcome === "Running") this.reports.next(abandon(this.#published));
    this.reports.complete();
  }
}
