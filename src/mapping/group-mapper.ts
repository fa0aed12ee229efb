import type { PlanWriter } from "../engine/writer.js";
import type { Boundaries } from "./boundaries.js";
import { Ending } from "./ending.js";
import type { ApplierEvent, EventOf } from "./event.js";
import type { Forecast } from "./forecast.js";
import type { RunMapper } from "./mapper.js";
import { Run } from "./run.js";

/** What one run hands on to the next. */
export interface Handover {
  /** The forecast, until a real run has taken it. */
  expected: Forecast | undefined;
  /** Whether lines end in a dry-run suffix. That holds until a `start` says otherwise, however many runs they make. */
  hasDryRunSuffix: boolean;
}

/** The mapping of events that are shaped as cli-utils' are: objects acted on and awaited, in groups. */
export class GroupMapper implements RunMapper {
  readonly #run: Run;
  readonly #ending: Ending;
  /** Whether the forecast has been considered for this run. */
  #forecastTried = false;

  constructor(
    plan: PlanWriter,
    readonly bounds: Boundaries,
    private readonly handover: Handover,
    checkedLater: boolean | undefined,
  ) {
    this.#run = new Run(plan, bounds);
    this.#ending = new Ending(this.#run, checkedLater);
  }

  /** Whether it has a plan to close. */
  get isUsed(): boolean {
    return this.bounds.begun || this.#forecastTried;
  }

  /** For a run that follows another: takes over what still holds at its first event. */
  resume(first: ApplierEvent, command: EventOf<"command"> | undefined): void {
    this.#run.nextCommand = command;
    this.#run.dryRun =
      this.handover.hasDryRunSuffix && first.type !== "start" && !this.bounds.traitsOf(first.producer).marksGroups;
  }

  expect(command: EventOf<"command">): void {
    this.bounds.note(command);
    this.#run.nextCommand = command;
  }

  isFollowedBy(event: ApplierEvent): boolean {
    return this.bounds.isFollowedBy(event, this.#run);
  }

  /** Gives the forecast a step of its own, so that the first report has it all Pending. */
  announce(time: string | undefined, event?: ApplierEvent): void {
    const { expected } = this.handover;
    if (!expected || this.#forecastTried || expected.isMoot?.()) return;
    this.#forecastTried = true;
    const run = this.#run;
    const { traits, destroy, producer } = this.bounds;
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
    const run = this.#run;
    const ending = this.#ending;
    const { handover, bounds } = this;
    run.previousTime = ending.time;
    ending.time = time;
    if (run.nextCommand && event.type !== "start") this.#beginCommand(run.nextCommand);
    bounds.note(event);
    handover.hasDryRunSuffix &&= event.type !== "action-group";
    if (event.type !== "start" && event.type !== "validation" && event.type !== "malformed") this.announce(time, event);
    switch (event.type) {
      case "start":
        run.dryRun ||= event.dryRun ?? false;
        // kubectl ends every line in `(dry run)`, so that carries over to its next run. kpt's `Dry-run strategy:` is
        // for one run only.
        handover.hasDryRunSuffix = run.dryRun && bounds.traitsOf(event.producer).endMarker === "none";
        run.stages.destroy ||= event.destroy ?? false;
        break;
      case "validation":
        run.actions.hold(event);
        break;
      case "malformed":
        if (ending.closed) ending.close();
        break;
      case "error":
        ending.onError(event);
        break;
      case "exit":
        ending.onExit(event);
        break;
      default:
        if (!ending.closed || event.type === "totals") run.map(event);
        if (ending.closed && event.type === "totals") ending.close();
    }
  }

  close(time: string | undefined, next?: ApplierEvent): void {
    this.#ending.time = time;
    this.#ending.close(next);
  }

  #beginCommand(command: EventOf<"command">): void {
    const run = this.#run;
    const { verb } = command.command ?? {};
    run.commands.begin(command);
    if (verb && !this.bounds.begun) this.bounds.note({ type: "start", destroy: verb === "destroy" });
    run.stages.destroy ||= verb === "destroy";
    run.nextCommand = undefined;
  }
}
