import type { Key } from "../../engine/model/change.js";
import { NO_OBJECT } from "../../report/operation.js";
import { type Attempt, type Attempts, hasFailed, isSettled } from "./attempts.js";
import type { Answer, Finding, Request, Target } from "./signal.js";

/** How many superseded generations are remembered, to tell a stale status from one that is ahead. */
const REMEMBERED = 16;

/** One UID or bundle: what was last asked of it, and how far the agent has come. */
export class Resource {
  request: Request | undefined;
  #attempts: Attempt[] = [];
  #release: { key: Key; plan: number } | undefined;
  #earlier: string[] = [];
  #order: bigint | undefined;
  #createdAt: string | undefined;

  constructor(private readonly attempts: Attempts) {}

  get settled(): boolean {
    return this.#attempts.every((attempt) => attempt.replaced || isSettled(attempt));
  }

  /** Whether its deletion has succeeded. */
  get gone(): boolean {
    return !!this.request?.deletion && this.settled && !this.#attempts.some(hasFailed);
  }

  /** Says whether the request is news. */
  ask(request: Request): boolean {
    const old = this.request;
    if (old && isRepeat(old, request)) return false;
    if (old) this.#earlier = [...this.#earlier.slice(1 - REMEMBERED), old.generation];
    if (old?.deletion) this.#createdAt = undefined;
    const known = request.targets.length > 0 || !request.deletion ? request.targets : old?.targets;
    const targets = known ?? [standIn(request.id)];
    this.request = { ...request, targets };
    this.#order = undefined;

    for (const attempt of this.#attempts) this.attempts.replace(attempt);
    const key = this.#releaseKey();
    if (key) this.attempts.plan.write({ kind: "supersede", key });
    this.#release = request.release && {
      key: this.attempts.addRelease(request.release, request.id),
      plan: this.attempts.generation,
    };
    this.#attempts = targets.map((target) => this.attempts.start(target, request.deletion));
    this.#updateRelease();
    return true;
  }

  /** `Ahead`: it answers something that has not been asked yet, as far as we have heard. */
  hear(answer: Answer): "Heard" | "Stale" | "Ahead" {
    const { request } = this;
    if (request?.generation !== answer.generation) return this.#earlier.includes(answer.generation) ? "Stale" : "Ahead";
    // A deletion can share its generation with the apply before it.
    if (request.deletion !== answer.deletion) return answer.deletion ? "Ahead" : "Stale";
    if (isOlder(answer.order, this.#order)) return "Stale";
    this.#order = answer.order ?? this.#order;

    const anew = !answer.deletion && Date.parse(answer.createdAt ?? "") > Date.parse(this.#createdAt ?? "");
    if (anew || !this.#createdAt) this.#createdAt = answer.createdAt;
    this.#attempts = this.#attempts.map((attempt, ordinal) => {
      const finding = attempt.replaced ? undefined : answer.findingFor(attempt.target, ordinal);
      return finding ? this.#apply(attempt, finding, anew) : attempt;
    });
    this.#updateRelease();
    return "Heard";
  }

  /** Fails what is unfinished. An agent that cannot apply an object says nothing, so this is how that shows. */
  timeOut(): void {
    for (const attempt of this.#attempts) {
      if (attempt.replaced || isSettled(attempt)) continue;
      const { action } = attempt.finding;
      const late = { status: "Failed", reason: "Timeout" } as const;
      const silent = {
        action: { ...late, message: "the agent has not answered" },
        track: { status: "Canceled", reason: "Skipped" },
      } as const;
      this.attempts.set(attempt, action.status === "Completed" ? { action, track: late } : silent);
    }
    this.#updateRelease();
  }

  #apply(attempt: Attempt, finding: Finding, anew: boolean): Attempt {
    const { action, track } = attempt.finding;
    const ready = finding.track.status === "Completed";
    const unanswered = action.status === "Progressing";
    // A verdict that was given, or a deadline that was missed, is undone only by success.
    const closed = !attempt.keys || action.reason === "Timeout" || track.reason === "Timeout";
    const again = anew
      ? !unanswered
      : closed
        ? hasFailed(attempt) && ready
        : action.status === "Failed" && finding.action.status === "Completed";
    if (closed && !again) return attempt;
    const next = again ? this.attempts.start(attempt.target, attempt.deletion, anew ? "Recreate" : undefined) : attempt;
    this.attempts.set(next, finding, anew ? { ...finding.action, type: "Recreate" } : undefined);
    return next;
  }

  #releaseKey(): Key | undefined {
    return this.#release?.plan === this.attempts.generation ? this.#release.key : undefined;
  }

  #updateRelease(): void {
    const key = this.#releaseKey();
    if (!key) return;
    const ending = this.#attempts.some(hasFailed)
      ? ({ status: "Failed", reason: "Error" } as const)
      : ({ status: "Completed" } as const);
    this.attempts.plan.update(key, this.settled ? ending : { status: "Progressing" });
  }
}

export function isOlder(order: bigint | undefined, than: bigint | undefined): boolean {
  return order !== undefined && than !== undefined && order < than;
}

/** The old agent applies whatever came last, so only an exact repeat is nothing new. A bundle's versions count up. */
function isRepeat(old: Request, request: Request): boolean {
  if (old.generation === request.generation) {
    return (
      (old.deletion === request.deletion && old.digest === request.digest) ||
      (old.deletion && request.release !== undefined)
    );
  }
  return (
    request.release !== undefined && old.release !== undefined && BigInt(request.generation) < BigInt(old.generation)
  );
}

/** The deletion of a bundle that was never seen names no objects. */
function standIn(id: string): Target {
  return { ref: { ...NO_OBJECT, Kind: "ManifestBundle", name: id }, spec: {}, hasStatus: false };
}
