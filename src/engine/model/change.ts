/** The language in which every source tells the reducer what has happened: steps, each a list of changes to a plan. */
import type { ObjectRef, Scope, ScopedRef } from "../../kube/identity.js";
import type { Cause, Operation, Outcome, ProgressReport, Reason, Rollout } from "../../report/schema.js";

/** Names an operation within its plan. Keys count up from 1, which makes a lookup an array read. */
export type Key = number;

/**
 * Appends a Pending operation. A StageStart depends on `after`, or else on the last StageEnd. A StageEnd depends on
 * its stage's operations so far. Any other depends on its stage's start and on `after`.
 */
export interface Add extends Pick<Operation, "type" | "iteration"> {
  kind: "add";
  key: Key;
  /** Without the plan's prefix, which the reducer adds. */
  id: string;
  object: ObjectRef;
  /** The key of its stage's StageStart. */
  stage: Key | undefined;
  after: Key | undefined;
  verb: string | undefined;
}

/** Fields that are left out stay as they are, but a status drops the old reason. An empty message clears it. */
export interface Progress extends Partial<Pick<Operation, "status" | "type" | "verb" | "rollout">> {
  /** Applies only if the operation is Progressing, since the observer may have ended it. */
  ifRunning?: boolean;
  reason?: Reason;
  message?: string;
  scope?: Scope;
  /** The operation that blocked this one. The reducer follows the chain to its root. */
  blockedBy?: Key;
  /** What has been learnt of the object since it was planned. */
  object?: ObjectRef;
  /** `null` clears it, and so does completing. */
  cause?: Cause | null;
  /** Goes into `rollout`, and leaves the rest of that as it is. */
  running?: Rollout["running"];
  gone?: boolean;
}

/** What is true of every operation of a plan. */
export interface PlanFacts {
  dryRun?: boolean;
  scope?: Scope;
  /** The program that is at work, such as `kubectl`. */
  tool?: string;
}

/** Starts a plan. */
export interface Open extends PlanFacts {
  kind: "open";
  planned: boolean;
  /** Its operations are added as they are met. */
  unannounced?: boolean;
}

/** A command of a script, as far as it tells one piece of work from another. */
export interface Command {
  tool: string;
  verb: string;
  /** Its files, or the objects that it names. Absent if the log does not show which. */
  targets?: readonly string[];
  /** Its files, where `targets` are the objects in them. An earlier try that could not read them is known by these. */
  files?: readonly string[];
  scope?: Scope;
}

/** What was being done when a run failed or was cut short, and so what a retry must do. */
export interface Work {
  tool?: string;
  command?: Command;
  /** What it had applied, or deleted, until then. */
  objects: readonly ScopedRef[];
  deleting: boolean;
  /** Whether the error shows that it was an apply, for which a label or a restart cannot make up. */
  applying?: boolean;
}

/** A failure that names no object. */
export interface RunError {
  kind: "error";
  message: string;
  work?: Work;
  /** It is left out if an object of the plan has failed, which only the observer may know. */
  unlessExplained?: boolean;
  /**
   * What clears it besides a retry of its work. `reconnected`: the tool's next run, if this one did nothing.
   * `next-sync`: the tool's next run. `script-goes-on`: any later run.
   */
  until?: "reconnected" | "next-sync" | "script-goes-on";
}

/** A reason to think that the input does not show a whole run. While it stands, the outcome cannot be Succeeded. */
export interface Doubt {
  kind: "doubt";
  message: string;
  /**
   * What settles it. By default nothing does. `script-goes-on`: any later run. `retried`: a later run that redoes this
   * plan's work. `next-sync`: that, or the tool's next run. The last two take effect at the plan's `close`, when its
   * work is known, and only the latest of them counts.
   */
  until?: "script-goes-on" | "retried" | "next-sync";
}

/** The verdict that was given on the spot, by a process that saw more than the input shows. No plan may be open. */
export interface GivenVerdict {
  kind: "verdict";
  outcome: Exclude<Outcome, "Running">;
  message: string;
}

