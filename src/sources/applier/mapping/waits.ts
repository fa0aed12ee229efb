import type { Progress } from "../../../engine/change.js";
import type { PlanWriter } from "../../../engine/writer.js";
import type { EventOf, Producer } from "../event.js";
import { WAIT_RESULTS } from "./results.js";
import type { Roster, Subject } from "./roster.js";
import type { Stage, Stages } from "./stages.js";
import { resultOfStatus, WaitGroup } from "./wait-group.js";

/** Routes a run's wait and status events to its tracking operations. */
export class Waits {
  /** The latest wait group, until a later stage starts. */
  group: WaitGroup | undefined;
  /** Whether the producer is known to send wait events. */
  explicit = false;
  readonly #groups: WaitGroup[] = [];

  constructor(
    private readonly roster: Roster,
    private readonly stages: Stages,
    private readonly plan: PlanWriter,
  ) {}

  /** Whether any wait ended, or now stands, in this status. */
  some(status: Subject["waitStatus"]): boolean {
    return this.#groups.some(({ members }) => members.some(({ waitStatus }) => waitStatus === status));
  }

  /** To be called just before any stage starts. */
  moveOn(): void {
    this.group?.confirm();
    this.group = undefined;
  }

  /** Opens the wait of a stage that has just started. kubectl waits only for the objects that it then names. */
  open(stage: Stage, producer: Producer): WaitGroup {
    const group = new WaitGroup(stage, !this.explicit, this.stages, this.plan);
    this.group = group;
    this.#groups.push(group);
    if (producer === "kubectl") return group;
    for (const subject of stage.listed ?? this.stages.previous?.acted ?? []) {
      group.join(subject);
      // An old printer's log does not show where its waits began, so earlier statuses may belong to this one.
      if (producer === "old-kpt" && subject.status) this.#judge(group, subject, subject.status);
    }
    return group;
  }

  onWait(group: WaitGroup, { identifier, operation, message }: EventOf<"wait">): void {
    const guess = identifier.name === "" ? this.roster.onlyWorkload(identifier.kind) : undefined;
    const namesakes = guess?.namesakes ?? this.roster.namesakes(identifier);
    const known = guess ?? namesakes.find(identifier);
    const twin =
      known || identifier.namespace !== undefined
        ? undefined
        : (group.pick(namesakes, operation) ?? namesakes.members.at(-1));
    const subject = known ?? twin ?? namesakes.add(identifier);
    const learnt = !guess && namesakes.learn(subject, identifier);
    group.distrustStatuses(subject);
    group.join(subject);
    if (subject.waitStatus === "Canceled" && operation !== "Failed" && operation !== "Timeout") return;

    let progress: Progress = WAIT_RESULTS[operation];
    if (message || learnt) progress = { ...progress, message, object: subject.ref };
    if (twin?.namespaceKnown) {
      const doubt = `the log has no namespaces, so this could be another of the objects named ${identifier.name}`;
      progress = { ...progress, message: progress.status === "Failed" ? doubt : "" };
    }
    group.set(subject, progress);
    // cli-utils v0.29 calls an apply that a dependency blocked Unchanged. Only the skipped wait gives it away.
    if (operation === "Skipped" && subject.result === "Unchanged" && subject.actionKey) {
      this.plan.update(subject.actionKey, { status: "Canceled", type: "Apply", reason: "DependencyFailed" });
    }
  }

  onStatus({ identifier, status, message }: EventOf<"status">): void {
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
    const subject = namesakes.find(identifier) ?? namesakes.add(identifier);
    if (subject.result) subject.status = status;
    // A finished wait keeps the message that explains how it ended.
    if (subject.waitStatus === "Canceled" || (subject.awaitedIn && subject.awaitedIn !== open)) return;
    if (message !== undefined && message !== subject.message) {
      subject.message = message;
      if (subject.trackKey) this.plan.update(subject.trackKey, { message });
    }
    if (open && subject.awaitedIn === open) this.#judge(open, subject, status);
  }

  /** Gives a wait its result after its group has ended, as Config Sync's closing lines do. */
  settle(subject: Subject, progress: Progress, fallback: Stage | undefined): void {
    subject.waitStatus = progress.status ?? subject.waitStatus;
    this.plan.update(this.stages.planTrack(subject, fallback), progress);
  }

  #judge(group: WaitGroup, subject: Subject, status: string): void {
    if (!group.byStatus || subject.waitStatus === "Canceled") return;
    group.set(subject, WAIT_RESULTS[resultOfStatus(status, subject.removal)]);
  }
}
