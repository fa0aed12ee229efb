/** The reducer's state, and the few ways in which its list of operations is changed. */
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { cleanMessage } from "../../kube/redact/index.js";
import { sameOperation } from "../../report/diff.js";
import { countsOf, NO_COUNTS, planOf, recount, withFields } from "../../report/operation.js";
import type { Operation, Outcome, Run } from "../../report/schema.js";
import { Vector } from "../../report/vector.js";
import type { Close, Doubt, Key, PlanFacts } from "./change.js";
import { Ledger, type RunProblem } from "./ledger.js";

/** An object that the rollout should leave in place. */
export interface DesiredObject {
  group?: string;
  version?: string;
  kind: string;
  name: string;
  namespace?: string;
}

/** Options of every function that makes reports. */
export interface ReportOptions extends Pick<Limits, "maxOperations" | "maxMessageBytes"> {
  /** Fail when the applier refused to act on an object, which it otherwise only warns of. */
  strict?: boolean;
  /** Keep only this many plans, and any failure that still stands. Bounds an endless stream. Default: all. */
  keepPlans?: number;
  /** The complete desired state. Objects that the first plan leaves untouched are listed first, as NoOp. */
  desired?: readonly DesiredObject[];
}

/** A source's plan that is under way, or that ended last. There are several sources when a script's calls overlap. */
export class Plan {
  /** Its number among the report's plans, which its operations' ids carry. */
  ordinal = 1;
  open = false;
  facts: PlanFacts = {};
  /** Set on the plan of a call that was interrupted because its wait was hopeless. */
  gaveUp = false;
  /** The doubt that takes effect when it closes. */
  doubt: Doubt | undefined;
  /** The ids of its superseded operations, oldest first. The ledger has taken in the first `entered` of them. */
  superseded = { ids: [] as string[], entered: 0 };
  /** The position in the report of its first operation, and that of each key's. */
  first = 0;
  positions: number[] = [];
  /** The serial stage that is under way: its StageStart's id, and the position of its latest operation to start. */
  serial: { readonly start: string; cursor: number } | undefined;

  constructor(
    /** Counts every run, also one that failed before it had an operation and so took no ordinal. */
    public runNumber = 0,
    /** The id of the StageEnd that the next stage depends on. */
    public lastStageEnd?: string,
  ) {}
}

/** All that the steps so far have led to. A step changes it in place, but only replaces what a report may share. */
export class State {
  /** The plan of the source whose step this is. */
  plan = new Plan();
  /** The main source's plan, under 0, and the open ones of the others by their `side`: see `sides.ts`. */
  readonly plans = new Map([[0, this.plan]]);
  /** Whether a step has named a `side`. The operations of all sources lie in the order of their listing. */
  hasSides = false;
  /** The highest that any plan has been given. */
  readonly highest = { ordinal: 0, runNumber: 0 };
  operations = Vector.from<Operation>([]);
  /** The operations that the step began with. No report has any other vector, so it may be changed in place. */
  base = this.operations;
  outcome: Outcome = "Running";
  counts = NO_COUNTS;
  planned = false;
  errors: readonly string[] = [];
  warnings: readonly string[] = [];
  /** The run that a recording names, for as long as that recording is the only input. */
  run: Run | undefined;
  /** The operations that failed or were interrupted, and that nothing has cleared. Brought up to date as a plan ends. */
  ledger = new Ledger();
  /** The same for whole runs. `errors` and the first `warnings` are drawn from these. */
  runProblems: readonly RunProblem[] = [];
  /** The other warnings, each with the ordinal of its plan and the number of its run. */
  notes: readonly { readonly message: string; readonly plan: number; readonly runNumber: number }[] = [];
  /** The number of operations that `keepPlans` last left. */
  kept = 0;
  /** Set while the observer holds plans open, to add its waits to them. */
  hold: Hold | undefined;
  /** The desired objects, until those that the first plan leaves untouched have been listed. */
  desired: ReportOptions["desired"];
  readonly settings: Omit<ReportOptions, "desired"> & { maxOperations: number };

  constructor(options: ReportOptions) {
    const { maxOperations = DEFAULT_LIMITS.maxOperations, maxMessageBytes, strict, keepPlans, desired } = options;
    this.settings = { maxOperations, maxMessageBytes, strict, keepPlans };
    this.desired = desired;
  }
}

interface Hold {
  /** The open plan's `close`, once its own source has given it. */
  close?: Close;
  /** The stage that the observer's waits are listed in. */
  stage?: Key;
  /** Why the run was given up on. */
  gaveUp?: string;
}

/** A message as a report may hold it: masked, and within the limit. */
export function cleaned({ settings }: State, message: string): string {
  return cleanMessage(message, settings.maxMessageBytes);
}

/** Where one of the plan's operations is in the report, or -1 if the plan has no such key. */
export function positionOf({ plan }: State, key: Key | undefined): number {
  return plan.positions[key ?? 0] ?? -1;
}

export function operationAt(state: State, key: Key | undefined): Operation | undefined {
  return state.operations.get(positionOf(state, key));
}

/** The plan's operations, each with its position in the report. */
export function planEntries({ operations, plan, hasSides }: State): [position: number, operation: Operation][] {
  const entries = operations.toArray(plan.first).map((it, i): [number, Operation] => [plan.first + i, it]);
  return hasSides ? entries.filter(([, { id }]) => planOf(id) === plan.ordinal) : entries;
}

export function checkSize({ settings: { maxOperations: limit } }: State, size: number): void {
  if (size > limit) throw new InputError(`the report would hold more than ${limit} operations`, "maxOperations");
}

/** Adds an operation of the open plan at the end of the report. */
export function append(state: State, key: Key, operation: Operation): void {
  const { size } = state.operations;
  checkSize(state, size + 1);
  state.plan.positions[key] = size;
  state.counts = recount(state.counts, undefined, operation);
  state.operations = state.operations.with(size, operation, state.operations !== state.base);
}

export function replace(state: State, position: number, before: Operation, after: Operation): void {
  if (sameOperation(before, after)) return;
  state.counts = recount(state.counts, before, after);
  state.operations = state.operations.with(position, after, state.operations !== state.base);
}

/** Adds fields to the operation at a position. */
export function amend(state: State, position: number, fields: Partial<Operation>): void {
  const before = state.operations.get(position);
  if (before) replace(state, position, before, withFields(before, fields));
}

/** Swaps in a list that has lost or gained operations other than at its end. */
export function rebuild(state: State, operations: readonly Operation[]): void {
  const old = state.operations;
  const positions = new Map(operations.map(({ id }, position) => [id, position]));
  const moved = (position: number): number | undefined => positions.get(old.get(position)?.id ?? "");
  state.operations = Vector.from(operations);
  state.counts = countsOf(operations);
  state.ledger = state.ledger.moved(moved);
  for (const plan of state.plans.values()) {
    const first = operations.findIndex(({ id }) => planOf(id) >= plan.ordinal);
    plan.first = first < 0 ? operations.length : first;
    if (plan.serial) plan.serial.cursor = moved(plan.serial.cursor) ?? -1;
    // In an endless plan most keys have been dropped. Unlike a loop, this costs nothing for the holes that they left.
    const keys = Object.entries(plan.positions);
    plan.positions = [];
    for (const [key, before] of keys) {
      const position = moved(before);
      if (position !== undefined) plan.positions[Number(key)] = position;
    }
  }
}
