/**
 * The reducer's state, and the few ways in which its list of operations is changed. A step works on a `draft`, which is
 * a shallow copy: the draft's fields are assigned to, while what they hold is replaced and never changed.
 */
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { cleanMessage } from "../../kube/redact/index.js";
import { sameOperation } from "../../report/diff.js";
import { countsOf, NO_COUNTS, planOf, recount, withFields } from "../../report/operation.js";
import type { Counts, Operation, Outcome, Run } from "../../report/schema.js";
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

/** The plan that is under way, or that ended last. */
interface PlanState extends Readonly<PlanFacts> {
  /** Its number among the report's plans, which its operations' ids carry. */
  readonly ordinal: number;
  readonly open: boolean;
  /** Counts every run, also one that failed before it had an operation and so took no ordinal. */
  readonly runNumber: number;
  /** Set on the plan of a call that was interrupted because its wait was hopeless. */
  readonly gaveUp?: true;
  /** The doubt that takes effect when it closes. */
  readonly doubt?: Doubt;
  /** The ids of its superseded operations, oldest first. The ledger has taken in the first `entered` of them. */
  readonly superseded?: { readonly ids: Vector<string>; readonly entered: number };
  /** The position of its first operation in the report. */
  readonly first: number;
  /** The position of each key's operation, and the report's size when that was last true. See `append`. */
  readonly index: { readonly positions: number[]; size: number };
}

/** What each source of plans has to itself. There are several when a script's calls overlap: see `sides.ts`. */
interface SourceState {
  plan: PlanState;
  /** The id of the StageEnd that the next stage depends on. */
  lastStageEnd: string | undefined;
  /** The serial stage that is under way: its StageStart's id, and the position of its latest operation to start. */
  serial: { readonly start: string; readonly cursor: number } | undefined;
}

/** The sources beside the main one. The operations of all sources lie in the report in the order of their listing. */
interface Sides {
  /** By `side`, those that have a plan open. While one of them takes a step, the main source is here too, under 0. */
  readonly parked: ReadonlyMap<number, SourceState>;
  /** The highest that any source has been given. */
  readonly ordinal: number;
  readonly runNumber: number;
}

export interface State extends SourceState {
  readonly settings: Omit<ReportOptions, "desired"> & { maxOperations: number };
  /** Undefined until a step has named a `side`. */
  sides: Sides | undefined;
  operations: Vector<Operation>;
  /** The operations that the step began with. Any other vector is the draft's own, and may be changed in place. */
  base: Vector<Operation> | undefined;
  outcome: Outcome;
  counts: Counts;
  planned: boolean;
  errors: readonly string[];
  warnings: readonly string[];
  /** The run that a recording names, for as long as that recording is the only input. */
  run: Run | undefined;
  /** The operations that failed or were interrupted, and that nothing has cleared. Brought up to date as a plan ends. */
  ledger: Ledger;
  /** The same for whole runs. `errors` and the first `warnings` are drawn from these. */
  runProblems: readonly RunProblem[];
  /** The other warnings, each with the ordinal of its plan and the number of its run. */
  notes: readonly { readonly message: string; readonly plan: number; readonly runNumber: number }[];
  /** The number of operations that `keepPlans` last left. */
  kept: number;
  /** Set while the observer holds plans open, to add its waits to them. */
  hold: Hold | undefined;
  /** The desired objects, until those that the first plan leaves untouched have been listed. */
  desired: ReportOptions["desired"];
}

interface Hold {
  /** The open plan's `close`, once its own source has given it. */
  readonly close?: Close;
  /** The stage that the observer's waits are listed in. */
  readonly stage?: Key;
  /** Why the run was given up on. */
  readonly gaveUp?: string;
}

export function initialState(options: ReportOptions = {}): State {
  const { maxOperations = DEFAULT_LIMITS.maxOperations, maxMessageBytes, strict, keepPlans, desired } = options;
  return {
    settings: { maxOperations, maxMessageBytes, strict, keepPlans },
    operations: Vector.from([]),
    base: undefined,
    outcome: "Running",
    counts: NO_COUNTS,
    planned: false,
    errors: [],
    warnings: [],
    run: undefined,
    plan: { ordinal: 1, open: false, runNumber: 0, first: 0, index: { positions: [], size: 0 } },
    lastStageEnd: undefined,
    serial: undefined,
    ledger: Ledger.empty(),
    runProblems: [],
    notes: [],
    kept: 0,
    hold: undefined,
    desired,
    sides: undefined,
  };
}

