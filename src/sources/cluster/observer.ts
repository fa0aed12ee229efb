import { asyncScheduler, auditTime, interval, merge, Observable, Subject } from "rxjs";
import { timeOn } from "../../core/time.js";
import type { Culprit, PlanChange, Progress, Step } from "../../engine/model/change.js";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { Scope } from "../../kube/identity.js";
import { labelOf, ObjectIndex } from "../../kube/identity.js";
import { diffReports } from "../../report/diff.js";
import { planOf } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { HOOK, intentOf, isAchieved } from "../../report/standing.js";
import { someOf } from "../../report/words.js";
import { Clusters } from "./clusters.js";
import type { Place } from "./place.js";
import { Wait, type WaitSettings } from "./wait.js";

export interface ObserverOptions extends Omit<WaitSettings, "applied"> {
  connect(access: Access | Error): Promise<Connection>;
  /** The place of a command that only its text tells of. */
  guess(scope: Scope | undefined): Place;
  /** Told of the waits whose cause is hopeless, for as long as there are any. */
  onHopeless(culprits: Culprit[]): void;
}

const BATCH_MS = 100;
const TICK_MS = 250;
/** How long the verdict waits for the causes of waits that have failed already. */
const LAST_LOOK_MS = 2500;
const TIMED_OUT: Progress = { status: "Failed", reason: "Timeout" };

/**
 * A second source for an applier's plan. While the applier runs, it gives each of its waits a cause. Afterwards it can
 * go on to decide readiness itself. It only reads, and its own trouble is a warning.
 */
