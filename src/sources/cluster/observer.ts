import { auditTime, EMPTY, merge, Observable, Subject, switchMap, timer } from "rxjs";
import { LONGEST_TIMER_MS } from "../../core/time.js";
import type { Culprit, PlanChange, Progress, SecondSourceChange, Step } from "../../engine/model/change.js";
import { step } from "../../engine/model/live-step.js";
import { labelOf, namespaceOf } from "../../kube/identity.js";
import { entryOf } from "../../kube/kinds/index.js";
import { someOf } from "../../report/words.js";
import type { Cluster, ClusterSettings } from "./cluster.js";
import { Clusters } from "./clusters.js";
import { type Site, usualNamespace } from "./place.js";
import type { WaitedFor, WaitSettings } from "./wait.js";
import { Wait } from "./wait.js";

export interface ObserverOptions
  extends Omit<WaitSettings, "final">,
    Pick<ClusterSettings, "scheduler" | "once" | "everywhere"> {
  open(site: Site | Error, settings: ClusterSettings): Cluster;
  /** Told of the waits whose cause is hopeless, for as long as there are any. */
  onHopeless?(culprits: Culprit[]): void;
}

/** How long readiness is waited for, unless the user says. */
export const DEFAULT_LIMIT_MS = 10 * 60_000;
/** Changes come in bursts, and all waits are judged again after each. */
const BATCH_MS = 100;
/** How long the verdict waits for the causes of waits that have failed already. */
const LAST_LOOK_MS = 2500;
/** How long it waits for a fresh list when time is up. */
const LAST_LIST_MS = 5000;

/**
 * `explain` only adds a cause to a wait of the tool's. `decide` is a wait of `--wait`, which gives the status too.
 * `if-held` is a `kubectl delete` that timed out, and is listed only if a finalizer holds it.
 */
type Role = "explain" | "decide" | "if-held";

interface Followed {
  wait: Wait;
  role: Role;
  /** For `explain`: whether to say that it is ready, too. */
  speaks?: () => boolean;
  /** What the report has been told. */
  told: string;
}

/**
 * Follows waits in their clusters, as a stream of steps. It judges them again when an object changes and when a
 * deadline passes, and at no other time. It only reads, and its own trouble is a warning.
 */
export class Observer {
  /** Completes when the observer has no more to say. */
  readonly steps: Observable<Step>;
  readonly clusters: Clusters;
  /** Emits when a cluster has answered or changed. */
  readonly changed = new Subject<void>();
  readonly #urged = new Subject<void>();
  readonly #followed = new Map<string, Followed>();
  readonly #troubles = new Set<string>();
  #phase: "explaining" | "deciding" | "ending" = "explaining";
  /**
   * Whether the objects were listed afresh after the last wait ended. A verdict needs that, as a watch can die in
   * silence.
   */
  #fresh = false;
  /** When to stop waiting for answers, and what to do if waits are still open then. */
  #deadline: { at: number; onMissed?(): void } | undefined;

