import type * as z from "zod";
import { describeIssue } from "../../core/issue.js";
import { InputError } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { DOUBTS, type Restore } from "../../engine/model/change.js";
import { PlanWriter } from "../../engine/writer.js";
import { migrateRecording, type RecordingMigration } from "../../report/legacy.js";
import { endSchema, FORMAT, type Frame, frameSchema, headerSchema, VERSION } from "../../report/recording.js";
import type { Operation } from "../../report/schema.js";
import type { LogFormat } from "../capture/log-format.js";

/** A recording, or several one after another. */
export const recordingFormat: LogFormat = {
  name: "recording",
  recognises: ({ json }) => json?.format === FORMAT,
  endsAt: ({ json }) => json?.end === true,
  toSteps: ({ onWarning }) =>
    transform((emit) => {
      const plan = new PlanWriter(emit);
      let recording: Recording | undefined;
      return {
        next({ json, text, line }) {
          if (json?.format === FORMAT) {
            const migration = migrateRecording(readHeader(json));
            recording?.close(false);
            recording = new Recording(plan, migration);
          } else if (json && "end" in json && endSchema.safeParse(json).success) {
            recording?.close(true);
            recording = undefined;
          } else if (recording && text !== "") {
            const { data, error } = frameSchema.safeParse(json);
            if (data) return recording.add(data);
            onWarning?.({
              line,
              message: `unreadable line in a recording: ${json ? describeIssue(error) : "not JSON"}`,
            });
            plan.doubt(DOUBTS.unreadable);
          }
        },
        end: () => recording?.close(false),
      };
    }),
};

function readHeader(header: unknown): z.infer<typeof headerSchema> {
  const { data, error } = headerSchema.safeParse(header);
  if (error) throw new InputError(`the recording's header is unreadable: ${describeIssue(error)}`);
  if (data.version > VERSION) {
    throw new InputError(
      `the recording has version ${data.version}, and this kube-progress reads up to ${VERSION}: upgrade it`,
    );
  }
  return data;
}

class Recording {
  #positions = new Map<string, number>();
  /** The report being read. One with a verdict is held, in case it is the last. */
  #held: { time: string; restore: Restore; whole: boolean } | undefined;
  #header: Omit<Restore, "kind" | "reset" | "operations"> = { outcome: "Running", planned: false, errors: [] };

  constructor(
    private readonly plan: PlanWriter,
    private readonly migration: RecordingMigration,
  ) {
    plan.write({ kind: "next-log" });
    plan.write({ kind: "open", planned: false });
  }

  add(frame: Frame): void {
    const {
      time,
      reset = false,
      more,
      operations,
      outcome,
      planned,
      errors,
      warnings,
      run,
    } = this.migration.frame(frame);
    if (this.#held?.whole) this.plan.flush(this.#release());
    if (reset) this.#positions = new Map();
    const header = { outcome, planned, errors, warnings, run: run ?? this.#header.run };
    const restore: Restore = this.#held?.restore ?? { kind: "restore", reset, operations: [], ...header };
    for (const it of operations) restore.operations.push(this.#place(it));
    this.#held = { time, restore, whole: !more };
    this.#header = header;
    if (!more && outcome === "Running") this.plan.flush(this.#release());
  }

  close(ended: boolean): void {
    const time = this.#release();
    const operations = this.migration.amendments().map((it) => this.#place(it));
    const { outcome: stored, warnings = [] } = this.#header;
    if (!ended || stored === "Running") this.plan.doubt(DOUBTS.cut);
    // A recording that ended Incomplete gives the reason in its first warning, which becomes a doubt again.
    const givesReason = stored === "Incomplete" && !this.plan.isInDoubt;
    if (givesReason) this.plan.doubt(warnings[0] || DOUBTS.cut);
    if (operations.length > 0 || givesReason) {
      const header = { ...this.#header, warnings: warnings.slice(givesReason ? 1 : 0) };
      this.plan.write({ kind: "restore", reset: false, operations, ...header });
    }
    this.plan.close({ stored });
    this.plan.flush(time);
  }

  #release(): string | undefined {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.plan.write(held.restore);
    return held?.time;
  }

  #place(operation: Operation): Restore["operations"][number] {
    const positions = this.#positions;
    const position = positions.get(operation.id) ?? positions.size;
    positions.set(operation.id, position);
    // A damaged line may have held what an edge points to.
    const dependsOn = operation.dependsOn.filter((id) => (positions.get(id) ?? position) < position);
    return { position, operation: { ...operation, dependsOn } };
  }
}
