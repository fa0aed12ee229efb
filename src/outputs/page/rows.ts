import { planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { isJudged } from "../../report/standing.js";

/** One object's part in a plan: its apply or delete, and its wait. A Helm release has a row in each plan too. */
export interface ObjectRow {
  operations: Operation[];
  /** The one that says most about the object now. */
  current: Operation;
}

/** Pairs each wait with its object's own operation, in the plan's order. */
export function objectRows(operations: readonly Operation[]): ObjectRow[] {
  const rows: ObjectRow[] = [];
  const byObject = new Map<string, ObjectRow>();
  for (const operation of operations) {
    if (!isJudged(operation)) continue;
    const { id, iteration, namespace, Group, Kind, name } = operation;
    const key = `${planOf(id)}/${iteration}/${namespace}/${Group}/${Kind}/${name}`;
    const row = operation.category === "track" ? byObject.get(key) : undefined;
    if (row) {
      row.operations.push(operation);
      const waitMatters = operation.status !== "Pending" && operation.reason !== "Skipped";
      if (row.current.status === "Completed" && waitMatters) row.current = operation;
    } else {
      const added = { operations: [operation], current: operation };
      rows.push(added);
      byObject.set(key, added);
    }
  }
  return rows;
}
