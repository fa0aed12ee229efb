import { NO_OBJECT } from "../../report/operation.js";
import { type Attempt, type Attempts, hasFailed, isSettled } from "./attempts.js";
import { type Answer, type Finding, failed, isOlder, type Request } from "./signal.js";

/** How many superseded generations are remembered, to tell a stale status from one that is ahead. */
const REMEMBERED = 16;
const ASKED: Finding = {
  action: { status: "Progressing", message: "waiting for the agent" },
  wait: { status: "Pending" },
};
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
    // The deletion of a bundle need not name its objects. If they were never seen, the bundle stands for them.
    const bundle = { ref: { ...NO_OBJECT, Kind: "ManifestBundle", name: this.id }, spec: {}, hasStatus: false };
    const targets = request.deletion && request.targets.length === 0 ? (old?.targets ?? [bundle]) : request.targets;
    this.#request = { ...request, targets };
    this.#order = undefined;

    for (const attempt of this.#attempts) this.attempts.replace(attempt);
    if (request.release) this.attempts.startRelease(this.id, request.release);
    this.#attempts = targets.map((target) => ({ target, deletion: request.deletion, ...ASKED }));
    for (const attempt of this.#attempts) this.attempts.list(attempt);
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
    for (const [ordinal, attempt] of this.#attempts.entries()) {
      const finding = !attempt.replaced && answer.findingFor(attempt.target, ordinal);
      if (finding) this.#advance(attempt, finding, recreated);
    }
    this.#update();
  }

  /** Fails what is unfinished. An agent that cannot apply an object says nothing, so this is how that shows. */
  timeOut(): void {
    for (const attempt of this.#attempts.filter((it) => !isSettled(it))) {
      const late: Finding = { action: attempt.action, wait: { status: "Failed", reason: "Timeout" } };
      this.attempts.set(attempt, attempt.action.status === "Completed" ? late : UNANSWERED);
    }
    this.#update();
  }

  /** Gives a finding to the attempt, under new operations if it shows that the agent has tried again. */
  #advance(attempt: Attempt, finding: Finding, recreated: boolean): void {
    const { action, wait } = attempt;
    // Once an attempt has had its verdict, or has missed its deadline, only a success is news.
    const closed = !attempt.keys || action.reason === "Timeout" || wait.reason === "Timeout";
    const recovered = closed
      ? hasFailed(attempt) && finding.wait.status === "Completed"
      : action.status === "Failed" && finding.action.status === "Completed";
    const again = recreated ? action.status !== "Progressing" : recovered;
    const type = recreated ? "Recreate" : undefined;
    if (again) this.attempts.list(Object.assign(attempt, ASKED), type);
    if (again || !closed) this.attempts.set(attempt, { ...finding, action: { ...finding.action, type } });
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
