import {
  ACTION_OF,
  type Action,
  type ActionGroup,
  type ApplierEvent,
  type EventOf,
  type ObjectEvent,
  type Producer,
} from "./event.js";
import type { RunSoFar, Traits, TraitsOf } from "./traits.js";

/** Follows one run through its events, and says where it begins and ends, and which event is the next run's. */
export class Boundaries implements RunSoFar {
  producer: Producer;
  traits: Traits;
  /** Whether there has been an event, other than a banner or a validation error. */
  begun = false;
  /** Whether the log shows the run's start, such as kpt's opening inventory update. If not, its head was cut off. */
  startSeen = false;
  destroy = false;
  /** Whether it is over for good: after a fatal error, or once it has been given a verdict. */
  closed = false;
  /** Whether the latest event was a failure of the kind that a command prints as it exits. */
  afterError = false;
  /** Whether a shell has echoed another command since the latest event. */
  newCommand = false;
  /** Whether Config Sync's last closing line has come. */
  resultsGiven = false;
  /** The latest group that was marked. `closing`: it is the inventory update that ends a run. */
  #group: { open: boolean; closing: boolean } | undefined;
  readonly #groupNames = new Set<string>();
  /** The groups that an init event announced, less those that have finished. Undefined if it announced none. */
  #toFinish: ActionGroup[] | undefined;
  #lastAction: Action | undefined;
  readonly #totalled = new Set<Action>();
  /** The actions that have had events since their last totals. */
  readonly #untotalled = new Set<Action>();

  constructor(readonly traitsOf: TraitsOf) {
    this.traits = traitsOf(undefined);
  }

  /** Whether the run's end marker has been seen. kubectl has none, so any line will do. */
  get ended(): boolean {
    const { endMarker } = this.traits;
    if (endMarker === "inventory") return this.#pastLastGroup || this.#isAllFinished;
    return endMarker === "totals" ? this.isTotalled : endMarker === "none" || this.resultsGiven;
  }

  /** Whether the format promises that more of this run will follow. */
  get isInside(): boolean {
    const started = this.begun || this.startSeen;
    return started && !this.closed && !this.afterError && !this.ended && !this.#pastLastGroup;
  }

  /** Whether silence from now on means that the run is over. kubectl's next command can take any time. */
  get endsOnSilence(): boolean {
    if (this.closed || this.traits.endMarker === "none") return false;
    if (this.afterError && !this.#group?.open) return true;
    return this.ended && (!this.traits.silentWaits || this.hasTotals("Wait"));
  }

  /** Whether there have been totals for each action that was begun. */
  get isTotalled(): boolean {
    return this.hasTotals() && this.#untotalled.size === 0;
  }

  get #pastLastGroup(): boolean {
    return !!this.#group?.closing && !this.#group.open;
  }

