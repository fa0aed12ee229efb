import { type ApplierEvent, type EventOf, isActionEvent, isUnmarked } from "../event.js";
import type { Run } from "./run.js";

const FAILURE_COUNT = /^(\d{1,9}) resources failed(?! validation)/;
const WAIT_TIMEOUT = /^timeout after \d|^timed out waiting for the condition$/i;
/** kpt exits with this if any wait failed, even one that then recovered. */
const KPT_RESULT_ERROR = 3;

/** How a run ends: its errors, its end marker, and where the next one begins. */
export class Ending {
  closed = false;
  /** Whether something was unreadable or broken off, so that the end marker is not enough. */
  doubtful = false;
  /** The time of the run's latest event, which is when it ended. */
  time: string | undefined;
  /** Whether the latest event was an error that may have been the run's last word. */
  #dying = false;
  #lastError: string | undefined;
  #errored = false;

  constructor(private readonly run: Run) {}

  /** Whether the run's end marker has been seen. kubectl has none, so any operation will do. */
  get marked(): boolean {
    const { producer, stages, tally, resultsGiven } = this.run;
    if (producer === "kubectl") return stages.current !== undefined;
    if (producer === "old-kpt") return tally.complete;
    return producer === "config-sync" ? resultsGiven : this.#pastLastGroup;
  }

  /** Whether silence from now on means that the run is over. Old kpt can wait in silence after its apply totals. */
  get restful(): boolean {
    const { producer, tally, stages } = this.run;
    if (this.closed || producer === "kubectl") return false;
    if (this.#dying && stages.current?.state !== "Open") return true;
    return this.marked && (producer !== "old-kpt" || tally.hasTotals("Wait"));
  }

  get #pastLastGroup(): boolean {
    const { current } = this.run.stages;
    return current?.state === "Finished" && current.closing;
  }

  get #failed(): boolean {
    const { actionFailed, waits, tally } = this.run;
    return this.#errored || actionFailed || waits.some("Failed") || tally.discrepancies().length > 0;
  }

  /** Whether the event is the first of another run. */
  isFollowedBy(event: ApplierEvent): boolean {
    const { run } = this;
    const { type } = event;
    if (type === "error" || type === "exit" || type === "malformed" || type === "status") return false;
    if (!run.begun) return false;
    if (type === "init" || type === "start" || type === "validation") return true;
    if (type === "totals") return false;
    if (type === "results") return this.closed || run.resultsGiven || isUnmarked(run.producer);
    if (this.closed || this.#pastLastGroup) return !(type === "action-group" && event.status === "Finished");
    if (isUnmarked(event.producer) !== isUnmarked(run.producer)) return true;
    if (isActionEvent(event)) return isUnmarked(run.producer) && this.#restarts(event);
    // A failure ends `rollout status`, so what follows is another one.
    if (type === "wait") return event.producer === "kubectl" && !!run.waits.group?.hasFailed;
    if (type !== "action-group" || event.status !== "Started") return false;
    if (event.action === "Delete" && run.stages.current && !run.stages.destroy) return true;
    if (this.#dying && (event.action === "Inventory" || event.action === "Delete")) return true;
    // An inventory group inside an open group is the start of a retry after a kill.
    return event.groupName
      ? run.stages.hasRun(event.groupName)
      : event.action === "Inventory" && run.stages.current?.state === "Open";
  }

  /** Whether the run that this event starts could be a retry. Of kubectl's commands, only the one that failed can be. */
  mayBeRetriedBy({ producer, type }: ApplierEvent): boolean {
    const deleting = this.run.stages.destroy || !!this.#lastError?.includes("error when deleting");
    return producer !== "kubectl" || (type !== "wait" && (type === "delete") === deleting);
  }

  /** Runs with no markers are told apart by what one run could not do. */
  #restarts({ type, identifier, operation, producer }: EventOf<"apply" | "prune" | "delete">): boolean {
    const { stages, roster, tally } = this.run;
    const { current } = stages;
    const namesakes = roster.namesakes(identifier);
    const same = identifier.namespace === undefined ? namesakes.members.at(-1) : namesakes.find(identifier);
    // kubectl prints all its errors last.
    const kubectlError = producer === "kubectl" && operation === "Failed";
    if (this.#dying) return !kubectlError || same?.result === "Failed";
    if (!current) return false;
    if ((type === "delete") !== stages.destroy || tally.hasTotals("Wait")) return true;
    const lastAction = current.action === "Wait" ? stages.previous?.action : current.action;
    if (type === "apply" && lastAction === "Prune") return true;
    if (!same?.result || same.removal !== (type !== "apply")) return false;
    return (same.namespaceKnown && identifier.namespace !== undefined) || same.actedIn !== current || tally.complete;
  }

  /** To be called with each event that the run maps. */
  note(event: ApplierEvent): void {
    if (event.type === "totals" || event.type === "status" || event.type === "results") return;
    const kubectl = event.producer === "kubectl";
    if (kubectl && event.type === "wait") this.#dying ||= event.operation === "Failed";
    else this.#dying = kubectl && isActionEvent(event) && event.operation === "Failed";
  }

  onError({ error, fatal = true, timedOut, producer }: EventOf<"error">): void {
    const { run } = this;
    if (!run.begun) run.producer = producer;
    run.begun = true;
    if (!this.closed) run.open();
    if (!this.#isCarried(error, timedOut)) {
      this.#errored = true;
      run.plan.write({ kind: "error", message: error });
      const release = run.stages.current?.release;
      if (release && !this.closed && /^task failed \(action: "Inventory/.test(error)) {
        run.plan.update(release, { status: "Failed", reason: "Error" });
      }
    }
    this.#lastError = error;
    this.#dying = true;
    if (fatal) this.close();
  }

  /** Whether the report shows the error already. A wait's timeout is put on the operations that timed out. */
  #isCarried(error: string, timedOut: EventOf<"error">["timedOut"]): boolean {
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
    if (counted) return run.tally.shown() >= Math.max(1, Number(counted));
    if (run.resultsGiven) return this.#failed;
    if (!timeout || this.closed) return false;
    if (run.producer === "old-kpt") run.enter("Wait");
    return (run.waits.group?.timeOut(timedOut) ?? 0) > 0;
  }

  onExit({ code, signal }: EventOf<"exit">): void {
    const explained = this.#failed || (code === KPT_RESULT_ERROR && this.run.tally.shown("Wait") > 0);
    this.doubtful ||= signal !== null;
    if (code && !signal && !explained) this.onError({ type: "error", error: `the command exited with code ${code}` });
    this.close();
  }

  /** `next`: the event that starts another run. */
  close(next?: ApplierEvent): void {
    const { run } = this;
    // Killed between two groups, a run takes its retry's opening inventory for its own closing one. Then no totals follow.
    const borrowedMarker =
      next?.type === "action-group" && next.action === "Apply" && !next.groupName && !run.tally.hasTotals();
    if (!this.closed) {
      run.open();
      if (isUnmarked(run.producer) && this.marked && !run.waits.some("Progressing")) run.stages.finish();
      run.stages.abandon();
    }
    for (const message of run.tally.discrepancies()) run.plan.write({ kind: "error", message });
    // An error explains a missing end marker.
    const cutShort = this.doubtful || borrowedMarker || !(this.marked || (this.#dying && this.#failed));
    if (!this.closed || this.doubtful) run.plan.write({ kind: "close", cutShort, time: this.time });
    this.closed = true;
  }
}

function sameWords(a: string, b: string): boolean {
  return a === b || a.replace(/\s+/g, " ") === b.replace(/\s+/g, " ");
}
