import { inPlan, operationId } from "../report/operation.js";
import { CATEGORY_OF, type ObjectRef, type Operation, type OperationType } from "../report/schema.js";
import type { Add } from "./change.js";
import { append, operationAt, planOperations, positionOf, type ReportOptions, rebuild, type State } from "./state.js";

function pending(
  id: string,
  type: OperationType,
  iteration: number,
  object: ObjectRef,
  dependsOn: string[],
): Operation {
  const { Group, Version, Kind, name, namespace } = object;
  const category = CATEGORY_OF[type];
  return { Group, Version, Kind, name, namespace, type, iteration, id, category, status: "Pending", dependsOn };
}

export function addOperation(draft: State, change: Add, options: ReportOptions): void {
  const { key, type, iteration, object } = change;
  const id = inPlan(draft.plan.ordinal, change.id);
  append(draft, key, pending(id, type, iteration, object, edgesOf(draft, change)), options);
  if (type === "StageEnd") draft.sink = id;
}

function edgesOf(draft: State, { type, stage, after }: Add): string[] {
  const start = operationAt(draft, stage)?.id;
  const earlier = operationAt(draft, after)?.id;
  if (!start) return [earlier ?? draft.sink].filter((id) => id !== undefined);
  if (type !== "StageEnd") return earlier ? [start, earlier] : [start];
  const members = draft.operations.toArray(positionOf(draft, stage)).filter(({ dependsOn }) => dependsOn[0] === start);
  return members.length > 0 ? members.map(({ id }) => id) : [start];
}

/** Puts the desired objects that the first plan does not touch before it. The plan must be known in full. */
export function listUntouched(draft: State, { desired }: ReportOptions): void {
  if (!desired || draft.desiredListed) return;
  draft.desiredListed = true;
  const operations = planOperations(draft);
  const keyOf = (object: ObjectRef, namespace = object.namespace) =>
    `${namespace}/${object.Group}/${object.Kind.toLowerCase()}/${object.name}`;
  const seen = new Set(operations.map((operation) => keyOf(operation)));
  const untouched: Operation[] = [];
  for (const { group = "", version = "", kind, name, namespace = "" } of desired) {
    const object = { Group: group, Version: version, Kind: kind, name, namespace };
    if (seen.has(keyOf(object)) || seen.has(keyOf(object, ""))) continue;
    seen.add(keyOf(object));
    untouched.push({ ...pending(operationId("NoOp", 0, object), "NoOp", 0, object, []), status: "Completed" });
  }
  if (untouched.length > 0) rebuild(draft, [...untouched, ...operations]);
}
