/** The states of a run, and what moves it from one to the next. */
import { timeOn } from "../../core/time.js";
import { DOUBTS, type PlanChange, type Step } from "../../engine/model/change.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";
import { formatDuration } from "../../report/words.js";
import { neighbourWarnings } from "./neighbours.js";
import { asWarnings, type DeployEnd, type DeployNews, type WatchSettings } from "./news.js";
import { findTargets, type UnseenWork } from "./targets.js";
import { tolerate } from "./tolerance.js";
import type { WaitedFor } from "./wait.js";
import { type Review, Waits } from "./waits.js";
import { type Actor, Work } from "./work.js";

/** In their order. Each ends at `until` at the latest, by the scheduler's clock. */
export type Phase = { until: number } & (
  | { is: "deploying" }
  /** The deploy has been told to stop, and is cleaning up. */
  | { is: "stopping"; timedOut: boolean }
  /** The cluster is asked what is to be waited for. If the deploy has failed, those objects are only looked at for causes. */
  | { is: "finding"; told: readonly WaitedFor[]; unseen: readonly UnseenWork[]; failed: boolean }
  /** `fresh`: all was listed anew after the last wait ended. A verdict needs that, since a watch can die in silence. */
  | { is: "waiting"; fresh: boolean }
  /** Time is up. All is listed once more before anything is failed, since a watch may have died in silence. */
  | { is: "overtime" }
  /** The outcome is settled, and the waits that have failed get a moment to learn their causes. */
  | { is: "closing" }
  | { is: "over" }
);

const DEFAULT_LIMIT_MS = 10 * 60_000;
const OVERTIME_MS = 5000;
const CLOSING_MS = 2500;
const OVER: Phase = { is: "over", until: Infinity };

/** Each transition tells the report what has happened, and returns the next phase. */
export class Lifecycle {
  readonly #waits: Waits;
  readonly #work: Work;
  /** What the command has deployed, and when it ended. */
  #deployed: readonly WaitedFor[] = [];
  #endedAt = 0;

  /** `reduce` takes a step, and returns the report after it. */
  constructor(
    private readonly settings: WatchSettings,
    private readonly reduce: (step: Step) => ProgressReport | undefined,
  ) {
    this.#work = new Work(settings.guess);
    this.#waits = new Waits(this.#work, settings);
  }

