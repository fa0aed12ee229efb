import type { Progress } from "../../../engine/change.js";
import type { PlanWriter } from "../../../engine/writer.js";
import type { EventOf } from "../event.js";
import { WAIT_RESULTS } from "./results.js";
import type { Namesakes, Subject } from "./roster.js";
import type { Stage, Stages } from "./stages.js";

type WaitResult = keyof typeof WAIT_RESULTS;
type Turn = "Unheard" | "Progressing" | "Completed" | "Failed" | "Canceled";

/** Which of several same-named objects an event is likeliest to mean, by what each was last heard to be. */
const LIKELIEST: Record<Exclude<Turn, "Unheard">, Turn[]> = {
  Canceled: ["Unheard", "Canceled"],
  Progressing: ["Unheard", "Failed", "Completed", "Progressing"],
  Completed: ["Unheard", "Progressing", "Failed", "Completed"],
  Failed: ["Unheard", "Progressing", "Failed", "Completed"],
};

/** `Array.shift` copies a long array, which would make a wait on many namesakes quadratic. */
class Queue {
  #front: Subject[] = [];
  #back: Subject[] = [];

  get empty(): boolean {
    return this.#front.length + this.#back.length === 0;
  }

  push(subject: Subject): void {
    this.#back.push(subject);
  }

  shift(): Subject | undefined {
    if (this.#front.length === 0) [this.#front, this.#back] = [this.#back.reverse(), []];
    return this.#front.pop();
  }
}

/** One wait group: the tracking operations of its objects, from its start until its result is known. */
export class WaitGroup {
  readonly members: Subject[] = [];
  /** Whether any of its waits has failed, even if it then recovered. */
  hasFailed = false;
  readonly #twins = new Map<Namesakes, Record<Turn, Queue>>();

  /** `byStatus`: no wait events are known to come, so status events decide. */
  constructor(
    readonly stage: Stage,
    public byStatus: boolean,
    private readonly stages: Stages,
    private readonly plan: PlanWriter,
  ) {}

  join(subject: Subject): void {
    if (subject.awaitedIn === this) return;
    subject.awaitedIn = this;
    this.members.push(subject);
    if (subject.namesakes.members.length > 1) {
      const turns = this.#twins.get(subject.namesakes) ?? {
        Unheard: new Queue(),
        Progressing: new Queue(),
        Completed: new Queue(),
        Failed: new Queue(),
        Canceled: new Queue(),
      };
      this.#twins.set(subject.namesakes, turns);
      turns.Unheard.push(subject);
    }
    const pointless = subject.result === "Skipped" || subject.result === "Failed";
    if (pointless) this.set(subject, WAIT_RESULTS.Skipped);
    else
      this.set(subject, subject.message ? { status: "Progressing", message: subject.message } : WAIT_RESULTS.Pending);
  }

  set(subject: Subject, progress: Progress): void {
    this.hasFailed ||= progress.status === "Failed";
    subject.waitStatus = progress.status ?? subject.waitStatus;
    this.plan.update(this.stages.planTrack(subject, this.stage), progress);
  }

  /** Picks one of several members that a text log spells alike. */
  pick(namesakes: Namesakes, result: WaitResult): Subject | undefined {
    const turns = this.#twins.get(namesakes);
    const { status } = WAIT_RESULTS[result];
    const subject = turns?.[LIKELIEST[status].find((turn) => !turns[turn].empty) ?? "Unheard"].shift();
    if (subject) turns?.[status].push(subject);
    return subject;
  }

  /** Takes back what status events decided, now that the producer turns out to have wait events. */
  distrustStatuses(except: Subject): void {
    if (!this.byStatus) return;
    this.byStatus = false;
    for (const subject of this.members) {
      if (subject !== except && subject.waitStatus !== "Canceled") this.set(subject, WAIT_RESULTS.Pending);
    }
  }

  /** With no wait events, the run going on is the only sign that a wait succeeded. */
  confirm(): void {
    if (!this.byStatus) return;
    this.byStatus = false;
    for (const subject of this.members)
      if (subject.waitStatus !== "Canceled") this.set(subject, WAIT_RESULTS.Successful);
  }

  /** Fails the objects that the wait ran out of time for, and says how many they were. */
  timeOut(timedOut: EventOf<"error">["timedOut"]): number {
    // kpt's own list has neither groups nor namespaces.
    const keyOf = (kind: string, name: string, namespace?: string): string =>
      `${kind.toLowerCase()}/${name}/${namespace}`;
    const late = new Map(
      timedOut?.map(({ identifier: it, message }) => [keyOf(it.kind, it.name, it.namespace), message]),
    );
    let failed = 0;
    for (const subject of this.members) {
      if (subject.waitStatus === "Canceled") continue;
      const { Kind, name, namespace } = subject.ref;
      const message = late.get(keyOf(Kind, name, namespace)) ?? late.get(keyOf(Kind, name));
      const isLate = late.size > 0 ? message !== undefined : subject.waitStatus !== "Completed";
      this.set(subject, isLate ? { ...WAIT_RESULTS.Timeout, message: message || undefined } : WAIT_RESULTS.Successful);
      if (isLate) failed++;
    }
    this.byStatus = false;
    return failed;
  }
}

/** What a status means for a wait, where statuses decide. */
export function resultOfStatus(status: string, removal: boolean | undefined): WaitResult {
  if (status === (removal ? "NotFound" : "Current")) return "Successful";
  return status === "Failed" && !removal ? "Failed" : "Pending";
}