export class Observer {
  /** Completes when the observer has no more to say. */
  readonly steps: Observable<Step>;
  readonly #changed = new Subject<void>();
  readonly #now = new Subject<void>();
  readonly #clusters: Clusters;
  readonly #waits = new Map<string, Wait>();
  /** Once it decides: the applier's own waits that failed, and still want a cause. */
  #explainOnly: Wait[] = [];
  /** Once time has run out: deletions that the applier did not say it was waiting for. */
  #maybeHeld: Wait[] = [];
  /** Whether its own waits are in the plan yet. */
  #listed = false;
  /** The applier's work on objects so far, by id. */
  readonly #work = new Map<string, Operation>();
  readonly #places = new Map<string, Place | undefined>();
  /** The plans whose release is under way. */
  readonly #releasing = new Set<number>();
  readonly #troubles = new Set<string>();
  readonly #untold: string[] = [];
  #report: ProgressReport | undefined;
  #phase: { is: "explaining" } | { is: "deciding"; applied: boolean } | { is: "ending"; by: number } = {
    is: "explaining",
  };

  constructor(private readonly options: ObserverOptions) {
    this.#clusters = new Clusters(options.connect, {
      onChange: () => this.#changed.next(),
      onTrouble: (message) => {
        if (!this.#troubles.has(message)) this.#untold.push(message);
        this.#troubles.add(message);
      },
    });
    this.steps = new Observable((subscriber) => {
      subscriber.add(() => this.#clusters.close());
      const due = merge(this.#changed.pipe(auditTime(BATCH_MS)), interval(TICK_MS), this.#now);
      return due.subscribe(() => {
        const changes = this.#look();
        if (changes.length > 0) subscriber.next({ time: timeOn(asyncScheduler), changes });
        if (this.#isDone()) subscriber.complete();
      });
    });
  }

  /** Takes each report of the plan, to learn what the applier has done and what it waits for. */
  see(report: ProgressReport, place: Place | undefined): void {
    const changed = diffReports(this.#report, report);
    this.#report = report;
    if (this.#phase.is !== "explaining") return;
    for (const operation of changed) {
      const { id, category, status, reason, dryRun } = operation;
      if (category === "release" && operation.verb)
        this.#releasing[status === "Progressing" ? "add" : "delete"](planOf(id));
      if (!this.#places.has(id)) this.#places.set(id, place);
      if (dryRun || (category !== "resource" && category !== "track")) continue;
      this.#work.set(id, operation);
      if (category !== "track") continue;
      // A wait that failed may be over before the cluster has been asked, as `kubectl wait` prints nothing until then.
      // A Job's own condition comes after its pod's cause, at the moment when the applier gives up.
      const unexplained = !operation.cause || operation.Kind === "Job";
      const provisional =
        status === "Completed" && this.#waits.has(id) && this.#releasing.has(planOf(id)) && operation.Kind !== "Job";
      const open =
        provisional || status === "Progressing" || (status === "Failed" && reason !== "Interrupted" && unexplained);
      if (!open) this.#waits.delete(id);
      else if (!this.#waits.has(id)) this.#waits.set(id, this.#waitFor(operation, intentOf(operation) === "absence"));
      if (open) this.#changed.next();
    }
  }

  /** Goes on until all that was applied is ready, and all that was deleted is gone. `applied`: the applier said that it was. */
  decide(applied: boolean): void {
    const failed = new ObjectIndex<Operation>();
    const seen = new ObjectIndex<Operation>();
    const waits: Wait[] = [];
    for (const operation of [...this.#work.values()].reverse()) {
      const { category, status, type, reason, verb, Version, iteration } = operation;
      if (category === "track" && status === "Failed" && reason !== "Interrupted") failed.add(operation);
      const touched =
        isAchieved(operation) &&
        (type !== "NoOp" || reason === "Unchanged") &&
        verb !== HOOK &&
        verb !== "label" &&
        verb !== "annotate";
      // With no version, an iteration tells apart the namesakes of a text log.
      const twin = Version ? 0 : iteration;
      if (category !== "resource" || !touched || seen.find(operation, undefined, twin)) continue;
      seen.add(operation, twin);
      if (!failed.find(operation)) waits.push(this.#waitFor(operation, intentOf(operation) === "delete"));
    }
    // What `kubectl rollout status` called ready must last too, even if this command did not apply it.
    const known = new ObjectIndex([...this.#work.values()].filter(({ category }) => category === "resource"));
    for (const it of this.#work.values()) {
      if (it.type !== "TrackReadiness" || it.verb || !isAchieved(it) || known.find(it) || failed.find(it)) continue;
      known.add(it);
      waits.unshift(this.#waitFor(it, false));
    }
    this.#explainOnly = [...this.#waits.values()].filter(({ operation }) => failed.find(operation));
    this.#waits.clear();
    for (const wait of waits.reverse()) this.#waits.set(wait.operation.id, wait);
    this.#clusters.refresh();
    this.#phase = { is: "deciding", applied };
    this.#now.next();
  }

  /** Ends once the waits that failed have their causes, or have had a moment to get them. */
  end(timedOut = false): void {
    if (timedOut) this.#maybeHeld = untrackedDeletions([...this.#work.values()]).map((it) => this.#waitFor(it, true));
    if (this.#phase.is === "deciding") this.#waits.clear();
    this.#phase = { is: "ending", by: Date.now() + LAST_LOOK_MS };
    this.#now.next();
  }

  #waitFor(operation: Operation, absence: boolean): Wait {
    return new Wait(operation, absence, this.#places.get(operation.id) ?? this.options.guess(operation.scope));
  }

  #look(): PlanChange[] {
    const phase = this.#phase;
    const deciding = phase.is === "deciding";
    const settings = { ...this.options, applied: !deciding || phase.applied };
    const waits = [...this.#waits.values()];
    for (const wait of [...waits, ...this.#explainOnly, ...this.#maybeHeld]) wait.update(this.#clusters, settings);
    // Waits are listed in the order of their objects, so none is told until all have had an answer.
    const told = deciding && !this.#listed && waits.some((it) => !it.progress) ? [] : waits;
    this.#listed ||= deciding && told === waits;
    const changes: PlanChange[] = [
      ...told.flatMap((it) =>
        it.news(
          deciding,
          it.progress,
          this.#releasing.has(planOf(it.operation.id)) &&
            this.#work.get(it.operation.id)?.status !== "Failed" &&
            it.operation.Kind !== "Job",
        ),
      ),
      ...this.#explainOnly.flatMap((it) => it.news(false)),
      ...this.#maybeHeld.flatMap((it) => (it.cause ? it.news(true, TIMED_OUT) : [])),
    ];
    if (deciding && this.#isDone()) this.#untold.push(...uncheckedIn(waits));
    for (const message of this.#untold.splice(0)) changes.push({ kind: "warning", message });

    const hopeless = told.filter(
      (it) => it.isHopeless && (deciding || this.#work.get(it.operation.id)?.status === "Progressing"),
    );
    if (hopeless.length > 0 && phase.is !== "ending")
      queueMicrotask(() => this.options.onHopeless(hopeless.map((it) => (deciding ? it.operation : it.operation.id))));
    return changes;
  }

  #isDone(): boolean {
    const phase = this.#phase;
    const waits = [...this.#waits.values()];
    if (phase.is === "ending")
      return Date.now() >= phase.by || [...waits, ...this.#maybeHeld].every((it) => !it.pending);
    return phase.is === "deciding" && waits.every((it) => it.isOver) && this.#explainOnly.every((it) => !it.pending);
  }
}

/** `kubectl delete` prints "deleted" at once, and then waits in silence for the object to go. */
function untrackedDeletions(work: readonly Operation[]): Operation[] {
  const tracked = new ObjectIndex<Operation>();
  for (const operation of work) if (operation.type === "TrackAbsence") tracked.add(operation);
  return work.filter((it) => it.type === "Delete" && isAchieved(it) && !tracked.find(it));
}

function uncheckedIn(waits: readonly Wait[]): string[] {
  const names = waits
    .filter(({ progress }) => progress?.reason === "Interrupted")
    .map(({ operation }) => labelOf(operation));
  return names.length > 0 ? [`readiness could not be checked for ${someOf(names)}`] : [];
}
