/** Watches a deploy in its clusters. `run` and `status` are this operator, behind different news. */
import {
  auditTime,
  EMPTY,
  merge,
  Observable,
  type OperatorFunction,
  type SchedulerLike,
  Subject,
  switchMap,
  timer,
} from "rxjs";
import { LONGEST_TIMER_MS, timeOn } from "../../core/time.js";
import { DOUBTS, type PlanChange, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { toReports } from "../../engine/to-reports.js";
import type { Scope } from "../../kube/identity.js";
import type { ProgressReport } from "../../report/schema.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";
import { formatDuration } from "../../report/words.js";
import type { Clusters } from "./clusters.js";
import type { Waiting } from "./options.js";
import type { Place, Site } from "./place.js";
import type { WaitedFor } from "./wait.js";
import { type Findings, Waits } from "./waits.js";
import { type Actor, Work } from "./work.js";

/** What a deploy says of itself. Its news ends with `ended`, or with `chosen` if nothing is being deployed. */
export type DeployNews =
  | { is: "step"; step: Step; actor?: Actor }
  /** The user has asked for the run to end. A deploy that is still running is on its way to `ended`. */
  | { is: "interrupted"; signal?: string }
  | DeployEnd
  /** These objects are to be judged, and have just been listed. */
  | { is: "chosen"; objects: readonly WaitedFor[] };

export interface DeployEnd {
  is: "ended";
  /** `stopped`: by a signal or by us, so what it did is not waited for. Nor is it after `non-zero`, if a failure stands. */
  how: "well" | "non-zero" | "stopped";
  /** An error to report, unless a failure stands that explains it. */
  error?: string;
  /** Its objects come only from a plan, and nothing that it said shows that it wrote them. */
  onTrust?: boolean;
}

export interface WatchSettings extends Waiting {
  scheduler: SchedulerLike;
  reports: ReportOptions;
  /** Undefined if the cluster is not to be asked. They are closed at the end. */
  clusters: Clusters | undefined;
  /** Where a command probably acted, if its step has no place. */
  guess(scope: Scope | undefined): Place<Site>;
  /** Is applied to each step before it reaches the report. */
  clean?: OperatorFunction<Step, Step>;
  /** Stops a deploy that has run out of time. `limit` names the limit. */
  stop(limit: string): void;
}

/** The states of a run, in their order. Each ends at `until` at the latest, by the scheduler's clock. */
type Phase = { until: number } & (
  | { is: "deploying" }
  /** The deploy has been told to stop, and is cleaning up. */
  | { is: "stopping"; timedOut: boolean }
  /** `fresh`: all was listed anew after the last wait ended. A verdict needs that, as a watch can die in silence. */
  | { is: "waiting"; fresh: boolean }
  /** Time is up, and for the same reason one more list has the last word. */
  | { is: "overtime" }
  /** The outcome is settled, and the waits that have failed get a moment to learn their causes. */
  | { is: "closing" }
  | { is: "over" }
);

const OVERTIME_MS = 5000;
const CLOSING_MS = 2500;

/**
 * Turns a deploy's news into reports. While the deploy runs, the cluster gives its waits their causes. Afterwards it
 * decides whether all is live. Objects are judged again when one changes or a deadline passes, and at no other time.
 * The cluster is only read, and trouble with it is a warning. Only the last report has a verdict.
 */
export function watchDeploy(settings: WatchSettings): OperatorFunction<DeployNews, ProgressReport> {
  const { scheduler, clusters, limit } = settings;
  const after = (ms: number): number => (ms > 0 ? scheduler.now() + ms : Infinity);
  const limitName = `${limit.isGiven ? "" : "the default "}--timeout of ${formatDuration(limit.ms)}`;
  const timedOut: PlanChange = { kind: "give-up", message: `timed out after ${formatDuration(limit.ms)}` };

  return (news) =>
    new Observable((subscriber) => {
      const [steps, urged, alarms] = [new Subject<Step>(), new Subject<void>(), new Subject<number>()];
      const work = new Work(settings.guess);
      const waits = new Waits(work, settings);
      // The default limit never stops a deploy: that can undo it, as Helm's `--atomic` does a first release.
      let phase: Phase = { is: "deploying", until: after(limit.isGiven ? limit.ms : 0) };
      let report: ProgressReport | undefined;
      /** Why the reports stopped early. The deploy is still seen to its end. */
      let failure: { error: unknown } | undefined;

      const take = (step: Step, actor?: Actor): void => {
        steps.next(step);
        const changed = work.update(report, actor);
        if (phase.is === "deploying" || phase.is === "stopping") waits.explain(changed);
      };
      const tell = (...changes: PlanChange[]): void => take({ time: timeOn(scheduler), changes });
      const close = (deletions: readonly WaitedFor[] = []): Phase => {
        waits.conclude(deletions);
        return { is: "closing", until: after(CLOSING_MS) };
      };
      const wait = (objects: readonly WaitedFor[]): Phase => {
        waits.decide(objects);
        return { is: "waiting", fresh: true, until: limit.isGiven ? phase.until : after(limit.ms) };
      };

      const afterEnd = ({ how, error, onTrust }: DeployEnd): Phase => {
        if (error && !work.hasFailed) tell({ kind: "error", message: error });
        if (phase.is === "stopping") return close(phase.timedOut ? work.untrackedDeletions() : []);
        if (how === "stopped" || (how === "non-zero" && work.hasFailed)) return close();
        if (!settings.waits && !work.hasFailed && work.isUnchecked) tell({ kind: "warning", message: NOT_CHECKED });
        if (!settings.waits) return close();
        clusters?.refresh();
        return wait(work.targets().map((it) => work.awaited(it, !onTrust)));
      };

      const afterNews = (it: Exclude<DeployNews, { is: "step" }>): Phase => {
        if (it.is === "ended") return afterEnd(it);
        if (it.is === "chosen") return wait(it.objects);
        if (phase.is !== "deploying" && phase.is !== "waiting" && phase.is !== "overtime") return phase;
        const what = phase.is === "deploying" ? "command" : "wait";
        tell({ kind: "doubt", message: it.signal ? `the ${what} was ended by ${it.signal}` : DOUBTS.stopped });
        return phase.is === "deploying" ? { is: "stopping", timedOut: false, until: Infinity } : close();
      };

      const afterLook = ({ answered, over, hopeless }: Findings): Phase => {
        const late = scheduler.now() >= phase.until;
        if (phase.is === "closing") return answered || late ? { is: "over", until: Infinity } : phase;
        if (phase.is === "deploying" && late) {
          tell(timedOut);
          settings.stop(limitName);
          return { is: "stopping", timedOut: true, until: Infinity };
        }
        if (phase.is === "deploying" && settings.interrupts) for (const it of waits.interrupt(hopeless)) take(it);
        if (phase.is !== "waiting" && phase.is !== "overtime") return phase;

        if (over && (phase.is === "overtime" || phase.fresh)) {
          tell(...waits.closingWarnings());
          return { is: "over", until: Infinity };
        }
        if (settings.failsFast && hopeless.length > 0) {
          tell({ kind: "give-up", message: "a wait was hopeless", culprits: hopeless.map((it) => it.operation) });
          return close();
        }
        if (phase.is === "overtime") {
          if (!answered && !late) return phase;
          tell(timedOut, { kind: "warning", message: `the wait was ended by ${limitName}` });
          return close();
        }
        if (!over && !late) return answered && phase.fresh ? { ...phase, fresh: false } : phase;
        clusters?.refresh();
        return late ? { is: "overtime", until: after(OVERTIME_MS) } : { ...phase, fresh: true };
      };

      const finish = (): void => {
        if (report && report.outcome !== "Running") subscriber.next(report);
        if (failure) subscriber.error(failure.error);
        else subscriber.complete();
      };
      const enter = (next: Phase): void => {
        if (next !== phase) urged.next();
        phase = next;
        if (next.is !== "over") return;
        tell({ kind: "release" });
        steps.complete();
        finish();
      };

      (settings.clean ? steps.pipe(settings.clean) : steps).pipe(toReports(settings.reports)).subscribe({
        next(it) {
          report = it;
          if (it.outcome === "Running") subscriber.next(it);
        },
        error(error) {
          failure = { error };
        },
      });
      const ring = (at: number): Observable<unknown> =>
        at === Infinity ? EMPTY : timer(Math.min(Math.max(at - scheduler.now(), 1), LONGEST_TIMER_MS), scheduler);
      const due = merge(waits.changed, urged.pipe(auditTime(0, scheduler)), alarms.pipe(switchMap(ring)));
      subscriber.add(() => clusters?.close());
      subscriber.add(
        due.subscribe(() => {
          const findings = waits.judge(phase.is !== "deploying" && phase.is !== "stopping");
          if (findings.changes.length > 0) tell(...findings.changes);
          enter(afterLook(findings));
          alarms.next(Math.min(findings.wakeAt, phase.until));
        }),
      );
      alarms.next(phase.until);
      tell({ kind: "hold" });
      return news.subscribe({
        next: (it) => (it.is === "step" ? take(it.step, it.actor) : enter(afterNews(it))),
        error(error) {
          steps.error(error);
          finish();
        },
      });
    });
}
