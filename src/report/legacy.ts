/**
 * The one migration of what earlier releases wrote. Recordings and broker messages pass through it as they are read,
 * and all other code sees only today's form. What lacks `marksCleared` has no `clearedBy` or `dryRun` on its operations.
 */
import { ObjectIndex } from "../kube/identity.js";
import { isOnObject, planOf } from "./operation.js";
import type { Frame } from "./recording.js";
import type { Operation, ProgressReport } from "./schema.js";
import { flawOf, isAchieved } from "./standing.js";

interface Marked {
  marksCleared?: boolean | undefined;
}

export interface RecordingMigration {
  frame(frame: Frame): Frame;
  /** The operations to replace when the recording ends, since only then is it known what was cleared. */
  amendments(): Operation[];
}

export function migrateRecording({ marksCleared }: Marked): RecordingMigration {
  if (marksCleared) return { frame: (frame) => frame, amendments: () => [] };
  const latest = new Map<string, Operation>();
  return {
    frame(frame) {
      // The mark of a dry run is on the whole frame, which may also end the plan before the dry run.
      const rehearsed = frame.dryRun ? planOf(frame.operations.at(-1)?.id ?? "") : undefined;
      const operations = frame.operations.map(
        (it): Operation => (planOf(it.id) === rehearsed && it.category !== "meta" ? { ...it, dryRun: true } : it),
      );
      if (frame.reset) latest.clear();
      for (const it of operations) latest.set(it.id, it);
      return { ...frame, operations };
    },
    amendments: () => deriveClearedBy([...latest.values()]).filter((it) => it !== latest.get(it.id)),
  };
}

export function migrateEnvelope<Envelope extends Marked & { report: ProgressReport }>(envelope: Envelope): Envelope {
  const { marksCleared, report } = envelope;
  if (marksCleared) return envelope;
  return { ...envelope, report: { ...report, operations: deriveClearedBy(report.operations) } };
}

/** A message with no user properties lasted a week, and belongs to the attempt whose report has none either. */
export function migrateProperties(properties: object): { startedAt: string; expirySeconds: string } {
  return { startedAt: "", expirySeconds: "604800", ...properties };
}

/** The topics under `TOPIC/ID` that are still read but no longer written: one heartbeat and will for all attempts. */
export const FORMER_TOPICS = ["publisher"];

/**
 * Adds `clearedBy` to operations that were written before it existed, by the rule that gave their verdict: a later
 * success of the same category on the same object cleared a failure.
 */
function deriveClearedBy(operations: readonly Operation[]): readonly Operation[] {
  if (!operations.some((it) => flawOf(it))) return operations;
  const successes = new ObjectIndex<Operation>();
  const used = new Set<string>();
  const derive = (operation: Operation): Operation => {
    if (!isOnObject(operation) || operation.name === "") return operation;
    if (isAchieved(operation) && !operation.dryRun) successes.add(operation);
    if (!flawOf(operation) || operation.clearedBy) return operation;
    // A text log has no versions or namespaces, so within one plan the same name twice is two objects, and no retry.
    const twins = operation.Version ? undefined : planOf(operation.id);
    const success = successes.find(
      operation,
      ({ category, id }) => category === operation.category && planOf(id) !== twins && !used.has(`${twins} ${id}`),
    );
    if (success && twins) used.add(`${twins} ${success.id}`);
    return success ? { ...operation, clearedBy: success.id } : operation;
  };
  return operations.toReversed().map(derive).reverse();
}
