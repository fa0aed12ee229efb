import { NO_OBJECT } from "../../report/operation.js";
import { type Attempt, type Attempts, hasFailed, isSettled } from "./attempts.js";
import { type Answer, type Finding, failed, isOlder, type Request, type Target } from "./signal.js";

/** How many superseded generations are remembered, to tell a stale status from one that is ahead. */
const REMEMBERED = 16;
const UNANSWERED = failed("Timeout", "the agent has not answered");

/** One UID or bundle: what was last asked of it, and how far the agent has come. */
export class Resource {
  #request: Request | undefined;
  #attempts: Attempt[] = [];
  #earlierGenerations: string[] = [];
  /** The `order` and the `createdAt` of the newest answer. */
  #order: bigint | undefined;
  #createdAt: string | undefined;
  #hasDeadline = false;

  /** `setDeadline` starts the countdown to {@link timeOut} afresh, or stops it. */
  constructor(
    private readonly id: string,
    private readonly attempts: Attempts,
    private readonly setDeadline: (running: boolean) => void,
  ) {}

  get settled(): boolean {
    return this.#attempts.every(isSettled);
  }

  /** Whether its deletion has succeeded. */
  get gone(): boolean {
    return !!this.#request?.deletion && this.settled && !this.#attempts.some(hasFailed);
  }

  /** Starts work on a request. Returns false if the request is nothing new. */
  ask(request: Request): boolean {
    const old = this.#request;
    if (old && isRepeat(old, request)) return false;
    if (old) this.#earlierGenerations = [...this.#earlierGenerations.slice(1 - REMEMBERED), old.generation];
    if (old?.deletion) this.#createdAt = undefined;
    const namesNothing = request.deletion && request.targets.length === 0;
    const targets = namesNothing ? (old?.targets ?? [wholeBundle(this.id)]) : request.targets;
    this.#request = { ...request, targets };
    this.#order = undefined;

    for (const attempt of this.#attempts) this.attempts.replace(attempt);
    if (request.release) this.attempts.startRelease(this.id, request.release);
    this.#attempts = targets.map((target) => this.attempts.start(target, request.deletion));
    this.#update(true);
    return true;
  }

  /** Whether this answers a request that has not been seen yet. */
  isAhead({ generation, deletion }: Answer): boolean {
    if (generation !== this.#request?.generation) return !this.#earlierGenerations.includes(generation);
    // A deletion can share its generation with the apply before it.
    return deletion && !this.#request.deletion;
  }

  /** Takes an answer in, unless it is to another request or is older than the last. */
  hear(answer: Answer): void {
    if (answer.generation !== this.#request?.generation || answer.deletion !== this.#request.deletion) return;
    if (isOlder(answer.order, this.#order)) return;
    this.#order = answer.order ?? this.#order;
    const recreated = !answer.deletion && Date.parse(answer.createdAt ?? "") > Date.parse(this.#createdAt ?? "");
    if (recreated || !this.#createdAt) this.#createdAt = answer.createdAt;
    this.#attempts = this.#attempts.map((attempt, ordinal) => {
      const finding = attempt.replaced ? undefined : answer.findingFor(attempt.target, ordinal);
      return finding ? this.#advance(attempt, finding, recreated) : attempt;
    });
    this.#update();
  }

  /** Fails what is unfinished. An agent that cannot apply an object says nothing, so this is how that shows. */
  timeOut(): void {
    for (const attempt of this.#attempts.filter((it) => !isSettled(it))) {
      const { action } = attempt.finding;
      const late: Finding = { action, wait: { status: "Failed", reason: "Timeout" } };
      this.attempts.set(attempt, action.status === "Completed" ? late : UNANSWERED);
    }
    this.#update();
  }

  /** Gives a finding to the attempt, or to a new one if it shows that the agent has tried again. Returns that attempt. */
  #advance(attempt: Attempt, finding: Finding, recreated: boolean): Attempt {
    const { action, wait } = attempt.finding;
    // Once an attempt has had its verdict, or has missed its deadline, only a success is news.
    const closed = !attempt.keys || action.reason === "Timeout" || wait.reason === "Timeout";
    const recovered = closed
      ? hasFailed(attempt) && finding.wait.status === "Completed"
      : action.status === "Failed" && finding.action.status === "Completed";
    const again = recreated ? action.status !== "Progressing" : recovered;
    if (closed && !again) return attempt;
    const type = recreated ? "Recreate" : undefined;
    const next = again ? this.attempts.start(attempt.target, attempt.deletion, type) : attempt;
    this.attempts.set(next, { ...finding, action: { ...finding.action, type } });
    return next;
  }

  /** Brings the release and the deadline in line with the attempts. Work that regresses gets a deadline of its own. */
  #update(asked = false): void {
    const { settled } = this;
    if (asked || settled === this.#hasDeadline) this.setDeadline(!settled);
    this.#hasDeadline = !settled;
    const status = !settled ? "Progressing" : this.#attempts.some(hasFailed) ? "Failed" : "Completed";
    this.attempts.setRelease(this.id, { status, reason: status === "Failed" ? "Error" : undefined });
  }
}

/** The agent of 2023 applies whatever came last, so only an exact repeat is nothing new. A bundle's versions count up. */
function isRepeat(old: Request, request: Request): boolean {
  const same = old.generation === request.generation;
  if (!old.release || !request.release)
    return same && old.deletion === request.deletion && old.digest === request.digest;
  return same ? old.deletion || !request.deletion : BigInt(request.generation) < BigInt(old.generation);
}

/** The deletion of a bundle that was never seen names no objects, so the bundle stands for them. */
function wholeBundle(id: string): Target {
  return { ref: { ...NO_OBJECT, Kind: "ManifestBundle", name: id }, spec: {}, hasStatus: false };
}
