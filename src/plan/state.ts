import { DEFAULT_LIMITS, InputError, type Limits } from "../core/limits.js";
import { sameOperation } from "../report/diff.js";
import { countsOf, NO_COUNTS, planOf, recount, withoutPlan } from "../report/operation.js";
import type { Counts, Operation, Outcome } from "../report/schema.js";
import type { Problem } from "../report/standing.js";
import { Vector } from "../report/vector.js";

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
interface Plan {
  readonly ordinal: number;
  readonly open: boolean;
  readonly dryRun: boolean;
  /** The index of its first operation. */
  readonly first: number;
  /** Where each of its ids is. See `append` for why states can share this. */
  readonly positions: Map<string, number>;
}

export interface State {
  operations: Vector<Operation>;
  outcome: Outcome;
  counts: Counts;
  planned: boolean;
  errors: readonly string[];
  plan: Plan;
  /** The latest StageEnd, which the next stage depends on. */
  sink: string | undefined;
  /** The serial stage that is under way: its StageStart's id, and the index of its latest operation to start. */
  serial: { readonly start: string; readonly cursor: number } | undefined;
  /** This plan's superseded operations, newest first. */
  superseded: IdList | undefined;
  /** Failures and interruptions from before this plan that nothing has cleared. */
  problems: readonly Problem[];
  /** Whether a run was cut short with no operation to show for it. */
  cutShort: boolean;
  /** What earlier logs left for good: their errors, and whether one was cut short. */
  inherited: { readonly errors: readonly string[]; readonly cutShort: boolean };
  desiredListed: boolean;
}

export interface IdList {
  readonly id: string;
  readonly size: number;
  readonly rest: IdList | undefined;
}

export function initialState(): State {
  return {
    operations: Vector.from([]),
    outcome: "Running",
    counts: NO_COUNTS,
    planned: false,
    errors: [],
    plan: { ordinal: 1, open: false, dryRun: false, first: 0, positions: new Map() },
    sink: undefined,
    serial: undefined,
    superseded: undefined,
    problems: [],
    cutShort: false,
    inherited: { errors: [], cutShort: false },
    desiredListed: false,
  };
}

// The functions below take a draft: the reducer's private, shallow copy of a state.

/** The index of one of the plan's operations, or -1. */
export function positionOf({ plan, operations }: State, id: string): number {
  const position = plan.positions.get(id) ?? -1;
  return position < operations.size ? position : -1;
}

export function planOperations({ operations, plan }: State): Operation[] {
  return Array.from({ length: operations.size - plan.first }, (_, i) => operations.get(plan.first + i) as Operation);
}

export function append(draft: State, id: string, operation: Operation, options: ReportOptions): void {
  const { size } = draft.operations;
  const limit = options.maxOperations ?? DEFAULT_LIMITS.maxOperations;
  if (size >= limit) throw new InputError(`the report would hold more than ${limit} operations`, "maxOperations");
  // The map only grows, and a state ignores entries past its own end, so older states see no change. Only a state
  // that is reduced a second time needs its own copy.
  if (draft.plan.positions.size !== size - draft.plan.first) reindex(draft);
  if (draft.plan.positions.has(id)) return;
  draft.plan.positions.set(id, size);
  draft.counts = recount(draft.counts, undefined, operation);
  draft.operations = draft.operations.with(size, operation);
}

export function replace(draft: State, position: number, before: Operation, after: Operation): void {
  if (sameOperation(before, after)) return;
  draft.counts = recount(draft.counts, before, after);
  draft.operations = draft.operations.with(position, after);
}

/** Swaps in a list that has lost or gained operations other than at its end. */
export function rebuild(draft: State, operations: readonly Operation[]): void {
  const running = draft.serial && draft.operations.get(draft.serial.cursor);
  const first = operations.findIndex(({ id }) => planOf(id) === draft.plan.ordinal);
  draft.operations = Vector.from(operations);
  draft.counts = countsOf(operations);
  draft.plan = { ...draft.plan, first: first < 0 ? operations.length : first };
  reindex(draft);
  if (draft.serial && running) draft.serial = { ...draft.serial, cursor: positionOf(draft, withoutPlan(running.id)) };
}

function reindex(draft: State): void {
  const positions = new Map(planOperations(draft).map(({ id }, i) => [withoutPlan(id), draft.plan.first + i]));
  draft.plan = { ...draft.plan, positions };
}
