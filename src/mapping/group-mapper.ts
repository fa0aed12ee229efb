import { onAction, onGroup, onResults } from "./actions.js";
import { Ending } from "./ending.js";
import { type ApplierEvent, type EventOf, isActionEvent } from "./event.js";
import type { Forecast } from "./forecast.js";
import type { Run } from "./run.js";
import type { RunMapper } from "./traits.js";
import { onStatus, onWait } from "./waits.js";

/** What one run hands on to the next. */
export interface Handover {
  /** The forecast, until a real run has taken it. */
  expected: Forecast | undefined;
  /** Whether lines end in a dry-run suffix. That holds until a `start` says otherwise, however many runs they make. */
  hasDryRunSuffix: boolean;
}

/** The mapping of events that are shaped as cli-utils' are: objects acted on and awaited, in groups. */
export class GroupMapper implements RunMapper {
  readonly #ending: Ending;
  /** Whether the forecast has been considered for this run. */
  #forecastTried = false;

  constructor(
    readonly run: Run,
    first: ApplierEvent,
    private readonly handover: Handover,
    checkedLater: boolean | undefined,
  ) {
    this.#ending = new Ending(run, checkedLater);
    run.dryRun = handover.hasDryRunSuffix && first.type !== "start" && !run.bounds.traitsOf(first.producer).marksGroups;
  }

  isFollowedBy(event: ApplierEvent): boolean {
    return this.run.bounds.isFollowedBy(event, this.run);
  }

  /** Gives the forecast a step of its own, so that the first report has it all Pending. */
  announce(time: string | undefined, event?: ApplierEvent): void {
    const { expected } = this.handover;
    if (!expected || this.#forecastTried || expected.isMoot?.()) return;
    this.#forecastTried = true;
    const { run } = this;
    const { traits, destroy, producer } = run.bounds;
    const dryRun = run.dryRun || run.commands.dryRun;
    // A script may delete something else, or rehearse, before the run that the plan is for.
    if (event?.type === "delete" && !expected.lists(event.identifier)) return;
    // We made this forecast ourselves, and none of kubectl's output was read, so its objects would all seem never to
    // have run.
    if (expected.unasked && !expected.fixed && !producer) return;
    if (event?.type !== "init") {
      const shape = { appliesFiles: !!traits.commands, unmarked: !traits.marksGroups, dryRun, destroy };
      const groups = expected.groups(shape);
      run.open({ groups, complete: expected.complete });
      this.#ending.expect(expected, groups);
    }
    run.plan.flush(time);
    if (!dryRun || expected.unasked) this.handover.expected = undefined;
  }

  map(event: ApplierEvent, time: string | undefined): void {
    const { run, handover } = this;
    const { type } = event;
    const ending = this.#ending;
    run.previousTime = run.time;
    run.time = time;
    if (run.nextCommand && type !== "start") this.#beginCommand(run.nextCommand);
    run.bounds.note(event);
    handover.hasDryRunSuffix &&= type !== "action-group";
    if (type !== "start" && type !== "validation" && type !== "malformed") this.announce(time, event);

    if (type === "start") this.#onStart(event);
    else if (type === "validation") run.invalid.push(event);
    else if (type === "error") ending.onError(event);
    else if (type === "exit") ending.onExit(event);
    else if (type === "totals" || (type !== "malformed" && !ending.closed)) this.#onWork(event);
    // Only these two can still change the verdict of a run that is over.
    if (ending.closed && (type === "totals" || type === "malformed")) ending.close();
  }

  close(time: string | undefined, next?: ApplierEvent): void {
    const isUsed = this.run.bounds.begun || this.#forecastTried;
    this.run.time = time;
    if (isUsed || !next) this.#ending.close(next);
  }

  #onStart({ dryRun = false, destroy = false, producer }: EventOf<"start">): void {
    const { run } = this;
    run.dryRun ||= dryRun;
    // kubectl ends every line in `(dry run)`, so that carries over to its next run. kpt's `Dry-run strategy:` is for one
    // run only.
    this.handover.hasDryRunSuffix = run.dryRun && run.bounds.traitsOf(producer).endMarker === "none";
    run.stages.destroy ||= destroy;
  }

  #onWork(event: ApplierEvent): void {
    const { run } = this;
    if (event.producer && run.bounds.traitsOf(event.producer).marksGroups) run.hasWaitEvents = true;
    run.open(event.type === "init" ? { groups: event.actionGroups, complete: true, authoritative: true } : undefined);
    if (isActionEvent(event)) onAction(run, event);
    else if (event.type === "wait") onWait(run, event);
    else if (event.type === "status") onStatus(run, event);
    else if (event.type === "action-group") onGroup(run, event);
    else if (event.type === "results") onResults(run, event);
    else if (event.type === "totals") this.#ending.onTotals(event);
  }

  #beginCommand(command: EventOf<"command">): void {
    const { run } = this;
    const { verb } = command.command ?? {};
    run.commands.begin(command);
    if (verb && !run.bounds.begun) run.bounds.note({ type: "start", destroy: verb === "destroy" });
    run.stages.destroy ||= verb === "destroy";
    run.nextCommand = undefined;
  }
}
