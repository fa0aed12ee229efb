/** Lists operations, each with the edges to those that it depends on. */
import { ObjectIndex, type ObjectRef, refOf } from "../kube/identity.js";
import { CATEGORY_OF, inPlan, operationId } from "../report/operation.js";
import type { Operation, OperationType } from "../report/schema.js";
import type { Add, PlanFacts } from "./model/change.js";
import { amend, append, operationAt, planEntries, positionOf, rebuild, type State } from "./model/state.js";

/** An operation that no report holds yet. */
export type Draft = { -readonly [Field in keyof Operation]: Operation[Field] };

/** A Pending operation, with none of the optional fields. */
function pending(id: string, type: OperationType, iteration: number, object: ObjectRef, dependsOn: string[]): Draft {
  const category = CATEGORY_OF[type];
  const { Group, Version, Kind, name, namespace } = object;
  return { Group, Version, Kind, name, namespace, type, iteration, id, category, status: "Pending", dependsOn };
}

export function addOperation(state: State, change: Add): void {
  const { key, type, iteration, object } = change;
  const { ordinal, facts } = state.plan;
  const id = inPlan(ordinal, change.id);
  const operation = pending(id, type, iteration, object, edgesOf(state, change));
  if (change.verb) operation.verb = change.verb;
  if (facts.dryRun || facts.scope) Object.assign(operation, factsFor(operation, facts));
  append(state, key, operation);
  if (type === "StageEnd") state.plan.lastStageEnd = id;
}

/** Gives the open plan its facts, which were not known when its operations were listed. */
export function setFacts(state: State, facts: PlanFacts): void {
  state.plan.facts = facts;
  if (!facts.dryRun && !facts.scope) return;
  for (const [position, it] of planEntries(state)) amend(state, position, factsFor(it, facts));
}

function factsFor({ category }: Operation, { dryRun, scope }: PlanFacts): Pick<Operation, "dryRun" | "scope"> {
  return category === "meta" ? {} : { ...(dryRun && { dryRun }), ...(scope && { scope }) };
}

function edgesOf(state: State, { type, stage, after }: Add): string[] {
  const start = operationAt(state, stage)?.id;
  const earlier = operationAt(state, after)?.id;
  if (!start) return [earlier ?? state.plan.lastStageEnd].filter((id) => id !== undefined);
  if (type !== "StageEnd") return earlier ? [start, earlier] : [start];
  const members = state.operations.toArray(positionOf(state, stage)).filter(({ dependsOn }) => dependsOn[0] === start);
  return members.length > 0 ? members.map(({ id }) => id) : [start];
}

/** Lists the desired objects that the first plan does not touch, at the top. That plan must be known in full. */
export function listUntouched(state: State): void {
  const { desired } = state;
  if (!desired) return;
  state.desired = undefined;
  const operations = state.operations.toArray();
  const seen = new ObjectIndex<ObjectRef>(operations);
  const untouched: Operation[] = [];
  for (const { group = "", ...rest } of desired) {
    const object = refOf({ group, ...rest });
    if (seen.find(object)) continue;
    seen.add(object);
    untouched.push({ ...pending(operationId("NoOp", 0, object), "NoOp", 0, object, []), status: "Completed" });
  }
  if (untouched.length > 0) rebuild(state, [...untouched, ...operations]);
}