/** A failure, by its operation's id, that turns out not to count. Its plan may have closed. */
export interface Excuse {
  kind: "excuse";
  id: string;
  reason: "Superseded" | "Skipped";
}

/** A stored report, as its differences from the one before. Positions count from the open plan's start. */
export interface Restore extends Pick<ProgressReport, "outcome" | "planned" | "errors" | "warnings" | "run"> {
  kind: "restore";
  /** Drops the open plan's operations first. */
  reset: boolean;
  operations: { position: number; operation: Operation }[];
}

/** Ends the plan and gives the verdict. */
export interface Close {
  kind: "close";
  /** The command that was under way at the end. */
  command?: Command;
  /** The commands that ran in this plan without failing. */
  succeeded?: readonly Command[];
  /** When it ended, if not at the step's time. */
  time?: string;
  /** Ends the plan even if the observer holds it. */
  forced?: boolean;
  /** For a stored plan: the verdict that it had. If that was Failed, so is the one given now. */
  stored?: Outcome;
}

/** What the observer of a cluster can say of the plans that another source writes. */
export type ObserverChange =
  /** Until `release`, a plan stays open past its `close`, unless another opens. */
  | { kind: "hold" }
  | { kind: "release" }
  /** Moves a wait on. If its plan has closed, it takes only a cause and a rollout. */
  | { kind: "explain"; id: string; progress: Progress }
  /** Moves on the open plan's latest wait for an object, which is listed first if there is none. */
  | { kind: "observe"; object: Observed; absence: boolean; progress: Progress; owner?: Observed }
  /**
   * Gives up on the run: fails what is under way, or with `culprits` only their waits, and cancels what they hold up.
   * The outcome is then Failed, with `message` as its error if no operation shows why.
   */
  | { kind: "give-up"; message: string; culprits?: readonly Culprit[] };

/** A wait that was listed by `observe`, by its object. */
type Observed = ScopedRef & { iteration: number };

/** A wait that has failed: one that `observe` listed, or any other by its id. */
type Culprit = string | Observed;

/** All that a source can say to the reducer. */
export type PlanChange =
  /** What follows is from another log, which cannot clear this one's errors. */
  | { kind: "next-log" }
  | Open
  /** Gives its facts to a plan that a forecast opened before its run began. */
  | ({ kind: "facts" } & PlanFacts)
  /** Says whether all of the plan's operations have been listed. */
  | { kind: "planned"; planned: boolean }
  | Add
  /** Completes a StageStart. While a serial stage is under way, its first unfinished operation is Progressing. */
  | { kind: "start-stage"; key: Key; serial: boolean }
  /** Completes a StageEnd. */
  | { kind: "finish-stage"; key: Key }
  | { kind: "update"; key: Key; progress: Progress }
  /** Newer work replaces this operation. If it failed, that stands until the newer work succeeds. */
  | { kind: "supersede"; key: Key }
  | RunError
  | Doubt
  | Excuse
  /** The plans from here on get their verdict from a `verdict`, as in the log of a wrapped deploy. Until then they are in doubt. */
  | { kind: "await-verdict" }
  | GivenVerdict
  | { kind: "warning"; message: string }
  | Restore
  | Close
  | ObserverChange;

/** A change with a `time` happened before the input that revealed it, as a wait begins before its result is printed. */
export type DatedChange = PlanChange & { time?: string };

/** The changes that one piece of input caused. A step gives at most one report. */
export interface Step {
  time: string | undefined;
  changes: DatedChange[];
  /** Names a source that runs beside the main one, such as one call of a script, and has plans of its own. From 1. */
  side?: number;
}

/** The usual reasons for a doubt. */
export const DOUBTS = {
  cut: "the input ends before the run does",
  headless: "the input does not show the start of the run",
  unreadable: "a part of the input could not be read",
  stopped: "reading was stopped before the run had a verdict",
} as const;

/** Ends the plan at once, in doubt. */
export function cutShort(message: string): Step {
  const doubt: Doubt = { kind: "doubt", message, until: "retried" };
  return { time: undefined, changes: [doubt, { kind: "close", forced: true }] };
}