  /** An applier that keeps no inventory has no closing update of one. It is done when all that it announced is. */
  get #isAllFinished(): boolean {
    return this.#toFinish?.length === 0 && !this.#group?.open;
  }

  hasTotals(action?: Action): boolean {
    return action ? this.#totalled.has(action) : this.#totalled.size > 0;
  }

  /** Whether the event is the first of another run. `run` knows what has been done to each object so far. */
  isFollowedBy(event: ApplierEvent, run?: { repeats(event: ObjectEvent): boolean }): boolean {
    if (!this.begun) return false;
    switch (event.type) {
      case "init":
      case "start":
      case "validation":
        return true;
      case "error":
        return this.newCommand;
      case "results":
        return this.closed || this.resultsGiven || !this.traits.marksGroups;
      case "action-group":
        if (this.closed || this.#pastLastGroup) return event.status !== "Finished";
        return !this.traits.marksGroups || (event.status === "Started" && this.#isFirstGroup(event));
      case "apply":
      case "prune":
      case "delete":
      case "wait":
        if (this.closed || this.#pastLastGroup || this.traitsOf(event.producer).marksGroups !== this.traits.marksGroups)
          return true;
        return !this.traits.marksGroups && (this.#cannotFollow(event) || !!run?.repeats(event));
      default:
        return false;
    }
  }

  #isFirstGroup({ action, groupName }: EventOf<"action-group">): boolean {
    if (action === "Delete" && this.#group && !this.destroy) return true;
    const opens = action === "Inventory" || action === "Delete";
    if (opens && (this.afterError || this.newCommand)) return true;
    // A group's name is used once a run. With no names, an inventory update that starts inside an unfinished group
    // means that kpt was killed and started again.
    return groupName ? this.#groupNames.has(groupName) : action === "Inventory" && !!this.#group?.open;
  }

  /** A tool that marks no groups prints nothing between two runs, but no run goes on with its work after an error. */
  #cannotFollow(event: ObjectEvent): boolean {
    const { commands } = this.traitsOf(event.producer);
    if (commands) return commands.cannotFollow(event, this);
    return event.type !== "wait" && (this.afterError || this.changesCourse(event));
  }

  /** Whether the event switches between applying and deleting, or goes back to a phase that is over. */
  changesCourse(event: ObjectEvent): boolean {
    if (event.type === "wait" || !this.#lastAction) return false;
    if ((event.type === "delete") !== this.destroy || this.hasTotals("Wait")) return true;
    return event.type === "apply" && this.#lastAction === "Prune";
  }

  /** To be called with each event of the run. */
  note(event: ApplierEvent): void {
    const { type, producer } = event;
    if (type === "command") {
      this.newCommand = event.command !== undefined;
    } else if (type === "start") {
      this.startSeen = true;
      this.destroy ||= event.destroy ?? false;
    } else if (type !== "validation" && type !== "malformed" && type !== "warning" && type !== "exit") {
      const keepsProducer = this.traits.keepsSharedLines || (type === "error" && this.begun);
      if (producer && producer !== this.producer && !keepsProducer) {
        this.producer = producer;
        this.traits = this.traitsOf(producer);
      }
      this.#noteProgress(event);
      this.begun = true;
      this.newCommand = false;
    }
  }

  #noteProgress(event: ApplierEvent): void {
    switch (event.type) {
      case "error":
        this.startSeen ||= !this.begun;
        this.afterError = true;
        this.closed ||= event.fatal !== false;
        break;
      case "init":
        this.startSeen = true;
        if (event.actionGroups.length > 0) this.#toFinish = [...event.actionGroups];
        this.destroy ||= event.actionGroups.some(({ action }) => action === "Delete");
        break;
      case "action-group":
        this.#noteGroup(event);
        break;
      case "apply":
      case "prune":
      case "delete":
      case "wait": {
        const { commands } = this.traitsOf(event.producer);
        if (!commands || event.type !== "wait") this.#untotalled.add(ACTION_OF[event.type]);
        this.afterError = commands?.isPrintedAtExit(event) ?? false;
        if (event.type === "wait") break;
        this.#lastAction = ACTION_OF[event.type];
        if (event.type === "delete") this.destroy = true;
        else if (!this.traits.marksGroups) this.destroy = false;
        break;
      }
      case "totals":
        this.#untotalled.delete(event.action);
        this.#totalled.add(event.action);
        break;
      case "results":
        this.resultsGiven ||= event.action === "Delete" && event.phase === "Reconciles";
    }
  }

  #noteGroup({ action, groupName, status }: EventOf<"action-group">): void {
    const open = status === "Started";
    const opening = groupName ? groupName.startsWith("inventory-add") : !this.#group && !this.destroy;
    const closing = action === "Inventory" && (open || groupName || !this.#group ? !opening : this.#group.closing);
    const first = action === "Inventory" ? opening : action === "Delete" && (!groupName || groupName.endsWith("-0"));
    this.startSeen ||= open && first && !this.#group;
    this.destroy ||= action === "Delete";
    this.afterError = false;
    this.#group = { open, closing };
    if (groupName) this.#groupNames.add(groupName);
    const planned = this.#toFinish?.findIndex((it) => (groupName ? it.name === groupName : it.action === action)) ?? -1;
    if (!open && planned >= 0) this.#toFinish?.splice(planned, 1);
  }
}
