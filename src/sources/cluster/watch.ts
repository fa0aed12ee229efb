import { auditTime, EMPTY, identity, merge, Observable, type OperatorFunction, Subject, switchMap, timer } from "rxjs";
import { aborted } from "../../core/channel.js";
import { LONGEST_TIMER_MS, timeOn } from "../../core/time.js";
import type { Step } from "../../engine/model/change.js";
import { toReports } from "../../engine/to-reports.js";
import type { ProgressReport } from "../../report/schema.js";
import { Lifecycle, type Phase } from "./lifecycle.js";
import type { DeployNews, WatchSettings } from "./news.js";

/** Changes come in bursts, and all waits are judged again after each. */
const BATCH_MS = 100;

/**
 * Turns a deploy's news into reports. While the deploy runs, the cluster gives its waits their causes. Afterwards it
 * decides whether all is live. Objects are judged again when one changes or a deadline passes, and at no other time.
 * The cluster is only read, and trouble with it is a warning. Only the last report has a verdict.
 */
export function watchDeploy(settings: WatchSettings): OperatorFunction<DeployNews, ProgressReport> {
  const { scheduler, clusters, signal, clean = identity } = settings;
  const ring = (at: number): Observable<unknown> =>
    at === Infinity ? EMPTY : timer(Math.min(Math.max(at - scheduler.now(), 1), LONGEST_TIMER_MS), scheduler);
  const changed = clusters?.changed.pipe(auditTime(clusters.settings.once ? 0 : BATCH_MS, scheduler)) ?? EMPTY;

  return (news) =>
    new Observable((subscriber) => {
      const [steps, moved, alarms] = [new Subject<Step>(), new Subject<void>(), new Subject<number>()];
      /** The latest report, and why there will be no more, as past a limit. The deploy is still seen to its end. */
      const latest: { report?: ProgressReport; error?: unknown } = {};
      steps.pipe(clean, toReports(settings.reports)).subscribe({
        next(report) {
          latest.report = report;
          if (report.outcome === "Running") subscriber.next(report);
        },
        error: (error) => Object.assign(latest, { error }),
      });
      const finish = (): void => {
        if (latest.report && latest.report.outcome !== "Running") subscriber.next(latest.report);
        if ("error" in latest) subscriber.error(latest.error);
        else subscriber.complete();
      };

      const lifecycle = new Lifecycle(settings, (step) => {
        steps.next(step);
        return latest.report;
      });
      let phase = lifecycle.begin();
      const enter = (next: Phase): void => {
        if (next !== phase) moved.next();
        phase = next;
        if (next.is !== "over") return;
        steps.next({ time: timeOn(scheduler), changes: [{ kind: "release" }] });
        steps.complete();
        finish();
      };

      subscriber.add(() => clusters?.close());
      const due = merge(changed, moved.pipe(auditTime(0, scheduler)), alarms.pipe(switchMap(ring)));
      const look = (): void => {
        enter(lifecycle.afterLook(phase));
        alarms.next(lifecycle.wakeAt);
      };
      subscriber.add(due.subscribe(look));
      alarms.next(phase.until);
      subscriber.add(aborted(signal).subscribe(() => enter(lifecycle.afterNews(phase, { is: "interrupted" }))));
      return news.subscribe({
        next: (it) => enter(lifecycle.afterNews(phase, it)),
        error(error) {
          steps.error(error);
          finish();
        },
      });
    });
}
