import type { Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import type { Identifier } from "../kube/identity.js";
import { PRUNE } from "../report/standing.js";
import type { Commands } from "./commands.js";
import { ACTION_OF, type Action, type ActionEvent, type EventOf } from "./event.js";
import { resultOf, WAIT_RESULTS } from "./results.js";
import type { Member, Roster } from "./roster.js";
import type { Stage, Stages } from "./stages.js";
import type { Tally } from "./tally.js";
import type { Waits } from "./waits.js";

/** The parts of a run that an action moves on. */
interface RunParts {
  readonly plan: PlanWriter;
  readonly commands: Commands;
  readonly roster: Roster;
  readonly stages: Stages;
  readonly tally: Tally;
  readonly waits: Waits;
  enter(action: Action, name?: string): Stage;
}

/** Writes the results of a run's applies, prunes and deletions to its plan. */
export class Actions {
  /** Whether one of them failed, or an object was invalid. */
  failed = false;
  /** The error of the latest to fail. */
  lastFailure: string | undefined;
  #invalid: EventOf<"validation">[] = [];

  constructor(private readonly run: RunParts) {}

  /** Validation events come before the plan, and wait for it. */
  hold(event: EventOf<"validation">): void {
    this.#invalid.push(event);
  }

  /** Config Sync has acted on the whole group, but says how it went only in its closing lines. */
  awaitResults({ start, listed = [] }: Stage): void {
    this.run.plan.write({ kind: "start-stage", key: start, serial: false });
    for (const { result, actionKey } of listed) {
      if (!result && actionKey) this.run.plan.update(actionKey, { status: "Progressing" });
    }
  }

  onAction(event: ActionEvent): void {
    const action = ACTION_OF[event.type];
    const verb = verbOf(event);
    if (event.type === "apply" && event.verb?.startsWith("replace") && this.#recreate(event.identifier)) return;
    const stage = this.run.enter(action, event.groupName);
    const progress = resultOf(event, this.run.roster);
    if (event.operation === "Successful") this.run.waits.hasWaitEvents = true;
    if (!progress) return;
    const namesakes = this.run.roster.namesakes(event.identifier);
    const member = namesakes.forAction(event.identifier, action !== "Apply");
    const learnt = namesakes.learn(member, event.identifier);
    const failed = progress.status === "Failed";
    if (failed) this.run.tally.noteFailure(action);
    if (failed) this.run.commands.noteFailure();
    else if (!verb && progress.status === "Completed") this.run.commands.noteDone(member.ref, action === "Delete");
    member.verb = verb;
    member.command = this.run.commands.number;
    const { scope } = this.run.commands;
    const forced = event.type === "apply" && event.verb === "replace --force";
    const type = forced ? "Recreate" : progress.type;
    const hasNews = learnt || verb || scope || forced;
    const { status, reason, message, blockedBy } = progress;
    const result = hasNews ? { status, type, reason, message, blockedBy, object: member.ref, verb, scope } : progress;
    this.#settle(member, action !== "Apply", stage, result);
    if (learnt && member.trackKey) this.run.plan.update(member.trackKey, { object: member.ref });
  }

  /** `replace --force` prints a deletion for each object, and later that it was replaced. The two are one operation. */
  #recreate(identifier: Identifier): boolean {
    const member = this.run.roster.namesakes(identifier).members.find((it) => it.removal && it.result === "Done");
    if (!member?.actionKey) return false;
    member.removal = false;
    this.run.commands.noteDone(member.ref, false);
    this.run.plan.update(member.actionKey, { status: "Completed", type: "Recreate" });
    return true;
  }

  #settle(member: Member, removal: boolean, stage: Stage | undefined, progress: Progress): void {
    const { status, reason } = progress;
    if (!member.result) stage?.acted.push(member);
    member.actedIn = stage;
    member.result = status === "Failed" ? "Failed" : reason === "Unchanged" ? reason : reason ? "Skipped" : "Done";
    this.run.plan.update(this.run.stages.planAction(member, removal, stage), progress);
    if (status === "Failed") {
      this.failed = true;
      this.lastFailure = progress.message;
    }
    if (member.trackKey && (member.result === "Failed" || member.result === "Skipped")) {
      member.waitStatus = "Canceled";
      this.run.plan.update(member.trackKey, WAIT_RESULTS.Skipped);
    }
  }

  onResults({ action, phase, results }: EventOf<"results">): void {
    const removal = action === "Delete";
    const { current } = this.run.stages;
    for (const { identifier, operation } of results) {
      const member = this.run.roster.namesakes(identifier).forAction(identifier, removal);
      if (phase === "Reconciles") {
        member.removal = removal;
        if (member.waitStatus === "Canceled") continue;
        this.run.waits.settle(member, WAIT_RESULTS[operation], current);
      } else if (!member.result && operation !== "Timeout") {
        const progress = resultOf({ type: "apply", identifier, operation }, this.run.roster);
        if (progress) this.#settle(member, removal, current, progress);
      }
    }
  }

  /** Fails the objects that were held as invalid, now that the plan is open. */
  listInvalid(): void {
    if (this.#invalid.length === 0) return;
    const errors = new Map<Member, string>();
    for (const { identifiers, error } of this.#invalid.splice(0)) {
      if (identifiers.length === 0) this.run.plan.write({ kind: "error", message: error });
      this.failed = true;
      for (const identifier of identifiers) {
        const member = this.run.roster.findOrAdd(identifier);
        errors.set(member, errors.has(member) ? `${errors.get(member)}\n${error}` : error);
      }
    }
    for (const [member, message] of errors) {
      this.#settle(member, false, undefined, { status: "Failed", reason: "Invalid", message });
    }
  }
}

/** A `replace` is an apply like any other. */
export function verbOf(event: ActionEvent): string | undefined {
  if (event.type !== "apply") return event.type === "prune" ? PRUNE : undefined;
  return event.verb?.startsWith("replace") ? undefined : event.verb;
}