  constructor(private readonly options: ObserverOptions) {
    const { scheduler } = options;
    this.clusters = new Clusters(options.open, {
      ...options,
      began: scheduler.now(),
      onChange: () => this.changed.next(),
    });
    this.steps = new Observable((subscriber) => {
      const alarms = new Subject<number>();
      const due = merge(
        this.changed.pipe(auditTime(options.once ? 0 : BATCH_MS, scheduler)),
        this.#urged.pipe(auditTime(0, scheduler)),
        alarms.pipe(
          switchMap((at) =>
            at === Infinity ? EMPTY : timer(Math.min(Math.max(at - scheduler.now(), 1), LONGEST_TIMER_MS), scheduler),
          ),
        ),
      );
      subscriber.add(() => this.clusters.close());
      return due.subscribe(() => {
        const { changes, wakeAt } = this.#judgeAll();
        const done = this.#conclude(changes);
        if (changes.length > 0) subscriber.next(step(...changes));
        if (done) subscriber.complete();
        else alarms.next(Math.min(wakeAt, this.#deadline?.at ?? Infinity));
        if (!done) this.#afterTelling();
      });
    });
  }

  /** Gives a tool's own wait its cause from now on, unless it has that already. */
  explain(awaited: WaitedFor, speaks?: () => boolean): void {
    const { id } = awaited.operation;
    if (!this.#followed.has(id)) this.#followed.set(id, { wait: new Wait(awaited), role: "explain", speaks, told: "" });
    this.changed.next();
  }

  isExplaining(id: string): boolean {
    return this.#followed.get(id)?.role === "explain";
  }

  drop(id: string): void {
    this.#followed.delete(id);
  }

  /** Starts watching an object that will be waited for, to see what becomes of it meanwhile. */
  keepEyeOn({ operation, place }: WaitedFor): void {
    const kind = { group: operation.Group, kind: operation.Kind };
    const namespace = namespaceOf(operation) || usualNamespace(place);
    if (namespace && entryOf(kind)?.podsOf) this.clusters.lookAt(place.access).objects(kind, namespace);
  }

  /** Goes on until each of these is ready, gone or past help. `listed`: what has been seen is new enough. */
  decide(targets: readonly WaitedFor[], listed = false): void {
    for (const [i, it] of targets.entries())
      this.#followed.set(`#${i}`, { wait: new Wait(it), role: "decide", told: "" });
    this.#phase = "deciding";
    if (listed) this.#fresh = true;
    else this.#refresh();
    this.#urged.next();
  }

  /** Time is up. A watch can die in silence, so all is listed once more. Emits if that does not end the waits. */
  lastChance(): Observable<void> {
    const missed = new Subject<void>();
    this.#deadline = { at: this.options.scheduler.now() + LAST_LIST_MS, onMissed: () => missed.next() };
    this.#refresh();
    return missed;
  }

  /** Ends once the waits that it explains have their causes, or have had a moment to get them. */
  end(deletions: readonly WaitedFor[] = []): void {
    for (const [id, { role }] of this.#followed) if (role === "decide") this.#followed.delete(id);
    for (const [i, it] of deletions.entries())
      this.#followed.set(`#${i}`, { wait: new Wait(it), role: "if-held", told: "" });
    this.#phase = "ending";
    this.#deadline = { at: this.options.scheduler.now() + LAST_LOOK_MS };
    this.#urged.next();
  }

  #refresh(): void {
    this.clusters.refresh();
    this.#fresh = true;
    this.#urged.next();
  }

  #judgeAll(): { changes: PlanChange[]; wakeAt: number } {
    const all = [...this.#followed.values()];
    const troubles: string[] = [];
    let wakeAt = Infinity;
    for (const { wait, role } of all) {
      const look = this.clusters.lookAt(wait.awaited.place.access);
      wait.update(look, { ...this.options, final: role !== "explain" });
      wakeAt = Math.min(wakeAt, look.wakeAt);
      troubles.push(...look.troubles);
    }
    // Waits are listed in the order of their objects, so none is until all have had an answer.
    const listing = all.every(({ role, wait }) => role !== "decide" || wait.progress);
    const news = all.flatMap((it) => (listing || it.role !== "decide" ? newsOf(it) : []));
    return { changes: [...news, ...this.#warnings(troubles)], wakeAt };
  }

  #warnings(messages: readonly string[]): PlanChange[] {
    const fresh = [...new Set(messages)].filter((it) => !this.#troubles.has(it));
    for (const message of fresh) this.#troubles.add(message);
    return fresh.map((message) => ({ kind: "warning", message }));
  }

  /** Says whether the observer is done, and if so adds its last warnings. */
  #conclude(changes: PlanChange[]): boolean {
    const all = [...this.#followed.values()];
    const answered = all.every(({ wait }) => !wait.pending);
    const late = this.options.scheduler.now() >= (this.#deadline?.at ?? Infinity);
    if (this.#phase !== "deciding") return this.#phase === "ending" && (answered || late);

    const waits = all.flatMap(({ wait, role }) => (role === "decide" ? wait : []));
    const over = answered && waits.every((it) => it.isOver);
    if (over && !this.#fresh) this.#refresh();
    else if (!over && answered) this.#fresh = false;
    else if (over) {
      changes.push(...this.#warnings(closingWarnings(waits)));
      return true;
    }
    return false;
  }

  /** Acts on what the report has just been told. */
  #afterTelling(): void {
    if (this.#phase === "ending") return;
    const all = [...this.#followed.values()];
    const { at = Infinity, onMissed } = this.#deadline ?? {};
    if (onMissed && (!this.#fresh || this.options.scheduler.now() >= at)) onMissed();
    const hopeless = all.filter(({ wait, told }) => wait.hopeless && told);
    const culpritOf = ({ wait: { awaited }, role }: Followed): Culprit =>
      role === "decide" ? awaited.operation : awaited.operation.id;
    if (hopeless.length > 0) this.options.onHopeless?.(hopeless.map(culpritOf));
  }
}

/** What the waits leave unsaid, with one warning for all that were passed over in the same way. */
function closingWarnings(waits: readonly Wait[]): string[] {
  const objectsOf = (accept: (wait: Wait) => boolean) =>
    waits.filter(accept).map(({ progress, awaited }) => progress?.object ?? awaited.operation);
  const unchecked = objectsOf((it) => it.unchecked).map(labelOf);
  const ignored = objectsOf((it) => it.progress?.reason === "Skipped").map(labelOf);
  const kinds = [...new Set(objectsOf((it) => it.progress?.reason === "Unchecked").map(({ Kind }) => Kind))];
  return [
    ...waits.flatMap((it) => it.warnings),
    unchecked.length > 0 && `readiness could not be checked for ${someOf(unchecked)}`,
    ignored.length > 0 && `not waited for, as asked: ${someOf(ignored, 10)}`,
    kinds.length > 0 &&
      `readiness was not checked for ${someOf(kinds, 10)}, whose status is not understood: give a rule with --health`,
  ].filter((it) => typeof it === "string");
}

/** What the report has not been told of a wait yet. */
function newsOf(followed: Followed): SecondSourceChange[] {
  const { wait, role, speaks } = followed;
  const { operation, absence } = wait.awaited;
  if (!wait.progress || (role === "if-held" && !wait.progress.cause)) return [];
  const { object, cause = null, status, rollout, scope } = wait.progress;
  const progress: Progress =
    role === "decide"
      ? wait.progress
      : role === "if-held"
        ? { status: "Failed", reason: "Timeout", object, cause }
        : {
            object,
            cause,
            rollout,
            scope,
            ...(speaks?.() && { status: status === "Completed" ? status : "Progressing" }),
          };
  const text = JSON.stringify(progress);
  if (text === followed.told || (!cause && !rollout && !progress.status && followed.told === "")) return [];
  followed.told = text;
  return [
    role === "explain"
      ? { kind: "explain", id: operation.id, progress }
      : { kind: "observe", object: operation, absence, progress },
  ];
}
