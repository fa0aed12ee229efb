import type { Progress } from "../../../engine/change.js";
import type { PlanWriter } from "../../../engine/writer.js";
import type { Identifier } from "../../../kube/identity.js";
import { PRUNE } from "../../../report/standing.js";
import { Boundaries, type RepeatTest } from "../boundaries.js";
import {
  ACTION_OF,
  type Action,
  type ActionEvent,
  type ActionGroup,
  type ApplierEvent,
  type EventOf,
} from "../event.js";
import { type Traits, traitsOf } from "../producers.js";
import { Commands } from "./commands.js";
import { resultOf, WAIT_RESULTS } from "./results.js";
import { type Member, Roster } from "./roster.js";
import { type Stage, Stages } from "./stages.js";
import { Tally } from "./tally.js";
import { Waits } from "./waits.js";

/** Maps the events of one run of an applier to the changes of one plan. */
export class Run {
  readonly bounds = new Boundaries();
  readonly commands = new Commands();
  readonly roster = new Roster();
  readonly tally = new Tally();
  readonly stages: Stages;
  readonly waits: Waits;
  dryRun = false;
  /** Whether an action failed or an object was invalid. */
  actionFailed = false;
  /** The error of the latest operation to fail. */
  lastFailure: string | undefined;
  #opened = false;
  /** Whether the engine has been given the run's facts, which are known only from its first event. */
  #described = false;
  /** A command that has been echoed, and whose first event has not come yet. */
  nextCommand: EventOf<"command"> | undefined;
  #invalid: EventOf<"validation">[] = [];

  constructor(readonly plan: PlanWriter) {
    this.stages = new Stages(this.roster, plan);
    this.waits = new Waits(this.roster, this.stages, plan);
  }

  /** Opens the plan, unless it is open, with the groups that it is expected to have. */
  open(layout?: { groups: readonly ActionGroup[]; complete: boolean; authoritative?: boolean }): void {
    if (!this.#described) {
      const { traits, begun, producer } = this.bounds;
      // kubectl's commands can share a run, so each of its operations gets the scope of its own.
      const shared = traits.endMarker === "none";
      const dryRun = this.dryRun || this.commands.dryRun;
      const facts = { dryRun, scope: shared ? undefined : this.commands.scope, tool: producer && traits.tool };
      const planned = layout?.complete ?? false;
      this.plan.write(
        this.#opened ? { kind: "facts", ...facts } : { kind: "open", planned, unannounced: !layout, ...facts },
      );
      this.#described = begun;
    }
    this.#opened = true;
    if (this.#invalid.length > 0) this.#listInvalid();
    if (layout) this.stages.announce(layout.groups, layout.authoritative ?? false);
    if (layout?.authoritative) this.plan.write({ kind: "planned", planned: true });
  }

  /** Validation events come before the plan, and wait for it. */
  hold(event: EventOf<"validation">): void {
    this.#invalid.push(event);
  }

  /** For a producer that marks no runs: whether the event repeats work that this run has done, and so starts another. */
  readonly repeats: RepeatTest = (event) => {
    const { identifier } = event;
    if (identifier.name === "") return false;
    const namesakes = this.roster.namesakes(identifier);
    const same = identifier.namespace === undefined ? namesakes.members.at(-1) : namesakes.find(identifier);
    if (!same) return false;
    const otherCommand = this.nextCommand !== undefined || same.command !== this.commands.number;
    if (event.type === "wait") {
      // Only `kubectl wait` can wait for what the run deleted.
      if (same.removal && traitsOf(event.producer).waitsByName && !event.verb) return true;
      const over = same.waitStatus === "Completed" || same.waitStatus === "Failed";
      const otherWait = same.waitVerb !== event.verb || (over && (otherCommand || same.waitStatus === "Failed"));
      return (
        !!traitsOf(event.producer).waitsByName &&
        same.awaitedIn !== undefined &&
        (otherWait || same.awaitedIn !== this.waits.group)
      );
    }
    if (same.awaitedIn) return same.removal !== (event.type === "apply") || !same.result;
    if (!same.result || same.removal !== (event.type !== "apply")) return false;
    if (otherCommand || (same.result === "Failed" && this.bounds.afterError) || same.verb !== verbOf(event))
      return true;
    if (same.verb && same.verb !== PRUNE) return true;
    const identified = same.namespaceKnown && identifier.namespace !== undefined;
    return identified || same.actedIn !== this.stages.current || this.bounds.isTotalled;
  };

  map(event: ApplierEvent): void {
    if (event.producer && traitsOf(event.producer).marksGroups) this.waits.explicit = true;
    this.open(event.type === "init" ? { groups: event.actionGroups, complete: true, authoritative: true } : undefined);
    switch (event.type) {
      case "action-group":
        this.#onGroup(event);
        break;
      case "apply":
      case "prune":
      case "delete":
        this.#onAction(event);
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
        this.#onResults(event);
        break;
    }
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
    if (this.bounds.traits.resultsLast && action !== "Wait") this.#awaitResults(stage);
    this.stages.finish();
  }

  /** Config Sync has acted on the whole group, but says how it went only in its closing lines. */
  #awaitResults({ start, listed = [] }: Stage): void {
    this.plan.write({ kind: "start-stage", key: start, serial: false });
    for (const { result, actionKey } of listed) {
      if (!result && actionKey) this.plan.update(actionKey, { status: "Progressing" });
    }
  }

