import type { Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import { PRUNE } from "../report/standing.js";
import type { Boundaries } from "./boundaries.js";
import { Commands } from "./commands.js";
import type { Action, ActionGroup, EventOf, ObjectEvent } from "./event.js";
import { verbOf, WAIT_RESULTS } from "./results.js";
import { type Member, Roster } from "./roster.js";
import { type Stage, Stages } from "./stages.js";
import type { Traits } from "./traits.js";
import { WaitGroup } from "./wait-group.js";

/** What is known of one run of an applier. `actions.ts`, `waits.ts` and `ending.ts` move it on by its events. */
export class Run {
  readonly commands = new Commands();
  readonly roster = new Roster();
  readonly stages: Stages;
  readonly waitGroups: WaitGroup[] = [];
  /** The latest wait group, until a later stage starts. */
  waitGroup: WaitGroup | undefined;
  /** Whether the producer is known to send wait events. */
  hasWaitEvents = false;
  /** The objects that have had a status since the latest apply, prune or delete. */
  readonly polled = new Set<Member>();
  /** Validation events come before the plan, and wait here for it. */
  readonly invalid: EventOf<"validation">[] = [];
  /** How many failure events the log has shown, to be set against the applier's totals. */
  readonly failures: Record<Action, number> = { Apply: 0, Prune: 0, Delete: 0, Wait: 0, Inventory: 0 };
  /** Whether an apply, prune or delete failed or an object was invalid, and the error of the latest to fail. */
  actionFailed = false;
  lastFailure: string | undefined;
  dryRun = false;
  /** The time of the latest event, and of the one before it. */
  time: string | undefined;
  previousTime: string | undefined;
  #opened = false;
  /** Whether the engine has been given the run's facts, which are known only from its first event. */
  #factsGiven = false;

  /** `nextCommand`: a command that has been echoed, and whose first event has not come yet. */
  constructor(
    readonly plan: PlanWriter,
    readonly bounds: Boundaries,
    public nextCommand: EventOf<"command"> | undefined,
  ) {
    this.stages = new Stages(this.roster, plan);
  }

  /** Opens the plan, unless it is open, with the groups that it is expected to have. */
  open(layout?: { groups: readonly ActionGroup[]; complete: boolean; authoritative?: boolean }): void {
    if (!this.#factsGiven) {
      const { traits, begun, producer } = this.bounds;
      // kubectl's commands can share a run, so each of its operations gets the scope of its own.
      const shared = traits.endMarker === "none";
      const dryRun = this.dryRun || this.commands.dryRun;
      const facts = { dryRun, scope: shared ? undefined : this.commands.scope, tool: producer && traits.tool };
      const planned = layout?.complete ?? false;
      this.plan.write(
        this.#opened ? { kind: "facts", ...facts } : { kind: "open", planned, unannounced: !layout, ...facts },
      );
      this.#factsGiven = begun;
    }
    this.#opened = true;
    this.#listInvalid();
    if (layout) this.stages.announce(layout.groups, layout.authoritative ?? false);
    if (layout?.authoritative) this.plan.write({ kind: "planned", planned: true });
  }

  /** Fails the objects that were held as invalid, now that the plan is open. */
  #listInvalid(): void {
    if (this.invalid.length === 0) return;
    const errors = new Map<Member, string>();
    for (const { identifiers, error } of this.invalid.splice(0)) {
      if (identifiers.length === 0) this.plan.write({ kind: "error", message: error });
      this.actionFailed = true;
      for (const identifier of identifiers) {
        const member = this.roster.findOrAdd(identifier);
        errors.set(member, errors.has(member) ? `${errors.get(member)}\n${error}` : error);
      }
    }
    for (const [member, message] of errors) {
      this.settle(member, false, undefined, { status: "Failed", reason: "Invalid", message });
    }
  }

  /** Starts a stage. Printers of old announce none, so an event can start the one that it needs. */
  enter(action: Action, name?: string, traits: Traits = this.bounds.traits): Stage {
    const { current } = this.stages;
    if (current && this.stages.isCurrent(action, name)) return current;
    // With no wait events, the run going on is the only sign that a wait succeeded.
    this.waitGroup?.overruleStatuses(WAIT_RESULTS.Successful);
    const stage = this.stages.start(action, name);
    this.waitGroup = action === "Wait" ? new WaitGroup(stage, !this.hasWaitEvents, this.stages) : undefined;
    if (!this.waitGroup) return stage;
    this.waitGroups.push(this.waitGroup);
    // A command that waits does so only for the objects that it then names.
    for (const member of traits.commands ? [] : (stage.listed ?? current?.acted ?? [])) {
      this.waitGroup.join(member);
      // Old kpt does not mark the start of a wait, so a status from just before may be this wait's result.
      if (traits.silentWaits && member.status) this.waitGroup.judge(member, member.status);
    }
    return stage;
  }

  /** Gives an object's apply, prune or delete its result. If that was not carried out, its wait is skipped. */
  settle(member: Member, removal: boolean, stage: Stage | undefined, progress: Progress): void {
    const { status, reason } = progress;
    if (!member.result) stage?.acted.push(member);
    member.actedIn = stage;
    member.result = status === "Failed" ? "Failed" : reason === "Unchanged" ? reason : reason ? "Skipped" : "Done";
    this.plan.update(this.stages.planAction(member, removal, stage), progress);
    if (status === "Failed") {
      this.actionFailed = true;
      this.lastFailure = progress.message;
    }
    if (member.trackKey && (member.result === "Failed" || member.result === "Skipped")) {
      member.waitStatus = "Canceled";
      this.plan.update(member.trackKey, WAIT_RESULTS.Skipped);
    }
  }

  /** Whether the run has done this work on the event's object already, so that the event must be another run's. */
  repeats(event: ObjectEvent): boolean {
    const { identifier } = event;
    if (identifier.name === "") return false;
    const namesakes = this.roster.namesakes(identifier);
    const earlier = identifier.namespace === undefined ? namesakes.members.at(-1) : namesakes.find(identifier);
    if (!earlier) return false;
    const sameCommand = !this.nextCommand && earlier.command === this.commands.number;
    if (event.type === "wait") {
      const same = { wait: earlier.awaitedIn === this.waitGroup, command: sameCommand };
      return this.bounds.traitsOf(event.producer).commands?.repeatsWait(event, earlier, same) ?? false;
    }

    // Two applies, or two removals.
    const alike = earlier.removal === (event.type !== "apply");
    // The run has waited for the object already. Applying it again, or for the first time, must be the next run's work.
    if (earlier.awaitedIn) return alike || !earlier.result;
    if (!earlier.result || !alike) return false;
    const retried = earlier.result === "Failed" && this.bounds.afterError;
    if (retried || !sameCommand || earlier.verb !== verbOf(event)) return true;
    // One `label` or `scale` command names an object once, so a second such line is another command's.
    if (earlier.verb && earlier.verb !== PRUNE) return true;
    // `service/a created` twice in one stage may be two Services, in namespaces that the text does not show.
    const sameObject = earlier.namespaceKnown && identifier.namespace !== undefined;
    return sameObject || earlier.actedIn !== this.stages.current || this.bounds.isTotalled;
  }
}
