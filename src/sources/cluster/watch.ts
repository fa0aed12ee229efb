import { auditTime, identity, merge, Observable, type OperatorFunction, queueScheduler, Subject } from "rxjs";
import { aborted } from "../../core/channel.js";
import { timeOn } from "../../core/time.js";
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
  const due = merge(clusters.changed.pipe(auditTime(clusters.settings.once ? 0 : BATCH_MS, scheduler)), clusters.alarm);

  return (news) =>
    new Observable((subscriber) => {
      const steps = new Subject<Step>();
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
      clusters.wakeAt(phase.until);
      const enter = (next: Phase): void => {
        if (next !== phase) clusters.wakeAt(scheduler.now());
        phase = next;
        if (next.is !== "over") return;
        steps.next({ time: timeOn(scheduler), changes: [{ kind: "release" }] });
        steps.complete();
        finish();
      };
      // A subscriber may abort the run while it is handed a report, so one transition must wait for another to end.
      const move = (transition: () => Phase): unknown => queueScheduler.schedule(() => enter(transition()));

      subscriber.add(() => clusters.close());
      subscriber.add(due.subscribe(() => move(() => lifecycle.afterLook(phase))));
      subscriber.add(aborted(signal).subscribe(() => move(() => lifecycle.afterNews(phase, { is: "interrupted" }))));
      return news.subscribe({
        next: (it) => move(() => lifecycle.afterNews(phase, it)),
        error(error) {
          steps.error(error);
          finish();
        },
      });
    });
}
