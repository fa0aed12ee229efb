import { describeIssue } from "../../core/issue.js";
import { InputError } from "../../core/limits.js";
import { type Transformer, transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type Restore } from "../../engine/model/change.js";
import { PlanWriter } from "../../engine/writer.js";
import type { Entry } from "../../io/log/prefix.js";
import { migrateRecording, type RecordingMigration } from "../../report/legacy.js";
import { FORMAT, type Frame, frameSchema, headerSchema, VERSION } from "../../report/recording.js";
import type { Operation } from "../../report/schema.js";
import type { LogFormat } from "../capture/log-format.js";

export const recordingFormat: LogFormat = {
  name: "recording",
  recognises: ({ json }) => json?.format === FORMAT,
  endsAt: ({ json }) => json?.end === true,
  toSteps: (options) => transform((emit) => readRecording(new PlanWriter(emit), options)),
};

/** Reads one recording, from its header to its end mark. */
function readRecording(plan: PlanWriter, { onWarning }: WarningOptions): Transformer<Entry> {
  const positions = new Map<string, number>();
  let migration: RecordingMigration | undefined;
  let latest: Omit<Restore, "kind" | "reset" | "operations"> = { outcome: "Running", planned: false, errors: [] };
  /** The report being read. One with a verdict is held, in case it is the last. */
  let held: { time: string; restore: Restore; whole: boolean } | undefined;
  let ended = false;

  const place = (operation: Operation): Restore["operations"][number] => {
    const position = positions.get(operation.id) ?? positions.size;
    positions.set(operation.id, position);
    // A damaged line may have held what an edge points to.
    const dependsOn = operation.dependsOn.filter((id) => (positions.get(id) ?? position) < position);
    return { position, operation: { ...operation, dependsOn } };
  };

  const release = (): void => {
    if (held) plan.write(held.restore);
    plan.flush(held?.time);
    held = undefined;
  };

  const add = ({ time, reset = false, more, operations, outcome, planned, errors, warnings, run }: Frame): void => {
    if (held?.whole) release();
    if (reset) positions.clear();
    latest = { outcome, planned, errors, warnings, run: run ?? latest.run };
    const restore: Restore = held?.restore ?? { kind: "restore", reset, operations: [], ...latest };
    for (const it of operations) restore.operations.push(place(it));
    held = { time, restore, whole: !more };
    if (!more && outcome === "Running") release();
  };

  return {
    next({ json, text, line }) {
      if (!migration) {
        migration = readHeader(json);
        plan.write({ kind: "open", planned: false });
      } else if (json?.end === true) {
        ended = true;
      } else if (text !== "") {
        const { data, error } = frameSchema.safeParse(json);
        if (data) return add(migration.frame(data));
        onWarning?.({ line, message: `unreadable line in a recording: ${json ? describeIssue(error) : "not JSON"}` });
        plan.doubt(DOUBTS.unreadable);
      }
    },
    end() {
      if (!migration) return;
      if (held) plan.write(held.restore);
      const operations = migration.amendments().map(place);
      const { outcome: stored, warnings = [] } = latest;
      if (!ended || stored === "Running") plan.doubt(DOUBTS.cut);
      // A recording that ended Incomplete gives the reason in its first warning, which becomes a doubt again.
      const givesReason = stored === "Incomplete" && !plan.isInDoubt;
      if (givesReason) plan.doubt(warnings[0] || DOUBTS.cut);
      const last: Restore = { kind: "restore", reset: false, operations, ...latest };
      if (operations.length > 0 || givesReason) plan.write({ ...last, warnings: warnings.slice(givesReason ? 1 : 0) });
      plan.close({ stored });
      plan.flush(held?.time);
    },
  };
}

/** Gives what brings the frames under this header up to date. */
function readHeader(header: unknown): RecordingMigration {
  const { data, error } = headerSchema.safeParse(header);
  if (error) throw new InputError(`the recording's header is unreadable: ${describeIssue(error)}`);
  if (data.version <= VERSION) return migrateRecording(data);
  throw new InputError(
    `the recording has version ${data.version}, and this kube-progress reads up to ${VERSION}: upgrade it`,
  );
}