  begin(): Phase {
    this.#tell({ kind: "hold" });
    // The default limit never stops a deploy: that can undo it, as Helm's `--atomic` does a first release.
    return { is: "deploying", until: this.#after(this.settings.timeoutMs ?? 0) };
  }

  afterNews(phase: Phase, news: DeployNews): Phase {
    switch (news.is) {
      case "step":
        this.#take(news.step, news.actor);
        return phase;
      case "ended":
        return this.#afterEnd(phase, news);
      case "chosen":
        return this.#wait(news.objects, this.#ownLimit(phase));
      case "interrupted": {
        if (phase.is === "stopping" || phase.is === "closing" || phase.is === "over") return phase;
        const what = phase.is === "deploying" ? "command" : "wait";
        this.#tell({
          kind: "doubt",
          message: news.signal ? `the ${what} was ended by ${news.signal}` : DOUBTS.stopped,
        });
        return phase.is === "deploying" ? { is: "stopping", timedOut: false, until: Infinity } : this.#close();
      }
    }
  }

  /** Judges all that is followed. */
  afterLook(phase: Phase): Phase {
    const review = this.#waits.review(phase.is === "overtime");
    this.#tell(...review.changes);
    const late = this.settings.scheduler.now() >= phase.until;
    if (!late) this.settings.clusters.wakeAt(phase.until);
    if (phase.is === "deploying") return this.#whileDeploying(phase, review, late);
    if (phase.is === "finding") return this.#afterFinding(phase);
    if (phase.is === "waiting" || phase.is === "overtime") return this.#whileWaiting(phase, review, late);
    return phase.is === "closing" && (review.answered || late) ? OVER : phase;
  }

  #whileDeploying(phase: Phase, { hopeless }: Review, late: boolean): Phase {
    if (!late && this.settings.failFast) for (const step of this.#waits.interrupt(hopeless)) this.#take(step);
    if (!late) return phase;
    this.settings.stop(this.#timeOut());
    return { is: "stopping", timedOut: true, until: Infinity };
  }

  #afterEnd(phase: Phase, { how, error, unseen = [], remarks = [] }: DeployEnd): Phase {
    const [work, { waits, judging, clusters, scheduler }] = [this.#work, this.settings];
    const mayBeSlow = ({ id }: Operation): boolean =>
      !!work.actors.get(id)?.side && !work.releaseOf(id) && !this.#waits.failedForGood.has(id);
    this.#tell(...remarks, ...(how === "succeeded" ? tolerate(work.operations, { ...judging, waits, mayBeSlow }) : []));
    if (error) this.#tell({ kind: "give-up", message: error, culprits: [] });
    if (phase.is === "stopping") return this.#close(phase.timedOut ? work.untrackedDeletions() : []);
    const failed = how === "finished" && (!!error || work.hasFailed);
    if (how === "stopped" || (failed && unseen.length === 0)) {
      const closing = this.#close();
      if (error) this.#waits.explainMetWaits();
      return closing;
    }
    if (!waits) {
      if (!work.hasFailed && (work.isUnchecked || unseen.length > 0))
        this.#tell({ kind: "warning", message: NOT_CHECKED });
      return this.#close();
    }
    clusters.refresh();
    const told = failed ? [] : work.targets().map((it) => work.awaited(it, true));
    this.#endedAt = scheduler.now();
    return { is: "finding", told, unseen, failed, until: this.#ownLimit(phase) };
  }

  #afterFinding(phase: Phase & { is: "finding" }): Phase {
    const { told, unseen, failed, until } = phase;
    const sawWork = this.#work.operations.length > 0;
    const found = this.settings.clusters.consult(
      (lookAt) => findTargets(told, unseen, lookAt, sawWork),
      unseen.length > 0,
    );
    if (!found) return phase;
    if (failed) return this.#close(found.objects);
    this.#tell(...found.remarks);
    this.#deployed = found.objects;
    return this.#wait(found.objects, until);
  }

  #whileWaiting(phase: Phase & { is: "waiting" | "overtime" }, review: Review, late: boolean): Phase {
    const { answered, over, hopeless } = review;
    if (over && (phase.is === "overtime" || phase.fresh)) return this.#afterWaits(phase);
    if (this.settings.failFast !== false && hopeless.length > 0) {
      this.#tell({ kind: "give-up", message: "a wait was hopeless", culprits: hopeless.map((it) => it.operation) });
      return this.#close();
    }
    if (phase.is === "overtime") {
      if (!answered && !late) return phase;
      this.#tell({ kind: "warning", message: `the wait was ended by ${this.#timeOut()}` });
      return this.#close();
    }
    if (!over && !late) return answered && phase.fresh ? { ...phase, fresh: false } : phase;
    this.settings.clusters.refresh();
    return late ? { is: "overtime", until: this.#after(OVERTIME_MS) } : { ...phase, fresh: true };
  }

  /** The verdict is due, once it is known whether there is trouble beside the deploy. */
  #afterWaits(phase: Phase): Phase {
    const touched = [...this.#work.operations, ...this.#deployed.map(({ operation }) => operation)];
    const written = this.#deployed.filter(
      ({ operation }) => this.#work.onObjects.get(operation.id)?.category !== "track",
    );
    const beside = this.settings.clusters.consult((lookAt) =>
      neighbourWarnings(written, touched, this.#endedAt, lookAt),
    );
    if (beside) this.#tell(...asWarnings([...this.#waits.closingWarnings(), ...beside]));
    return beside ? OVER : phase;
  }

  #wait(objects: readonly WaitedFor[], until: number): Phase {
    this.#waits.follow(objects, "decide");
    return { is: "waiting", fresh: true, until };
  }

  /** `suspects` are followed in case they are stuck. */
  #close(suspects: readonly WaitedFor[] = []): Phase {
    this.#waits.follow(suspects, "list-if-stuck");
    return { is: "closing", until: this.#after(CLOSING_MS) };
  }

  #ownLimit({ until }: Phase): number {
    return this.settings.timeoutMs === undefined ? this.#after(DEFAULT_LIMIT_MS) : until;
  }

  /** 0 is never. */
  #after(ms: number): number {
    return ms > 0 ? this.settings.scheduler.now() + ms : Infinity;
  }

  /** Fails what is still under way, and gives the name of the limit that has passed. */
  #timeOut(): string {
    const { timeoutMs } = this.settings;
    const limit = formatDuration(timeoutMs ?? DEFAULT_LIMIT_MS);
    this.#tell({ kind: "give-up", message: `timed out after ${limit}` });
    return `${timeoutMs === undefined ? "the default " : ""}--timeout of ${limit}`;
  }

  #tell(...changes: PlanChange[]): void {
    if (changes.length > 0) this.#take({ time: timeOn(this.settings.scheduler), changes });
  }

  #take(step: Step, actor?: Actor): void {
    this.#waits.explain(this.#work.update(this.reduce(step), actor));
  }
}