/** The reducer's private copy of a state, which the functions below change. Several times faster than a spread. */
export function draftOf(state: State): State {
  return {
    settings: state.settings,
    operations: state.operations,
    base: state.operations,
    outcome: state.outcome,
    counts: state.counts,
    planned: state.planned,
    errors: state.errors,
    warnings: state.warnings,
    run: state.run,
    plan: state.plan,
    lastStageEnd: state.lastStageEnd,
    serial: state.serial,
    ledger: state.ledger,
    runProblems: state.runProblems,
    notes: state.notes,
    kept: state.kept,
    hold: state.hold,
    desired: state.desired,
    sides: state.sides,
  };
}

/** A message as a report may hold it: masked, and within the limit. */
export function cleaned({ settings }: State, message: string): string {
  return cleanMessage(message, settings.maxMessageBytes);
}

/** Where one of the plan's operations is in the report, or -1 if the plan has no such key. */
export function positionOf({ plan }: State, key: Key | undefined): number {
  return plan.index.positions[key ?? 0] ?? -1;
}

export function operationAt(state: State, key: Key | undefined): Operation | undefined {
  return state.operations.get(positionOf(state, key));
}

/** The plan's operations, each with its position in the report. */
export function planEntries({ operations, plan, sides }: State): [position: number, operation: Operation][] {
  const entries = operations.toArray(plan.first).map((it, i): [number, Operation] => [plan.first + i, it]);
  return sides ? entries.filter(([, { id }]) => planOf(id) === plan.ordinal) : entries;
}

/** Adds an operation of the open plan at the end of the report. */
export function append(draft: State, key: Key, operation: Operation): void {
  const { size } = draft.operations;
  const limit = draft.settings.maxOperations;
  if (size >= limit) throw new InputError(`the report would hold more than ${limit} operations`, "maxOperations");
  // States share one index. It only grows, and its new entries point past an older state's end, so that state sees no
  // change. Only a state that is reduced a second time, or that another source has added to, needs a copy.
  if (draft.plan.index.size !== size)
    draft.plan = reindexed(draft.plan, size, (position) => (position < size ? position : undefined));
  const { index } = draft.plan;
  index.positions[key] = size;
  index.size++;
  draft.counts = recount(draft.counts, undefined, operation);
  draft.operations = draft.operations.with(size, operation, draft.operations !== draft.base);
}

export function replace(draft: State, position: number, before: Operation, after: Operation): void {
  if (sameOperation(before, after)) return;
  draft.counts = recount(draft.counts, before, after);
  draft.operations = draft.operations.with(position, after, draft.operations !== draft.base);
}

/** Adds fields to the operation at a position. */
export function amend(draft: State, position: number, fields: Partial<Operation>): void {
  const before = draft.operations.get(position);
  if (before) replace(draft, position, before, withFields(before, fields));
}

/** Swaps in a list that has lost or gained operations other than at its end. */
export function rebuild(draft: State, operations: readonly Operation[]): void {
  const old = draft.operations;
  const positions = new Map(operations.map(({ id }, position) => [id, position]));
  const moved = (position: number): number | undefined => positions.get(old.get(position)?.id ?? "");
  draft.operations = Vector.from(operations);
  draft.counts = countsOf(operations);
  draft.ledger = draft.ledger.moved(moved);
  const follow = ({ plan, serial }: SourceState): Pick<SourceState, "plan" | "serial"> => {
    const first = operations.findIndex(({ id }) => planOf(id) >= plan.ordinal);
    return {
      plan: reindexed({ ...plan, first: first < 0 ? operations.length : first }, operations.length, moved),
      serial: serial && { ...serial, cursor: moved(serial.cursor) ?? -1 },
    };
  };
  Object.assign(draft, follow(draft));
  draft.sides &&= {
    ...draft.sides,
    parked: new Map([...draft.sides.parked].map(([side, source]) => [side, { ...source, ...follow(source) }])),
  };
}

function reindexed(plan: PlanState, size: number, moved: (position: number) => number | undefined): PlanState {
  const positions: number[] = [];
  // In an endless plan most keys have been dropped. Unlike a loop, this costs nothing for the holes that they left.
  for (const [key, old] of Object.entries(plan.index.positions)) {
    const position = moved(old);
    if (position !== undefined) positions[Number(key)] = position;
  }
  return { ...plan, index: { positions, size } };
}