  #onAction(event: ActionEvent): void {
    const action = ACTION_OF[event.type];
    const verb = verbOf(event);
    if (event.type === "apply" && event.verb?.startsWith("replace") && this.#recreate(event.identifier)) return;
    const stage = this.enter(action, event.groupName);
    const progress = resultOf(event, this.roster);
    if (event.operation === "Successful") this.waits.explicit = true;
    if (!progress) return;
    const namesakes = this.roster.namesakes(event.identifier);
    const member = namesakes.forAction(event.identifier, action !== "Apply");
    const learnt = namesakes.learn(member, event.identifier);
    const failed = progress.status === "Failed";
    if (failed) this.tally.noteFailure(action);
    if (failed) this.commands.noteFailure();
    else if (!verb && progress.status === "Completed") this.commands.noteDone(member.ref, action === "Delete");
    member.verb = verb;
    member.command = this.commands.number;
    const { scope } = this.commands;
    const forced = event.type === "apply" && event.verb === "replace --force";
    const type = forced ? "Recreate" : progress.type;
    const plain = !learnt && !verb && !scope && !forced;
    this.#settle(
      member,
      action !== "Apply",
      stage,
      plain ? progress : { ...progress, type, object: member.ref, verb, scope },
    );
    if (learnt && member.trackKey) this.plan.update(member.trackKey, { object: member.ref });
  }

  /** `replace --force` prints a deletion for each object, and later that it was replaced. The two are one operation. */
  #recreate(identifier: Identifier): boolean {
    const member = this.roster.namesakes(identifier).members.find((it) => it.removal && it.result === "Done");
    if (!member?.actionKey) return false;
    member.removal = false;
    this.commands.noteDone(member.ref, false);
    this.plan.update(member.actionKey, { status: "Completed", type: "Recreate" });
    return true;
  }

  #settle(member: Member, removal: boolean, stage: Stage | undefined, progress: Progress): void {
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

  #onWait(event: EventOf<"wait">): void {
    const { groupName, operation, producer } = event;
    const traits = traitsOf(producer);
    const failed = operation === "Failed" || operation === "Timeout";
    if (failed && traits.waitsByName) this.commands.noteFailure();
    else if (failed) this.tally.noteFailure("Wait");
    const over = groupName ? this.stages.hasRun(groupName) : this.stages.current?.action === "Wait";
    if (over && !this.stages.isCurrent("Wait", groupName)) return;
    this.waits.explicit = true;
    this.enter("Wait", groupName, traits);
    if (this.waits.group)
      this.waits.onWait(this.waits.group, event, this.commands.scope).command = this.commands.number;
  }

  #onStatus(event: EventOf<"status">): void {
    const { current } = this.stages;
    // With no wait events, an old printer's statuses after a group's totals are its wait.
    if (
      this.bounds.traits.silentWaits &&
      !this.waits.explicit &&
      this.bounds.isTotalled &&
      current?.action !== "Wait"
    ) {
      if (this.roster.namesakes(event.identifier).members.at(-1)?.actedIn === current) this.enter("Wait");
    }
    this.waits.onStatus(event);
  }

  #onResults({ action, phase, results }: EventOf<"results">): void {
    const removal = action === "Delete";
    const { current } = this.stages;
    for (const { identifier, operation } of results) {
      const member = this.roster.namesakes(identifier).forAction(identifier, removal);
      if (phase === "Reconciles") {
        member.removal = removal;
        if (member.waitStatus === "Canceled") continue;
        this.waits.settle(member, WAIT_RESULTS[operation], current);
      } else if (!member.result && operation !== "Timeout") {
        const progress = resultOf({ type: "apply", identifier, operation }, this.roster);
        if (progress) this.#settle(member, removal, current, progress);
      }
    }
  }

  #listInvalid(): void {
    const errors = new Map<Member, string>();
    for (const { identifiers, error } of this.#invalid.splice(0)) {
      if (identifiers.length === 0) this.plan.write({ kind: "error", message: error });
      this.actionFailed = true;
      for (const identifier of identifiers) {
        const member = this.roster.findOrAdd(identifier);
        errors.set(member, errors.has(member) ? `${errors.get(member)}\n${error}` : error);
      }
    }
    for (const [member, message] of errors) {
      this.#settle(member, false, undefined, { status: "Failed", reason: "Invalid", message });
    }
  }
}

/** A `replace` is an apply like any other. */
function verbOf(event: ActionEvent): string | undefined {
  if (event.type !== "apply") return event.type === "prune" ? PRUNE : undefined;
  return event.verb?.startsWith("replace") ? undefined : event.verb;
}
