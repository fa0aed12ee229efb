import { AsyncSubject, type Observable, ReplaySubject } from "rxjs";
import { abandon } from "../../engine/verdict/cut-off.js";
import { adopt } from "../../report/remote.js";
import type { Annotated, RunInfo } from "../../report/run.js";
import { factsOf, type RunFacts, type RunSummary, runSummaryOf } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import { NOT_CHECKED, uncheckedIn } from "../../report/vocabulary.js";
import { type Contact, Liveness } from "./liveness.js";
import { type Envelope, kindOf } from "./protocol.js";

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

/** What is known of one attempt at a run: its latest report, or only the verdict and counts, and whether it lives. */
export class Attempt {
  readonly info: Required<RunInfo>;
  readonly startTime: number;
  /** How its messages name it, which tells its heartbeats and its will from those of other attempts. */
  sender = "";
  /** Whether the publisher has sent its final report. */
  final = false;
  kind: ReturnType<typeof kindOf> = "undecided";
  /** While this one is undecided: the attempt that it has replaced, which comes back if this one is a dry run. */
  replaced: Attempt | undefined;
  readonly liveness: Liveness;
  /** When its report was sent, by `Date.now()`. */
  reportedAt = Number.NEGATIVE_INFINITY;
  /** When the broker deletes it, by `Date.now()`. */
  expiresAt = Number.POSITIVE_INFINITY;
  /** Whether the report's operations and messages are at hand. */
  isWhole = true;
  #report: ProgressReport;
  #contact: Contact = "heard";
  /** Set if the report lacks operations. */
  #facts: RunFacts | undefined;
  #notes: readonly string[] | undefined;
  #following: { reports: ReplaySubject<ProgressReport>; removed: AsyncSubject<void> } | undefined;

  constructor(id: string, { title, startedAt, report }: Envelope, graceMs: number | undefined) {
    this.liveness = new Liveness(graceMs);
    this.info = { id, title, startedAt };
    this.startTime = Date.parse(startedAt);
    this.#report = adopt(undefined, report);
  }

  get ended(): boolean {
    return this.final || this.#contact === "given up";
  }

  get isFollowed(): boolean {
    return this.#following !== undefined;
  }

  summary(): RunSummary {
    const summary = runSummaryOf(this.info, this.#shown(), this.ended, this.#facts ?? factsOf(this.#report));
    return this.final || this.#contact === "heard" ? summary : { ...summary, unheard: true };
  }

  /** Retained messages come again with each new subscription, and change nothing. */
  update(envelope: Envelope): void {
    const { report, ended, notes, facts } = envelope;
    const adopted = adopt(this.#report, report);
    const changed = adopted !== this.#report;
    // A stream that has ended cannot take more, so the run is followed anew.
    if (this.ended && (changed || ended !== this.final)) this.unfollow();
    [this.#report, this.#notes, this.final, this.isWhole] = [adopted, notes, ended, true];
    [this.#facts, this.kind] = [facts, kindOf(envelope)];
    this.#emit(changed);
  }

  /** Gives the publisher up if it has been silent for too long, or takes it back. */
  review(now: number): void {
    if (this.final) return;
    const [hadEnded, contact] = [this.ended, this.liveness.contactAt(now)];
    if (hadEnded && contact !== "given up") this.unfollow();
    this.#contact = contact;
    if (this.ended && !hadEnded) this.#emit(false);
  }

  follow(): PublishedRun {
    const [reports, removed] = [new ReplaySubject<ProgressReport>(1), new AsyncSubject<void>()];
    this.#following = { reports, removed };
    this.#emit(true);
    return { ...this.info, reports: reports.asObservable(), removed: removed.asObservable(), notes: () => this.#notes };
  }

  unfollow(): void {
    const following = this.#following;
    following?.removed.next();
    following?.removed.complete();
    if (this.#report.outcome === "Running") following?.reports.next(abandon(this.#report));
    following?.reports.complete();
    this.#following = undefined;
  }

  /** Keeps only what a list needs. */
  dropOperations(): void {
    this.unfollow();
    this.replaced?.dropOperations();
    this.#facts ??= factsOf(this.#report);
    const { outcome, counts, planned, run } = this.#report;
    const warnings = uncheckedIn(this.#report) && [NOT_CHECKED];
    [this.#report, this.isWhole] = [{ outcome, counts, planned, errors: [], warnings, run, operations: [] }, false];
  }

  /** For an attempt whose operations were dropped, and cannot be had from the broker again. */
  useSummaryAsReport(): void {
    const notice = "the broker no longer holds this report, so only its verdict and counts are known";
    const warnings = [notice, ...(this.#report.warnings ?? [])];
    [this.#report, this.isWhole] = [{ ...this.#report, warnings }, true];
  }

  #shown(): ProgressReport {
    return this.ended ? abandon(this.#report) : this.#report;
  }

  #emit(changed: boolean): void {
    const reports = this.#following?.reports;
    if (changed || (this.ended && this.#report.outcome === "Running")) reports?.next(this.#shown());
    if (this.ended) reports?.complete();
  }
}
