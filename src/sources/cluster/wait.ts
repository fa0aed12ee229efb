import type { Progress, SecondSourceChange } from "../../engine/model/change.js";
import { toCause } from "../../kube/causes/cause.js";
import type { Finding } from "../../kube/causes/finding.js";
import type { ObjectRef } from "../../kube/identity.js";
import { isAlwaysReady } from "../../kube/kinds.js";
import type { Cause, Operation } from "../../report/schema.js";
import { type Assessment, assess } from "./assess.js";
import type { Clusters, Sighting } from "./clusters.js";
import type { Place } from "./place.js";

export interface WaitSettings {
  settleMs: number;
  logs: boolean;
  /** Whether the applier's own word shows that what it applied exists. */
  applied: boolean;
}

/** How long a cluster may be out of reach before readiness counts as unchecked. */
const OUTAGE_MS = 20_000;
/** A watch can lag behind the applier, so a cause may at first be about what it has just replaced. */
const CONFIRM_MS = 1000;

const READY: Progress = { status: "Completed", message: "" };

/** Follows one object in the cluster, until it is ready or gone. */
export class Wait {
  /** How it stands, once the cluster has answered. */
  progress: Progress | undefined;
  cause: Cause | undefined;
  /** Whether an answer that may change this is still to come. */
  pending = true;
  #hopelessSince: number | undefined;
  #ready: { since: number; incarnation: string | undefined } | undefined;
  #crash: Finding | undefined;
  /** The object as the cluster names it, since a text log leaves out its namespace. */
  #object: ObjectRef | undefined;
  #told = "";

  constructor(
    readonly operation: Operation,
    readonly absence: boolean,
    readonly place: Place,
  ) {}

  get isHopeless(): boolean {
    return this.#hopelessSince !== undefined && Date.now() - this.#hopelessSince >= CONFIRM_MS && !this.pending;
  }

  get isOver(): boolean {
    return this.progress !== undefined && this.progress.status !== "Progressing" && !this.pending;
  }

  /** Takes what the cluster shows now. */
  update(clusters: Clusters, settings: WaitSettings): void {
    const { Group, Kind, name } = this.operation;
    // A Job may be deleted as soon as it has ended.
    if (this.isOver && Kind === "Job") return;
    const sighting: Sighting | undefined =
      !this.absence && settings.applied && isAlwaysReady(Group, Kind)
        ? undefined
        : name === ""
          ? { state: "unknown", why: "the output does not name it", sinceMs: Number.POSITIVE_INFINITY }
          : clusters.find(this.operation, this.place, this.absence);
    this.pending = sighting?.state === "pending";
    if (sighting?.state === "present") this.#assess(sighting, clusters, settings);
    else if (sighting?.state !== "pending") this.#settleUnseen(sighting, settings);
  }

  /** What the plan has not been told yet. `decides`: the cluster gives the status too, and not only the cause. */
  news(decides: boolean, standing = this.progress, speaks = false): SecondSourceChange[] {
    const progress: Progress = { ...(decides && standing), object: this.#object, cause: this.cause ?? null };
    // Helm says nothing of an object until all are ready, so the cluster says which ones are.
    if (!decides && speaks && standing) progress.status = standing.status === "Completed" ? "Completed" : "Progressing";
    const text = JSON.stringify(progress);
    if (text === this.#told || (!this.cause && !progress.status && this.#told === "")) return [];
    this.#told = text;
    return [
      decides
        ? { kind: "observe", object: this.operation, absence: this.absence, progress }
        : { kind: "explain", id: this.operation.id, progress },
    ];
  }

  #settleUnseen(
    sighting: Extract<Sighting, { state: "unknown" | "absent" }> | undefined,
    { applied }: WaitSettings,
  ): void {
    this.#ready = this.#hopelessSince = undefined;
    const unchecked = (why: string): Progress => ({
      status: "Failed",
      reason: "Interrupted",
      message: `not checked: ${why}`,
    });
    if (sighting?.state === "unknown") {
      this.progress =
        sighting.sinceMs >= OUTAGE_MS ? unchecked(sighting.why) : { status: "Progressing", message: sighting.why };
      return;
    }
    // A failed Job may be deleted at once, and its cause is then all that is left of it.
    if (this.absence) this.cause = undefined;
    if (!sighting || this.absence) this.progress = READY;
    else if (applied && this.operation.Kind === "Job")
      this.progress = unchecked("it was deleted before its end was seen");
    else this.progress = { status: "Progressing", message: "Not found" };
  }

  #assess({ object, view }: Extract<Sighting, { state: "present" }>, clusters: Clusters, settings: WaitSettings): void {
    const { Group, Version, name } = this.operation;
    this.#object = { Group, Version, Kind: object.kind, name, namespace: object.metadata.namespace ?? "" };
    const around = view.around(object);
    this.pending = !around.listed;
    if (this.pending) return;
    const assessment = assess(object, this.absence, around);
    const settling = this.#isSettling(assessment, around.now, settings.settleMs);
    const status = settling ? "Progressing" : assessment.status;
    const message = settling ? "Ready; checking that it stays so" : assessment.message;
    this.progress = status === "Failed" ? { status, reason: "Error", message } : { status, message };

    // A crashed pod may be replaced, and its cause must not come and go with it.
    const finding =
      status === "Completed" ? undefined : (assessment.finding ?? (object.kind === "Job" ? this.#crash : undefined));
    this.#crash = finding?.crashed ? { ...finding, hopeless: false } : undefined;
    const logs =
      settings.logs && finding?.container && (finding.crashed || finding.reason === "Unhealthy")
        ? clusters.logsOf(finding, view)
        : undefined;
    const lines = logs?.value ?? (logs && this.cause?.logs);
    this.pending = logs?.pending ?? false;
    this.cause = finding && { ...toCause(finding), ...(lines?.length && { logs: lines }) };
    // What was stuck before the command began may be just what it is about to replace.
    const fresh =
      Date.parse(finding?.source.metadata.creationTimestamp ?? "") >= view.sinceOf(this.place.began) ||
      !this.operation.scope?.release;
    this.#hopelessSince =
      finding?.hopeless && fresh && assessment.status !== "Completed" ? (this.#hopelessSince ?? Date.now()) : undefined;
    if (finding?.hopeless && finding.crashed) this.#hopelessSince = 0;
  }

  /** With no readiness probe, a crashing pod is Ready for a moment at each restart. */
  #isSettling({ status, steadySince, incarnation }: Assessment, now: number, settleMs: number): boolean {
    if (status !== "Completed" || steadySince === undefined) {
      this.#ready = undefined;
      return false;
    }
    if (!this.#ready || this.#ready.incarnation !== incarnation) this.#ready = { since: now, incarnation };
    return now - Math.min(this.#ready.since, steadySince === "unknown" ? now : steadySince) < settleMs;
  }
}
