import { groupBy } from "../core/groups.js";
import { isOnObject, plannedTypeOf, planOf, progrepPartOf } from "./operation.js";
import type { Operation, ProgrepReport, ProgressReport, StageObject, StageOperation, StageReports } from "./schema.js";

/** The forms in which a report can be given out. */
export const SCHEMAS = { full: (report: ProgressReport) => report, progrep: toProgrep, stages: toStageReports };
export type SchemaName = keyof typeof SCHEMAS;

/** The report with exactly the keys of nelm's progrep v1.31. */
export function toProgrep(report: ProgressReport): ProgrepReport {
  return { operations: report.operations.map(progrepPartOf) };
}

/**
 * The report as progrep v1.22: one stage report for each plan, with resource and track operations only. That version
 * has no Canceled and no NoOp, so work that was not done reads Pending, and an unchanged object a Completed Apply.
 */
export function toStageReports(report: ProgressReport): StageReports {
  const incomplete = new Map<string, Operation>();
  const stageOperationOf = (operation: Operation): StageOperation => {
    const awaited = operation.dependsOn.flatMap((id) => incomplete.get(id) ?? []).map(objectOf);
    if (operation.status !== "Completed") incomplete.set(operation.id, operation);
    return { ...objectOf(operation), ...progressOf(operation), WaitingFor: awaited.length > 0 ? awaited : null };
  };
  const plans = [...groupBy(report.operations, ({ id }) => [planOf(id)]).values()];
  return { StageReports: plans.map((plan) => ({ Operations: plan.filter(isOnObject).map(stageOperationOf) })) };
}

function objectOf({ Group, Version, Kind, name, namespace }: Operation): StageObject {
  return { Group, Version, Kind, Name: name, Namespace: namespace };
}

function progressOf(operation: Operation): Pick<StageOperation, "Type" | "Status"> {
  const { type, status, reason } = operation;
  if (type !== "NoOp")
    return { Type: type as StageOperation["Type"], Status: status === "Canceled" ? "Pending" : status };
  if (reason !== "Skipped" && reason !== "Refused") return { Type: "Apply", Status: "Completed" };
  return { Type: plannedTypeOf(operation) === "Delete" ? "Delete" : "Apply", Status: "Pending" };
}
