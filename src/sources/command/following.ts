import type { Culprit } from "../../engine/model/change.js";
import type { Scope } from "../../kube/identity.js";
import { diffReports } from "../../report/diff.js";
import type { ProgressReport } from "../../report/schema.js";
import type { Observer } from "../cluster/observer.js";
import type { Place } from "../cluster/place.js";
import { isChange, Work } from "../cluster/work.js";

/** Tells the observer what a running command waits for, by the command's own reports. */
export class Following {
  readonly #work: Work;
  #report: ProgressReport | undefined;
  #running = true;

  /** `waits`: readiness will be decided after the command. */
  constructor(
    private readonly observer: Observer,
    guess: (scope: Scope | undefined) => Place,
    private readonly waits: boolean,
  ) {
    this.#work = new Work(guess);
  }

  /** Takes each report, and the place of the step that made it. */
  see(report: ProgressReport, place: Place | undefined): void {
    if (!this.#running) return;
    const { observer } = this;
    const work = this.#work;
    const changed = diffReports(this.#report, report).filter((it) => work.note(it, place));
    this.#report = report;
    for (const operation of changed) {
      const { id, category, status, reason, cause, Kind } = operation;
      if (this.waits && isChange(operation)) observer.keepEyeOn(work.awaited(operation));
      if (category !== "track") continue;
      // Helm is silent while it waits, so the cluster says which objects are ready. That can be taken back: Helm may
      // not have applied one yet, and its old version is ready.
      const speaks = (): boolean => work.isInRelease(operation) && work.get(id)?.status !== "Failed" && Kind !== "Job";
      // A wait can fail before the cluster has answered, and still wants its cause. A failed Job keeps being followed,
      // since `BackoffLimitExceeded` comes after its pod's exit.
      const unexplained = status === "Failed" && reason !== "Interrupted" && (!cause || Kind === "Job");
      const provisional = status === "Completed" && observer.isExplaining(id) && speaks();
      if (status === "Progressing" || unexplained || provisional) observer.explain(work.awaited(operation), speaks);
      else observer.drop(id);
    }
  }

  /** Whether a wait that the observer calls hopeless is one that the command is still on. */
  isOpen(culprit: Culprit): boolean {
    return typeof culprit !== "string" || (this.#running && this.#work.get(culprit)?.status === "Progressing");
  }

  /**
   * Starts the final waits. `vouched`: the command said that it applied these objects, so one that is missing has been
   * deleted since.
   */
  decide(vouched: boolean): void {
    this.#leave();
    this.observer.decide(this.#work.targets().map((it) => this.#work.awaited(it, vouched)));
  }

  end(timedOut: boolean): void {
    this.#leave();
    this.observer.end(timedOut ? this.#work.untrackedDeletions().map((it) => this.#work.awaited(it)) : []);
  }

  /** Once the command is over, only its waits that failed still want a cause. */
  #leave(): void {
    if (this.#running)
      for (const { id, status } of this.#report?.operations ?? []) if (status !== "Failed") this.observer.drop(id);
    this.#running = false;
  }
}
