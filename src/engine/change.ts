import type { Reason } from "../report/operation.js";
import type { ObjectRef, Operation, OperationType, Outcome, ProgressReport, Status } from "../report/schema.js";

/** Names an operation within its plan. Keys count up from 1, which makes a lookup an array read. */
export type Key = number;

/**
 * Appends a Pending operation. A StageStart depends on `after`, or else on the last StageEnd. A StageEnd depends on
 * its stage's operations so far. Any other depends on its stage's start and on `after`.
 */
export interface Add {
  kind: "add";
  key: Key;
  /** Without the plan's prefix, which the reducer adds. */
  id: string;
  type: OperationType;
  iteration: number;
  object: ObjectRef;
  /** The key of its stage's StageStart. */
  stage: Key | undefined;
  after: Key | undefined;
}

/** Fields that are left out stay as they are, but a status drops the old reason. An empty message clears it. */
export interface Progress {
  status?: Status;
  type?: OperationType;
  reason?: Reason;
  message?: string;
  /** The operation that blocked this one. The reducer follows the chain to its root. */
  blockedBy?: Key;
  /** What has been learnt of the object since it was planned. */
  object?: ObjectRef;
}

/** Starts a plan. */
export interface Open {
  kind: "open";
  planned: boolean;
  /** Its operations are added as they are met. */
  unannounced?: boolean;
  /** It clears no earlier failure or error. */
  dryRun?: boolean;
  /** It cannot be a retry of the plan before, so that one's errors stand. */
  keepErrors?: boolean;
}

/** A stored report, as its differences from the one before. Positions count from the open plan's start. */
export interface Restore extends Pick<ProgressReport, "outcome" | "planned" | "errors"> {
  kind: "restore";
  /** Drops the open plan's operations first. */
  reset: boolean;
  dryRun: boolean;
  operations: { position: number; operation: Operation }[];
}

/** Ends the plan and gives the verdict. */
export interface Close {
  kind: "close";
  /** The input did not show the whole run. */
  cutShort: boolean;
  /** When it ended, if not at the step's time. */
  time?: string;
  /** The verdict that was stored with it. The one given now is no better. */
  verdict?: Outcome;
}

/** All that a source can say to the reducer. */
export type PlanChange =
  /** What follows is from another log, which cannot clear this one's errors. */
  | { kind: "next-log" }
  | Open
  | { kind: "planned"; planned: boolean }
  | Add
  /** Completes a StageStart. While a serial stage is under way, its first unfinished operation is Progressing. */
  | { kind: "start-stage"; key: Key; serial: boolean }
  /** Completes a StageEnd. */
  | { kind: "finish-stage"; key: Key }
  | { kind: "update"; key: Key; progress: Progress }
  /** Newer work replaces this operation. If it failed, that stands until the newer work succeeds. */
  | { kind: "supersede"; key: Key }
  | { kind: "error"; message: string }
  | Restore
  | Close;

/** The changes that one piece of input caused. A step gives at most one report. */
export interface Step {
  time: string | undefined;
  changes: PlanChange[];
}

export const CUT_SHORT: Step = { time: undefined, changes: [{ kind: "close", cutShort: true }] };
