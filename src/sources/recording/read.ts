import { InputError } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { describeIssue } from "../../core/warning.js";
import type { Restore } from "../../engine/change.js";
import { PlanWriter } from "../../engine/writer.js";
import { endSchema, FORMAT, type Frame, frameSchema, headerSchema, VERSION } from "../../report/recording.js";
import type { Operation, Outcome } from "../../report/schema.js";
import type { LogFormat } from "../log-format.js";

/** A recording, or several one after another. */
export const recordingFormat: LogFormat = {
  name: "recording",
  recognises: ({ json }) => json?.format === FORMAT,
  toSteps: ({ onWarning }) =>
    transform((emit) => {
      const plan = new PlanWriter(emit);
      let recording: Recording | undefined;
      return {
        next({ json, text, line }) {
          if (json?.format === FORMAT) {
            checkVersion(json);
            recording?.close(false);
            recording = new Recording(plan);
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
            recording.damaged = true;
          }
        },
        end: () => recording?.close(false),
      };
    }),
};

function checkVersion(header: unknown): void {
  const { data, error } = headerSchema.safeParse(header);
  if (error) throw new InputError(`the recording's header is unreadable: ${describeIssue(error)}`);
  if (data.version > VERSION) {
    throw new InputError(
      `the recording has version ${data.version}, and this kube-progress reads up to ${VERSION}: upgrade it`,
    );
  }
}

class Recording {
  damaged = false;
  #positions = new Map<string, number>();
  /** The report being read. One with a verdict is held, in case it is the last. */
  #held: { time: string; restore: Restore; whole: boolean } | undefined;
  #outcome: Outcome = "Running";

  constructor(private readonly plan: PlanWriter) {
    plan.write({ kind: "next-log" });
    plan.write({ kind: "open", planned: false });
  }

  add({ time, dryRun = false, reset = false, more, operations, outcome, planned, errors }: Frame): void {
    if (this.#held?.whole) this.plan.flush(this.#release());
    if (reset) this.#positions = new Map();
    const restore: Restore = this.#held?.restore ?? {
      kind: "restore",
      reset,
      dryRun,
      operations: [],
      outcome,
      planned,
      errors,
    };
    for (const operation of operations) restore.operations.push(this.#place(operation));
    this.#held = { time, restore, whole: !more };
    this.#outcome = outcome;
    if (!more && outcome === "Running") this.plan.flush(this.#release());
  }

  close(ended: boolean): void {
    const time = this.#release();
    const verdict = this.#outcome === "Running" ? undefined : this.#outcome;
    this.plan.write({ kind: "close", cutShort: !ended || this.damaged || !verdict, verdict });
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
