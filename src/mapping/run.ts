import type { PlanWriter } from "../engine/writer.js";
import { PRUNE } from "../report/standing.js";
import { Actions, verbOf } from "./actions.js";
import type { Boundaries } from "./boundaries.js";
import { Commands } from "./commands.js";
import type { Action, ActionGroup, ApplierEvent, EventOf, ObjectEvent } from "./event.js";
import { type Member, Roster } from "./roster.js";
import { type Stage, Stages } from "./stages.js";
import { Tally } from "./tally.js";
import type { Traits } from "./traits.js";
import { Waits } from "./waits.js";

/** The stages, objects and waits of one run of an applier, and the events that move them on. */
export class Run {
  readonly commands = new Commands();
  readonly roster = new Roster();
  readonly tally = new Tally();
  readonly stages: Stages;
  readonly waits: Waits;
  readonly actions: Actions = new Actions(this);
  dryRun = false;
  /** The time of the event before the one that is being mapped. */
  previousTime: string | undefined;
  #opened = false;
  /** The objects that have had a status since the latest apply, prune or delete. */
  readonly #polled = new Set<Member>();
  /** Whether the engine has been given the run's facts, which are known only from its first event. */
  #factsGiven = false;
  /** A command that has been echoed, and whose first event has not come yet. */
  nextCommand: EventOf<"command"> | undefined;

  constructor(
    readonly plan: PlanWriter,
    readonly bounds: Boundaries,
  ) {
    this.stages = new Stages(this.roster, plan);
    this.waits = new Waits(this.roster, this.stages, plan);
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
    this.actions.listInvalid();
    if (layout) this.stages.announce(layout.groups, layout.authoritative ?? false);
    if (layout?.authoritative) this.plan.write({ kind: "planned", planned: true });
  }

  map(event: ApplierEvent): void {
    if (event.producer && this.bounds.traitsOf(event.producer).marksGroups) this.waits.hasWaitEvents = true;
    this.open(event.type === "init" ? { groups: event.actionGroups, complete: true, authoritative: true } : undefined);
    switch (event.type) {
      case "action-group":
        this.#onGroup(event);
        break;
      case "apply":
      case "prune":
      case "delete":
        if (this.#polled.size > 0) this.#polled.clear();
        this.actions.onAction(event);
        break;
      case "wait":
        this.#onWait(event);
        break;
      case "status":
        this.#onStatus(event);
        break;
      case "totals":
        this.tally.claim(event.action, event.failures);
        break;
      case "results":
        this.actions.onResults(event);
        break;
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
      const same = { wait: earlier.awaitedIn === this.waits.group, command: sameCommand };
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

  /** Starts a stage. Printers of old announce none, so an event can start the one that it needs. */
  enter(action: Action, name?: string, traits: Traits = this.bounds.traits): Stage {
    const { current } = this.stages;
    if (current && this.stages.isCurrent(action, name)) return current;
    this.waits.moveOn();
    const stage = this.stages.start(action, name);
    if (action === "Wait") this.waits.open(stage, traits);
    return stage;
  }

  #onGroup({ action, groupName, status }: EventOf<"action-group">): void {
    if (status === "Started") {
      this.stages.finish();
      this.enter(action, groupName);
      return;
    }
    const { current } = this.stages;
    const repeated =
      current?.state === "Finished" && current.action === action && (!groupName || this.stages.hasRun(groupName));
    if (repeated) return;
    const stage = this.enter(action, groupName);
    if (this.bounds.traits.endMarker === "results" && action !== "Wait") this.actions.awaitResults(stage);
    this.stages.finish();
  }

  #onWait(event: EventOf<"wait">): void {
    const { groupName, operation, producer } = event;
    const traits = this.bounds.traitsOf(producer);
    const failed = operation === "Failed" || operation === "Timeout";
    if (failed && traits.commands) this.commands.noteFailure();
    else if (failed) this.tally.noteFailure("Wait");
    const over = groupName ? this.stages.hasRun(groupName) : this.stages.current?.action === "Wait";
    if (over && !this.stages.isCurrent("Wait", groupName)) return;
    this.waits.hasWaitEvents = true;
    // `kubectl wait` is silent until it ends, so the stage before it was over long ago, and it began at its echo.
    const { scope, number, startedAt } = this.commands;
    const since = traits.commands && startedAt;
    if (traits.commands && !this.stages.isCurrent("Wait", groupName))
      this.plan.backdate(this.previousTime, () => this.stages.finish());
    this.plan.backdate(since, () => this.enter("Wait", groupName, traits));
    if (this.waits.group) this.waits.onWait(this.waits.group, event, scope, since).command = number;
  }

  #onStatus(event: EventOf<"status">): void {
    const { current } = this.stages;
    if (this.bounds.traits.silentWaits && !this.waits.hasWaitEvents && current?.action !== "Wait") {
      const { members } = this.roster.namesakes(event.identifier);
      const member = members.at(-1);
      if (member && member.actedIn === current) {
        // Old kpt prints no line when a wait starts, only statuses. They mean a wait if they follow the apply's totals.
        // Earlier waves have no totals: there, a second status of one object with no apply in between shows that kpt is
        // waiting.
        if (this.bounds.isTotalled || this.#polled.has(member)) this.enter("Wait");
        else if (current && members.length === 1) this.#polled.add(member);
      }
    }
    this.waits.onStatus(event);
  }
}
