import type * as z from "zod";
import { describeIssue } from "../../core/issue.js";
import { InputError } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { DOUBTS, type Restore } from "../../engine/model/change.js";
import { PlanWriter } from "../../engine/writer.js";
import { deriveClearedBy } from "../../report/legacy.js";
import { planOf } from "../../report/operation.js";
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
            const { marksCleared = false } = readHeader(json);
            recording?.close(false);
            recording = new Recording(plan, marksCleared);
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

  /** Kept only for a recording from before `clearedBy`, which is derived from them at its end. */
  #operations: Operation[] = [];

  constructor(
    private readonly plan: PlanWriter,
    private readonly marksCleared: boolean,
  ) {
    plan.write({ kind: "next-log" });
    plan.write({ kind: "open", planned: false });
  }

  add({ time, dryRun, reset = false, more, operations, outcome, planned, errors, warnings, run }: Frame): void {
    if (this.#held?.whole) this.plan.flush(this.#release());
    if (reset) [this.#positions, this.#operations] = [new Map(), []];
    const header = { outcome, planned, errors, warnings, run: run ?? this.#header.run };
    const restore: Restore = this.#held?.restore ?? { kind: "restore", reset, operations: [], ...header };
    // Such a recording marked the whole frame, which may also end the plan before the dry run.
    const rehearsed = dryRun && !this.marksCleared ? planOf(operations.at(-1)?.id ?? "") : undefined;
    for (const it of operations) {
      const marked = planOf(it.id) === rehearsed && it.category !== "meta";
      restore.operations.push(this.#place(marked ? { ...it, dryRun: true } : it));
    }
    this.#held = { time, restore, whole: !more };
    this.#header = header;
    if (!more && outcome === "Running") this.plan.flush(this.#release());
  }

  close(ended: boolean): void {
    const time = this.#release();
    const operations = deriveClearedBy(this.#operations).flatMap((operation, position) =>
      operation === this.#operations[position] ? [] : { position, operation },
    );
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
    const placed = { ...operation, dependsOn };
    if (!this.marksCleared) this.#operations[position] = placed;
    return { position, operation: placed };
  }
}
