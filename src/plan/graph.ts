import { inPlan, NO_OBJECT, operationId, stageId } from "../report/operation.js";
import { CATEGORY_OF, type ObjectRef, type Operation, type OperationType } from "../report/schema.js";
import type { Add } from "./change.js";
import { append, planOperations, positionOf, type ReportOptions, rebuild, type State } from "./state.js";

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

/** The full id of one of the plan's operations, as the one string that all edges to it share. */
function listed(draft: State, id: string): string | undefined {
  return draft.operations.get(positionOf(draft, id))?.id;
}

export function addOperation(draft: State, change: Add, options: ReportOptions): void {
  const { id, type, iteration, object, stage, after } = change;
  const root = stage === undefined ? draft.sink : listed(draft, stageId(stage, "start"));
  const own = after && listed(draft, after);
  const dependsOn = root && own ? [root, own] : root ? [root] : own ? [own] : [];
  append(draft, id, pending(inPlan(draft.plan.ordinal, id), type, iteration, object, dependsOn), options);
}

export function addStage(draft: State, stage: string, after: string | undefined, options: ReportOptions): void {
  const id = stageId(stage, "start");
  const previous = (after && listed(draft, stageId(after, "end"))) ?? draft.sink;
  const dependsOn = previous ? [previous] : [];
  append(draft, id, pending(inPlan(draft.plan.ordinal, id), "StageStart", 0, NO_OBJECT, dependsOn), options);
}

export function sealStage(draft: State, stage: string, options: ReportOptions): void {
  const position = positionOf(draft, stageId(stage, "start"));
  const start = draft.operations.get(position)?.id;
  if (!start) return;
  const members: string[] = [];
  for (let i = position + 1; i < draft.operations.size; i++) {
    const operation = draft.operations.get(i);
    if (operation?.dependsOn[0] === start) members.push(operation.id);
  }
  const id = stageId(stage, "end");
  draft.sink = inPlan(draft.plan.ordinal, id);
  append(draft, id, pending(draft.sink, "StageEnd", 0, NO_OBJECT, members.length > 0 ? members : [start]), options);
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
