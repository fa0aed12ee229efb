/** Lists operations, each with the edges to those that it depends on. */
import { ObjectIndex, type ObjectRef, refOf } from "../kube/identity.js";
import { CATEGORY_OF, inPlan, operationId } from "../report/operation.js";
import type { Operation, OperationType } from "../report/schema.js";
import type { Add, PlanFacts } from "./model/change.js";
import { amend, append, operationAt, planEntries, positionOf, rebuild, type State } from "./model/state.js";

/** A Pending operation, with none of the optional fields. */
export function pending(
  id: string,
  type: OperationType,
  iteration: number,
  object: ObjectRef,
  dependsOn: readonly string[],
): { -readonly [Field in keyof Operation]: Operation[Field] } {
  const { Group, Version, Kind, name, namespace } = object;
  const category = CATEGORY_OF[type];
  return { Group, Version, Kind, name, namespace, type, iteration, id, category, status: "Pending", dependsOn };
}

export function addOperation(draft: State, change: Add): void {
  const { key, type, iteration, object } = change;
  const id = inPlan(draft.plan.ordinal, change.id);
  const operation = pending(id, type, iteration, object, edgesOf(draft, change));
  if (change.verb) operation.verb = change.verb;
  if (draft.plan.dryRun || draft.plan.scope) Object.assign(operation, factsFor(operation, draft.plan));
  append(draft, key, operation);
  if (type === "StageEnd") draft.lastStageEnd = id;
}

/** Gives the open plan its facts, which were not known when its operations were listed. */
export function setFacts(draft: State, { dryRun, scope, tool }: PlanFacts): void {
  draft.plan = { ...draft.plan, dryRun, scope, tool };
  if (!dryRun && !scope) return;
  for (const [position, it] of planEntries(draft)) amend(draft, position, factsFor(it, draft.plan));
}

function factsFor({ category }: Operation, { dryRun, scope }: PlanFacts): Pick<Operation, "dryRun" | "scope"> {
  return category === "meta" ? {} : { ...(dryRun && { dryRun }), ...(scope && { scope }) };
}

function edgesOf(draft: State, { type, stage, after }: Add): string[] {
  const start = operationAt(draft, stage)?.id;
  const earlier = operationAt(draft, after)?.id;
  if (!start) return [earlier ?? draft.lastStageEnd].filter((id) => id !== undefined);
  if (type !== "StageEnd") return earlier ? [start, earlier] : [start];
  const members = draft.operations.toArray(positionOf(draft, stage)).filter(({ dependsOn }) => dependsOn[0] === start);
  return members.length > 0 ? members.map(({ id }) => id) : [start];
}

/** Lists the desired objects that the first plan does not touch, at the top. That plan must be known in full. */
export function listUntouched(draft: State): void {
  const { desired } = draft;
  if (!desired) return;
  draft.desired = undefined;
  const operations = draft.operations.toArray();
  const seen = new ObjectIndex<ObjectRef>(operations);
  const untouched: Operation[] = [];
  for (const { group = "", ...rest } of desired) {
    const object = refOf({ group, ...rest });
    if (seen.find(object)) continue;
    seen.add(object);
    untouched.push({ ...pending(operationId("NoOp", 0, object), "NoOp", 0, object, []), status: "Completed" });
  }
  if (untouched.length > 0) rebuild(draft, [...untouched, ...operations]);
}
