import { AsyncSubject, type Observable, ReplaySubject } from "rxjs";
import { abandon } from "../../engine/verdict/cut-off.js";
import { adopt } from "../../report/remote.js";
import type { Annotated, RunInfo } from "../../report/run.js";
import { factsOf, type RunSummary, runSummaryOf } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import { NOT_CHECKED, uncheckedIn } from "../../report/vocabulary.js";
import { type Contact, Liveness } from "./liveness.js";
import type { Envelope } from "./protocol.js";

/** A run that someone publishes. */
export interface PublishedRun extends Required<RunInfo>, Annotated {
  /**
   * Starts with the latest report. Completes after the final one, which is Incomplete if the publisher died, or if the
   * run was `removed` before it had a verdict.
   */
  reports: Observable<ProgressReport>;
  /** Emits when the run is cleared from the broker, replaced, or forgotten. */
  removed: Observable<void>;
}

const SUMMARY_ONLY = "the broker no longer holds this report, so only its verdict and counts are known";

/** What is known of one attempt at a run: its latest report, or only the verdict and counts, and whether it lives. */
export class Attempt {
  readonly info: Required<RunInfo>;
  readonly startTime: number;
  /** How its messages name it, which tells its heartbeats and its will from those of other attempts. */
  sender = "";
  /** While this one is undecided: the attempt that it has replaced, which comes back if this one is a dry run. */
  replaced: Attempt | undefined;
  readonly liveness: Liveness;
  /** When its report was sent, by `Date.now()`. */
  reportedAt = Number.NEGATIVE_INFINITY;
  /** When the broker deletes it, by `Date.now()`. */
  expiresAt = Number.POSITIVE_INFINITY;
  /** Whether all that can be had of the report is at hand. */
  isWhole = true;
  /** The latest. Its `ended` says whether the publisher has sent its final report. */
  envelope: Envelope;
  #contact: Contact = "heard";
  #following: { reports: ReplaySubject<ProgressReport>; removed: AsyncSubject<void> } | undefined;

  constructor(id: string, envelope: Envelope, graceMs: number | undefined) {
    const { title, startedAt, report } = envelope;
    this.liveness = new Liveness(graceMs);
    this.info = { id, title, startedAt };
    this.startTime = Date.parse(startedAt);
    this.envelope = { ...envelope, report: adopt(undefined, report) };
  }

  get ended(): boolean {
    return this.envelope.ended || this.#contact === "given up";
  }

  summary(): RunSummary {
    const { report, ended, facts = factsOf(report) } = this.envelope;
    const summary = runSummaryOf(this.info, this.#shown(), this.ended, facts);
    return ended || this.#contact === "heard" ? summary : { ...summary, unheard: true };
  }

  /** Retained messages come again with each new subscription, and change nothing. */
  update(envelope: Envelope): void {
    const report = adopt(this.envelope.report, envelope.report);
    const changed = report !== this.envelope.report;
    // A stream that has ended cannot take more, so the run is followed anew.
    if (this.ended && (changed || envelope.ended !== this.envelope.ended)) this.unfollow();
    [this.envelope, this.isWhole] = [{ ...envelope, report }, true];
    this.#emit(changed);
  }

  /** Gives the publisher up if it has been silent for too long, or takes it back. */
  review(now: number): void {
    if (this.envelope.ended) return;
    const [hadEnded, contact] = [this.ended, this.liveness.contactAt(now)];
    if (hadEnded && contact !== "given up") this.unfollow();
    this.#contact = contact;
    if (this.ended && !hadEnded) this.#emit(false);
  }

  /** Undefined if it is followed already. */
  follow(): PublishedRun | undefined {
    if (this.#following) return undefined;
    const [reports, removed] = [new ReplaySubject<ProgressReport>(1), new AsyncSubject<void>()];
    this.#following = { reports, removed };
    this.#emit(true);
    const notes = () => this.envelope.notes;
    return { ...this.info, reports: reports.asObservable(), removed: removed.asObservable(), notes };
  }

  unfollow(): void {
    const following = this.#following;
    following?.removed.next();
    following?.removed.complete();
    if (this.envelope.report.outcome === "Running") following?.reports.next(abandon(this.envelope.report));
    following?.reports.complete();
    this.#following = undefined;
  }

  /** Keeps only what a list needs. That stands for the report if the broker cannot send it again. */
  dropOperations(): void {
    this.unfollow();
    this.replaced?.dropOperations();
    const { report: whole, facts = factsOf(whole) } = this.envelope;
    const { outcome, counts, planned, run } = whole;
    const warnings = uncheckedIn(whole) ? [SUMMARY_ONLY, NOT_CHECKED] : [SUMMARY_ONLY];
    const report = { outcome, counts, planned, errors: [], warnings, run, operations: [] };
    [this.envelope, this.isWhole] = [{ ...this.envelope, report, facts }, false];
  }

  #shown(): ProgressReport {
    return this.ended ? abandon(this.envelope.report) : this.envelope.report;
  }

  #emit(changed: boolean): void {
    const reports = this.#following?.reports;
    if (changed || (this.ended && this.envelope.report.outcome === "Running")) reports?.next(this.#shown());
    if (this.ended) reports?.complete();
  }
}
