import type { Progress } from "../engine/model/change.js";
import type { EventOf } from "./event.js";
import { WAIT_RESULTS } from "./results.js";
import type { Member, Namesakes } from "./roster.js";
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

/** Members in the order of their turns. `Array.shift` would make a wait on many namesakes quadratic. */
type Queue = { members: Member[]; next: number };

/** One wait group: the tracking operations of its objects, from its start until its result is known. */
export class WaitGroup {
  readonly members: Member[] = [];
  readonly #queues = new Map<Namesakes, Partial<Record<Turn, Queue>>>();

  /** `byStatus`: no wait events are known to come, so status events decide. */
  constructor(
    readonly stage: Stage,
    public byStatus: boolean,
    private readonly stages: Stages,
  ) {}

  join(member: Member): void {
    if (member.awaitedIn === this) return;
    member.awaitedIn = this;
    this.members.push(member);
    if (member.namesakes.members.length > 1) this.#enqueue(member, "Unheard");
    const pointless = member.result === "Skipped" || member.result === "Failed";
    if (pointless) this.set(member, WAIT_RESULTS.Skipped);
    else this.set(member, member.message ? { status: "Progressing", message: member.message } : WAIT_RESULTS.Pending);
  }

  set(member: Member, progress: Progress): void {
    member.lateStatus = undefined;
    this.stages.setWait(member, progress, this.stage);
  }

  /** Gives a wait the result that a status means, if statuses decide. */
  judge(member: Member, status: string): void {
    if (!this.byStatus || member.waitStatus === "Canceled") return;
    this.set(member, WAIT_RESULTS[resultOfStatus(status, member.removal)]);
  }

  /** Picks one of several members that a text log spells alike. */
  pick(namesakes: Namesakes, result: WaitResult): Member | undefined {
    const { status } = WAIT_RESULTS[result];
    const queues = LIKELIEST[status].map((turn) => this.#queues.get(namesakes)?.[turn]);
    const queue = queues.find((it) => it && it.next < it.members.length);
    const member = queue?.members[queue.next++];
    if (member) this.#enqueue(member, status);
    return member;
  }

  #enqueue(member: Member, turn: Turn): void {
    const queues = this.#queues.get(member.namesakes) ?? {};
    this.#queues.set(member.namesakes, queues);
    queues[turn] ??= { members: [], next: 0 };
    queues[turn].members.push(member);
  }

  /** If statuses have decided until now, they no longer do, and each wait gets this result in place of theirs. */
  overruleStatuses(result: Progress, except?: Member): void {
    if (!this.byStatus) return;
    this.byStatus = false;
    for (const member of this.members)
      if (member !== except && member.waitStatus !== "Canceled") this.set(member, result);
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
    for (const member of this.members) {
      if (member.waitStatus === "Canceled") continue;
      const { Kind, name, namespace } = member.ref;
      const message = late.get(keyOf(Kind, name, namespace)) ?? late.get(keyOf(Kind, name));
      const isLate = late.size > 0 ? message !== undefined : member.waitStatus !== "Completed";
      if (!isLate && member.waitStatus === "Completed") continue;
      this.set(member, isLate ? { ...WAIT_RESULTS.Timeout, message: message || undefined } : WAIT_RESULTS.Successful);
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
