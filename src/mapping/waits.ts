import type { Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import { labelOf, type Scope } from "../kube/identity.js";
import type { EventOf } from "./event.js";
import { WAIT_RESULTS } from "./results.js";
import type { Member, Roster } from "./roster.js";
import type { Stage, Stages } from "./stages.js";
import type { Traits } from "./traits.js";
import { resultOfStatus, WaitGroup } from "./wait-group.js";

/** Routes a run's wait and status events to its tracking operations. */
export class Waits {
  /** The latest wait group, until a later stage starts. */
  group: WaitGroup | undefined;
  /** Whether the producer is known to send wait events. */
  hasWaitEvents = false;
  readonly #groups: WaitGroup[] = [];

  constructor(
    private readonly roster: Roster,
    private readonly stages: Stages,
    private readonly plan: PlanWriter,
  ) {}

  /** Whether any wait ended, or now stands, in this status. */
  some(status: Member["waitStatus"]): boolean {
    return this.#groups.some(({ members }) => members.some(({ waitStatus }) => waitStatus === status));
  }

  /** To be called just before any stage starts. */
  moveOn(): void {
    this.group?.confirm();
    this.group = undefined;
  }

  /** Opens the wait of a stage that has just started. A command that waits does so only for the objects that it then names. */
  open(stage: Stage, { commands, silentWaits }: Traits): void {
    const group = new WaitGroup(stage, !this.hasWaitEvents, this.stages, this.plan);
    this.group = group;
    this.#groups.push(group);
    if (commands) return;
    for (const member of stage.listed ?? this.stages.previous?.acted ?? []) {
      group.join(member);
      // Old kpt does not mark the start of a wait, so a status from just before may be this wait's result.
      if (silentWaits && member.status) this.#judge(group, member, member.status);
    }
  }

  /** Returns the object that the event was taken to be about. `since`: when its wait began, if that was earlier. */
  onWait(group: WaitGroup, event: EventOf<"wait">, scope?: Scope, since?: string): Member {
    const { identifier, operation, message, verb } = event;
    const guess = identifier.name === "" ? this.roster.onlyWorkload(identifier.kind) : undefined;
    const namesakes = guess?.namesakes ?? this.roster.namesakes(identifier);
    const known = guess ?? namesakes.find(identifier);
    const twin =
      known || identifier.namespace !== undefined
        ? undefined
        : (group.pick(namesakes, operation) ?? namesakes.members.at(-1));
    const member = known ?? twin ?? namesakes.add(identifier);
    const learnt = !guess && namesakes.learn(member, identifier);
    member.waitVerb = verb;
    if (verb === "wait --for=delete") member.removal = true;
    group.distrustStatuses(member);
    this.plan.backdate(since, () => group.join(member));
    if (member.waitStatus === "Canceled" && operation !== "Failed" && operation !== "Timeout") return member;

    let progress: Progress = WAIT_RESULTS[operation];
    const { status, reason } = progress;
    if (message || learnt || verb || scope) progress = { status, reason, message, object: member.ref, verb, scope };
    if (twin?.namespaceKnown) {
      const doubt = `the log has no namespaces, so this could be another of the objects named ${identifier.name}`;
      progress = { ...progress, message: status === "Failed" ? doubt : "" };
    }
    group.set(member, progress);
    // cli-utils v0.29 calls an apply that a dependency blocked Unchanged. Only the skipped wait gives it away.
    if (operation === "Skipped" && !verb && member.result === "Unchanged" && member.actionKey) {
      this.plan.update(member.actionKey, { status: "Canceled", type: "Apply", reason: "DependencyFailed" });
    }
    return member;
  }

  onStatus({ identifier, status, message, cause }: EventOf<"status">): void {
    const { group } = this;
    const open = group?.stage.state === "Open" ? group : undefined;
    const namesakes = this.roster.namesakes(identifier);
    const ambiguous = identifier.namespace === undefined && namesakes.members.length > 1;
    if (ambiguous) {
      const result = resultOfStatus(status, namesakes.members.at(-1)?.removal);
      const twin = open?.byStatus ? open.pick(namesakes, result) : undefined;
      if (open && twin) this.#judge(open, twin, status);
      return;
    }
    const member = namesakes.find(identifier) ?? namesakes.add(identifier);
    if (member.result) member.status = status;
    if (member.waitStatus === "Completed" && member.awaitedIn) {
      member.lateStatus = status;
      if (member.awaitedIn !== open) member.message = message;
    }
    // A finished wait keeps the message that explains how it ended.
    if (member.waitStatus === "Canceled" || (member.awaitedIn && member.awaitedIn !== open)) return;
    if (message !== undefined && message !== member.message) {
      member.message = message;
      if (member.trackKey) this.plan.update(member.trackKey, { message });
    }
    if (!open || member.awaitedIn !== open) return;
    if (member.trackKey && member.waitStatus !== "Completed" && (cause || member.hasCause)) {
      member.hasCause = cause !== undefined;
      this.plan.update(member.trackKey, { cause: cause ?? null });
    }
    this.#judge(open, member, status);
  }

  /**
   * kpt's wait ends as soon as an object looks ready, but its statuses go on. This fails or warns of those that then
   * got worse.
   */
  reportLateNews(): void {
    for (const { members } of this.#groups) {
      for (const member of members) {
        const { waitStatus, removal, lateStatus, message = "", ref } = member;
        if (waitStatus !== "Completed" || removal) continue;
        const warn = (news: string): void =>
          this.plan.write({ kind: "warning", message: `${labelOf(ref)} ${news}${message && `: ${message}`}` });
        if (lateStatus === "Failed") this.settle(member, { ...WAIT_RESULTS.Failed, message }, undefined);
        else if (lateStatus === "InProgress") warn("was ready, but no longer when the run ended");
        else if (ref.Kind === "Job" && message.startsWith("Job in progress"))
          warn("had not completed when the run ended");
      }
    }
  }

  /** Gives a wait its result after its group has ended, as Config Sync's closing lines do. */
  settle(member: Member, progress: Progress, fallback: Stage | undefined): void {
    member.waitStatus = progress.status ?? member.waitStatus;
    this.plan.update(this.stages.planTrack(member, fallback), progress);
  }

  #judge(group: WaitGroup, member: Member, status: string): void {
    if (!group.byStatus || member.waitStatus === "Canceled") return;
    group.set(member, WAIT_RESULTS[resultOfStatus(status, member.removal)]);
  }
}
