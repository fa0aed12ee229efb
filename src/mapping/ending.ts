import { plural } from "../core/text.js";
import { DOUBTS, type RunError } from "../engine/model/change.js";
import { APPLY_ERROR, DELETE_ERROR, isTransient } from "../kube/errors.js";
import { type Action, type ActionGroup, type ApplierEvent, type EventOf, exitError } from "./event.js";
import type { Forecast } from "./forecast.js";
import { EXCUSED } from "./results.js";
import type { Member } from "./roster.js";
import type { Run } from "./run.js";
import { reportLateNews } from "./waits.js";

const FAILURE_COUNT = /^(\d{1,9}) resources failed(?! validation)/;
const WAIT_TIMEOUT = /^timeout after \d|^timed out waiting for the condition$|^client rate limiter Wait returned/i;
const INVENTORY_ERROR = /^task failed \(action: "Inventory/;
const OTHER_ERROR = /^(?:task failed |context (?:canceled|deadline)|polling for status failed)/;
const UNREAD =
  "none of the command's output is in a format that is read: those of kubectl, oc, Helm, kpt, cli-utils and Config Sync";

/** Tells the engine how a run ended: its errors, and any reason to doubt that all of it was seen. */
export class Ending {
  /** Whether the engine has been told to close the plan. */
  closed = false;
  #lastError: string | undefined;
  #errored = false;
  /** How many failures the applier's totals count. They may be cumulative or for one group, so this is the highest. */
  readonly #counted = new Map<Action, number>();
  /** The run's forecast, the objects that it expects to be applied, and the errors since then that named no object. */
  #expected: { forecast: Forecast; planned: Member[]; errors: EventOf<"error">[] } | undefined;

  constructor(
    private readonly run: Run,
    private readonly checkedLater = false,
  ) {}

  get #failed(): boolean {
    return this.#errored || this.run.actionFailed || this.#hasWait("Failed") || this.#unshownFailures().length > 0;
  }

  #hasWait(status: Member["waitStatus"]): boolean {
    return this.run.waitGroups.some(({ members }) => members.some(({ waitStatus }) => waitStatus === status));
  }

  /** An error for each action whose totals count failures that the log left out. */
  #unshownFailures(): string[] {
    return [...this.#counted].flatMap(([action, counted]) => {
      const shown = this.run.failures[action];
      const failures = plural(counted, `${action.toLowerCase()} failure`);
      return counted > shown ? `the applier's totals count ${failures}, but the log shows ${shown}` : [];
    });
  }

  onTotals({ action, failures }: EventOf<"totals">): void {
    this.#counted.set(action, Math.max(failures, this.#counted.get(action) ?? 0));
  }

  /** To be called once the forecast's groups have been announced. */
  expect(forecast: Forecast, groups: readonly ActionGroup[]): void {
    const objects = groups.flatMap(({ action, identifiers }) => (action === "Apply" ? identifiers : []));
    const planned = [...new Set(objects.map((it) => this.run.roster.namesakes(it)))].flatMap((it) => it.members);
    this.#expected = { forecast, planned, errors: [] };
  }

  onError(event: EventOf<"error">): void {
    this.#expected?.errors.push(event);
    this.#fail(event, !OTHER_ERROR.test(event.error));
  }

  /** `ofGroup`: the error may be that of the group under way. */
  #fail({ error, fatal = true, timedOut, provisional }: EventOf<"error">, ofGroup: boolean): void {
    const { run } = this;
    if (!this.closed) run.open();
    if (!provisional) run.commands.failed = true;
    if (!this.#repeatsReport(error, timedOut)) {
      this.#errored = true;
      const { bounds } = run;
      // kpt prints its totals only if it had no fatal error, so an error after them is from the script's next command.
      const later = bounds.traits.marksGroups && bounds.ended && bounds.hasTotals();
      this.#writeError(error, later, provisional ? "script-goes-on" : isTransient(error) ? "reconnected" : undefined);
      const release = run.stages.current?.release;
      // cli-utils reports a failed inventory update as Finished, and then sends an error. Old versions do not say which
      // group that error is from, so it is put on the one under way.
      const own = INVENTORY_ERROR.test(error) || (fatal && !run.bounds.producer && ofGroup);
      if (release && own && !this.closed) run.plan.update(release, { status: "Failed", reason: "Error" });
    }
    this.#lastError = error;
    if (fatal) this.close();
  }

  #writeError(message: string, ofLaterCommand: boolean, until?: RunError["until"]): void {
    const { plan, commands, bounds } = this.run;
    const work = commands.work(bounds.producer && bounds.traits.tool);
    if (ofLaterCommand) work.objects = [];
    if (work.objects.length === 0)
      work.deleting = /delete|destroy/.test(work.command?.verb ?? "") || DELETE_ERROR.test(message);
    work.applying = APPLY_ERROR.test(message);
    plan.write({ kind: "error", message, work, until: bounds.traits.repeatsItself ? "next-sync" : until });
  }

  /**
   * Whether the error only repeats what the report shows, as `2 resources failed` does. If it is a wait's timeout, this
   * fails the operations that were waiting.
   */
  #repeatsReport(error: string, timedOut: EventOf<"error">["timedOut"]): boolean {
    const { run } = this;
    const timeout = timedOut !== undefined || WAIT_TIMEOUT.test(error);
    // In JSON mode kpt repeats a fatal error on stderr, and rewords a timeout.
    const previous = this.#lastError;
    if (
      previous !== undefined &&
      (sameWords(previous, error) || (timeout && this.closed && WAIT_TIMEOUT.test(previous)))
    )
      return true;
    if (error === run.lastFailure) return true;
    const counted = FAILURE_COUNT.exec(error)?.[1];
    if (counted) return Object.values(run.failures).reduce((sum, count) => sum + count) >= Math.max(1, Number(counted));
    if (run.bounds.resultsGiven) return this.#failed;
    if (!timeout || this.closed) return false;
    if (run.bounds.traits.silentWaits) run.enter("Wait");
    return (run.waitGroup?.timeOut(timedOut) ?? 0) > 0;
  }

  onExit({ code, signal, producer, lastLines }: EventOf<"exit">): void {
    const { run } = this;
    const explained = this.#failed || (code === run.bounds.traits.waitFailureCode && run.failures.Wait > 0);
    if (signal) {
      run.plan.doubt(`the command was ended by ${signal}`);
    } else if (code && !explained) {
      const error: EventOf<"error"> = { type: "error", error: exitError({ code, lastLines }) };
      run.bounds.note(error);
      this.#fail(error, false);
    } else if (!run.bounds.begun) {
      // kubectl prints nothing when there is nothing to do.
      if (producer) run.bounds.note({ type: "totals", producer, action: "Apply", failures: 0 });
      else if (!run.bounds.startSeen) run.plan.doubt(UNREAD);
    }
    this.close();
  }

  /** `next`: the event that starts another run. */
  close(next?: ApplierEvent): void {
    const { run } = this;
    const { bounds, commands } = run;
    if (!this.closed) {
      run.open();
      if (!bounds.traits.marksGroups && bounds.ended && !this.#hasWait("Progressing"))
        run.plan.backdate(run.time, () => run.stages.finish());
      run.stages.abandon();
      this.#settleNoShows();
      if (!this.checkedLater) reportLateNews(run);
    }
    for (const message of this.#unshownFailures()) this.#writeError(message, false);
    if (!this.closed || run.plan.isInDoubt) {
      const succeeded = commands.succeeded(bounds.traits.endMarker !== "none" && this.#failed);
      run.plan.doubt(this.#missingMarker(next));
      const until = bounds.traits.repeatsItself && "next-sync";
      run.plan.close({ command: commands.current, succeeded, time: run.time }, until);
    }
    this.closed = bounds.closed = true;
  }

  /** Accounts for the planned objects that got no line. Those that it leaves alone never ran. */
  #settleNoShows(): void {
    if (!this.#expected) return;
    const { forecast, planned, errors } = this.#expected;
    const { traits, ended, afterError } = this.run.bounds;
    // If a run reached its end, an object that it never named was forecast wrongly. If it stopped early, the object is
    // work left undone.
    const excused = forecast.unasked && ended && !afterError ? planned.filter((it) => !it.result) : [];
    const results =
      traits.commands?.explainNoShows(planned, forecast, errors) ?? new Map(excused.map((it) => [it, EXCUSED]));
    for (const [{ actionKey }, progress] of results) if (actionKey) this.run.plan.update(actionKey, progress);
  }

  #missingMarker(next: ApplierEvent | undefined): string | undefined {
    const { bounds } = this.run;
    // kpt prints `inventory update` at both ends of a run. If a run is killed and retried, the retry's first one looks
    // like the dead run's last. A real end is followed by totals, and this one by an apply.
    const wasRestarted =
      next?.type === "action-group" && next.action === "Apply" && !next.groupName && !bounds.hasTotals();
    // An error explains a missing end marker.
    if (wasRestarted || !(bounds.ended || (bounds.afterError && this.#failed))) return DOUBTS.cut;
    return bounds.traits.marksGroups && !bounds.startSeen ? DOUBTS.headless : undefined;
  }
}

function sameWords(a: string, b: string): boolean {
  return a === b || a.replace(/\s+/g, " ") === b.replace(/\s+/g, " ");
}
