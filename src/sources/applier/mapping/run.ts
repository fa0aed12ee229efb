import type { Progress } from "../../../engine/change.js";
import type { PlanWriter } from "../../../engine/writer.js";
import {
  ACTION_OF,
  type Action,
  type ActionEvent,
  type ActionGroup,
  type ApplierEvent,
  type EventOf,
  isUnmarked,
  type Producer,
} from "../event.js";
import { resultOf, WAIT_RESULTS } from "./results.js";
import { Roster, type Subject } from "./roster.js";
import { type Stage, Stages } from "./stages.js";
import { Tally } from "./tally.js";
import { Waits } from "./waits.js";

/** Maps the events of one run of an applier to the changes of one plan. */
export class Run {
  readonly roster = new Roster();
  readonly tally = new Tally();
  readonly stages: Stages;
  readonly waits: Waits;
  producer: Producer;
  dryRun = false;
  keepErrors = false;
  /** Whether any event has been mapped, other than those that come before a plan. */
  begun = false;
  /** Whether an action failed or an object was invalid. */
  actionFailed = false;
  /** Whether Config Sync's last closing line has come. */
  resultsGiven = false;
  /** The error of the latest operation to fail. */
  lastFailure: string | undefined;
  #opened = false;
  #invalid: EventOf<"validation">[] = [];

  constructor(readonly plan: PlanWriter) {
    this.stages = new Stages(this.roster, plan);
    this.waits = new Waits(this.roster, this.stages, plan);
  }

  /** Opens the plan, unless it is open, with the groups that it is expected to have. */
  open(layout?: { groups: readonly ActionGroup[]; complete: boolean; authoritative?: boolean }): void {
    if (!this.#opened) {
      this.plan.write({
        kind: "open",
        planned: layout?.complete ?? false,
        unannounced: !layout,
        dryRun: this.dryRun,
        keepErrors: this.keepErrors,
      });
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

  map(event: Exclude<ApplierEvent, { type: "start" | "validation" | "malformed" | "error" | "exit" }>): void {
    this.#noteProducer(event.producer);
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
  enter(action: Action, name?: string, producer: Producer = this.producer): Stage {
    const { current } = this.stages;
    if (current && this.stages.isCurrent(action, name)) return current;
    this.waits.moveOn();
    const stage = this.stages.start(action, name);
    if (action === "Wait") this.waits.open(stage, producer);
    return stage;
  }

  #noteProducer(producer: Producer): void {
    this.begun = true;
    if (!producer || producer === this.producer) return;
    // Old kpt shares lines with kubectl, and Config Sync with cli-utils. The more telling name stays.
    if (this.producer !== "old-kpt" && this.producer !== "config-sync") this.producer = producer;
    if (!isUnmarked(producer)) this.waits.explicit = true;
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
    if (this.producer === "config-sync" && action !== "Wait") this.#awaitResults(stage);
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
    const stage = this.enter(action, event.groupName);
    const progress = resultOf(event, this.roster);
    if (event.operation === "Successful") this.waits.explicit = true;
    if (!progress) return;
    const namesakes = this.roster.namesakes(event.identifier);
    const subject = namesakes.forAction(event.identifier, action !== "Apply");
    const learnt = namesakes.learn(subject, event.identifier);
    this.tally.note(action, progress.status === "Failed");
    this.#settle(subject, action !== "Apply", stage, learnt ? { ...progress, object: subject.ref } : progress);
    if (learnt && subject.trackKey) this.plan.update(subject.trackKey, { object: subject.ref });
  }

  #settle(subject: Subject, removal: boolean, stage: Stage | undefined, progress: Progress): void {
    const { status, reason } = progress;
    if (!subject.result) stage?.acted.push(subject);
    subject.actedIn = stage;
    subject.result = status === "Failed" ? "Failed" : reason === "Unchanged" ? reason : reason ? "Skipped" : "Done";
    this.plan.update(this.stages.planAction(subject, removal, stage), progress);
    if (status === "Failed") {
      this.actionFailed = true;
      this.lastFailure = progress.message;
    }
    if (subject.trackKey && (subject.result === "Failed" || subject.result === "Skipped")) {
      subject.waitStatus = "Canceled";
      this.plan.update(subject.trackKey, WAIT_RESULTS.Skipped);
    }
  }

  #onWait(event: EventOf<"wait">): void {
    const { groupName, operation, producer } = event;
    if (producer !== "kubectl") this.tally.note("Wait", operation === "Failed" || operation === "Timeout");
    const over = groupName ? this.stages.hasRun(groupName) : this.stages.current?.action === "Wait";
    if (over && !this.stages.isCurrent("Wait", groupName)) return;
    this.waits.explicit = true;
    this.enter("Wait", groupName, producer);
    if (this.waits.group) this.waits.onWait(this.waits.group, event);
  }

  #onStatus(event: EventOf<"status">): void {
    const { current } = this.stages;
    // With no wait events, an old printer's statuses after a group's totals are its wait.
    if (this.producer === "old-kpt" && !this.waits.explicit && this.tally.complete && current?.action !== "Wait") {
      if (this.roster.namesakes(event.identifier).members.at(-1)?.actedIn === current) this.enter("Wait");
    }
    this.waits.onStatus(event);
  }

  #onResults({ action, phase, results }: EventOf<"results">): void {
    const removal = action === "Delete";
    const { current } = this.stages;
    for (const { identifier, operation } of results) {
      const subject = this.roster.namesakes(identifier).forAction(identifier, removal);
      if (phase === "Reconciles") {
        subject.removal = removal;
        if (subject.waitStatus === "Canceled") continue;
        this.waits.settle(subject, WAIT_RESULTS[operation], current);
      } else if (!subject.result && operation !== "Timeout") {
        const progress = resultOf({ type: "apply", identifier, operation }, this.roster);
        if (progress) this.#settle(subject, removal, current, progress);
      }
    }
    this.resultsGiven ||= removal && phase === "Reconciles";
  }

  #listInvalid(): void {
    const errors = new Map<Subject, string>();
    for (const { identifiers, error } of this.#invalid.splice(0)) {
      if (identifiers.length === 0) this.plan.write({ kind: "error", message: error });
      this.actionFailed = true;
      for (const identifier of identifiers) {
        const subject = this.roster.findOrAdd(identifier);
        errors.set(subject, errors.has(subject) ? `${errors.get(subject)}\n${error}` : error);
      }
    }
    for (const [subject, message] of errors) {
      this.#settle(subject, false, undefined, { status: "Failed", reason: "Invalid", message });
    }
  }
}
