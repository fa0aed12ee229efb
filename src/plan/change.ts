import { NO_OBJECT, operationId, type Reason } from "../report/operation.js";
import type { ObjectRef, OperationType, Status } from "../report/schema.js";

/** Appends a Pending operation. Ids in changes have no plan prefix: the reducer adds it. */
export interface Add {
  kind: "add";
  id: string;
  type: OperationType;
  iteration: number;
  object: ObjectRef;
  /** The stage whose start it depends on. */
  stage: string | undefined;
  /** One more operation that it depends on. */
  after: string | undefined;
}

/** Fields that are left out stay as they are, but a new status drops the old reason. An empty message clears it. */
export interface Progress {
  status?: Status;
  type?: OperationType;
  reason?: Reason;
  message?: string;
  /** The operation that blocked this one. The reducer follows the chain to its root. */
  blockedBy?: string;
  /** What has been learnt of the object since it was planned. */
  object?: ObjectRef;
  /** When it happened, if not at the step's time. */
  time?: string;
}

/** All that a source can say to the reducer. */
export type PlanChange =
  /** What follows is from another log, which cannot clear this one's errors. */
  | { kind: "next-log" }
  /** Starts a plan. `unannounced`: its operations are added as they are met. A dry run's successes clear nothing. */
  | { kind: "open"; planned: boolean; unannounced?: boolean; dryRun?: boolean }
  | { kind: "planned"; planned: boolean }
  /** Appends a StageStart that depends on the last StageEnd, or on that of the stage `after`. */
  | { kind: "add-stage"; stage: string; after?: string }
  | Add
  /** Appends a StageEnd that depends on the stage's operations so far. */
  | { kind: "seal-stage"; stage: string }
  /** While a serial stage is under way, its first unfinished operation is Progressing. */
  | { kind: "start-stage"; stage: string; serial: boolean }
  | { kind: "finish-stage"; stage: string }
  | { kind: "update"; id: string; progress: Progress }
  /** Newer work replaces this operation. If it failed, that stands until the newer work succeeds. */
  | { kind: "supersede"; id: string }
  | { kind: "error"; message: string }
  /** Ends the plan and gives the verdict. `cutShort`: its input did not show the whole run. `time`: if not the step's. */
  | { kind: "close"; cutShort: boolean; time?: string };

/** The changes that one piece of input caused. A step gives at most one report. */
export interface Step {
  time: string | undefined;
  changes: PlanChange[];
}

/** Plans an operation on an object or, for a release, under a name. */
export function add(
  type: OperationType,
  subject: ObjectRef | string,
  { iteration = 0, stage, after }: { iteration?: number; stage?: string; after?: string } = {},
): Add {
  const object = typeof subject === "string" ? NO_OBJECT : subject;
  return { kind: "add", id: operationId(type, iteration, subject), type, iteration, object, stage, after };
}

export function update(id: string, progress: Progress): PlanChange {
  return { kind: "update", id, progress };
}
