import type { MqttClient } from "mqtt";
import { concat, defer, firstValueFrom, ignoreElements, merge, type Observable, Subject, tap, timer } from "rxjs";
import { inboxOf, type Message, withBroker } from "../../io/broker.js";
import { subscribeInFull } from "../../io/retained.js";
import { FORMER_TOPICS } from "../../report/legacy.js";
import { RUN_ID, type ServerStatus } from "../../report/run.js";
import type { RunArchive, RunSummary } from "../../report/run-summary.js";
import type { PublishedRun } from "./attempt.js";
import { Catalog } from "./catalog.js";
import { rootTopic, type TopicOptions } from "./protocol.js";

/** Options of {@link followBroker}. */
export interface FollowBrokerOptions extends TopicOptions {
  /** Past this many runs, the oldest is forgotten, ended ones first. Default: 100. */
  maxRuns?: number;
  /** How long a publisher whose connection broke has to come back, before it is given up. Default: 15,000. */
  graceMs?: number;
}

const SWEEP_MS = 500;
/** A broker that hangs keeps its connection open, so a reader waits only this long for a run to be fetched. */
const OVERDUE_MS = 2000;

/**
 * Emits each run that is published to a broker, those already there first. Reconnects for good, and never completes.
 * A publisher that was given up for dead and comes back is emitted again, under the same id.
 */
export function followBroker(url: string, options: FollowBrokerOptions = {}): Observable<PublishedRun> {
  return defer(() => new BrokerArchive(url, options).runs);
}

/** All the runs on a broker, for as long as `runs` has its one subscriber. */
export class BrokerArchive implements RunArchive {
  /** The runs whose reports are held: the latest, and those that are recalled. */
  readonly runs: Observable<PublishedRun>;
  readonly #root: string;
  readonly #catalog: Catalog;
  readonly #settled = new Subject<PublishedRun>();
  readonly #recalls = new Map<string, Promise<void>>();
  /** Set while the catalog is current. */
  #client: MqttClient | undefined;
  /** When the catalog was last current, by `Date.now()`. */
  #currentUntil = 0;
  #reason = "the broker has not been reached yet";
  /** Whether the broker may have dropped some retained messages. */
  #mayLackRuns = false;
  /** Whether a fetch is overdue. */
  #stalled = false;

  constructor(
    private readonly url: string,
    private readonly options: FollowBrokerOptions,
  ) {
    this.#root = rootTopic(options);
    this.#catalog = new Catalog(this.#root, this.#recalls, options);
    const onOutage = (reason: string): void => {
      this.#reason = reason;
    };
    const listening = withBroker(url, { ...options, onOutage }, {}, this.#listen.bind(this));
    this.runs = merge(this.#settled, listening.pipe(ignoreElements()));
  }

  summaries(): RunSummary[] {
    return this.#catalog.summaries();
  }

  status(): ServerStatus {
    const reason = this.#client ? this.#stalled && "the broker does not answer" : this.#reason;
    const state = reason ? { current: false, reason } : { current: true };
    return this.#catalog.overflowing || this.#mayLackRuns ? { ...state, partial: true } : state;
  }

  async recall(id: string): Promise<void> {
    const client = this.#client;
    if (!client || this.#stalled || !RUN_ID.test(id)) return;
    const recall = this.#recalls.get(id) ?? this.#fetch(client, id).finally(() => this.#recalls.delete(id));
    this.#recalls.set(id, recall);
    // The fetch gives nothing, and the timer a number.
    if ((await firstValueFrom(merge(recall, timer(OVERDUE_MS)))) !== undefined) this.#stalled = true;
  }

  /** Keeps the catalog up to date. It emits at each sweep, which tells `withBroker` that an outage is over. */
  #listen(client: MqttClient, connected: Observable<unknown>): Observable<unknown> {
    const read = (message: Message): void => {
      this.#catalog.read(message);
      if (!message.retained) this.#settle();
    };
    const onDoubt = (): void => {
      this.#mayLackRuns = true;
    };
    const loading = defer(() => {
      [this.#reason, this.#mayLackRuns, this.#stalled] = ["the broker's runs are still being read", false, false];
      return subscribeInFull(client, this.#topicsOf("+"), { ...this.options, url: this.url, onDoubt });
    });
    const sweeping = defer(() => {
      this.#client = client;
      this.#catalog.resume(this.#currentUntil);
      this.#settle(true);
      return timer(SWEEP_MS, SWEEP_MS).pipe(tap(() => this.#settle(true)));
    });
    const finalize = (): void => {
      if (this.#client) this.#currentUntil = Date.now();
      this.#client = undefined;
    };
    return merge(
      inboxOf(client).pipe(tap({ next: read, finalize }), ignoreElements()),
      concat(connected.pipe(ignoreElements()), loading.pipe(tap(read), ignoreElements()), sweeping),
    );
  }

  /** A subscription to a run's own topics brings their retained messages again. */
  async #fetch(client: MqttClient, id: string): Promise<void> {
    const topics = this.#topicsOf(id);
    // Either is refused if the connection is lost, and the status then says so.
    await client.subscribeAsync(topics, { qos: 0 }).catch(() => {});
    await client.unsubscribeAsync(topics).catch(() => {});
    this.#stalled = false;
    if (this.#client === client) this.#catalog.makeDoWithSummary(id);
    this.#settle();
  }

  /** Reports go first, since the rest refers to them. A reader may have the right to read nothing else. */
  #topicsOf(id: string): [reports: string, ...others: string[]] {
    const run = `${this.#root}/${id}`;
    return [`${run}/report`, ...["attempts/+", "attempts/+/publisher", ...FORMER_TOPICS].map((it) => `${run}/${it}`)];
  }

  #settle(sweep = false): void {
    if (this.#client) for (const run of this.#catalog.settle(sweep)) this.#settled.next(run);
  }
}
