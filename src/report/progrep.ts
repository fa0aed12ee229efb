import { isOnObject, plannedTypeOf, planOf, progrepPartOf } from "./operation.js";
import type { Operation, ProgrepReport, ProgressReport, StageObject, StageOperation, StageReports } from "./schema.js";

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
  const plans = new Map<number, StageOperation[]>();
  for (const operation of report.operations) {
    const plan = plans.get(planOf(operation.id)) ?? [];
    plans.set(planOf(operation.id), plan);
    if (!isOnObject(operation)) continue;
    const awaited = operation.dependsOn.flatMap((id) => incomplete.get(id) ?? []).map(objectOf);
    plan.push({ ...objectOf(operation), ...progressOf(operation), WaitingFor: awaited.length > 0 ? awaited : null });
    if (operation.status !== "Completed") incomplete.set(operation.id, operation);
  }
  return { StageReports: [...plans.values()].map((Operations) => ({ Operations })) };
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
