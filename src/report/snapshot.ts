import type { Operation, ProgressReport } from "./schema.js";
import { Vector } from "./vector.js";

/** All of a report but its operations. */
export type Header = Omit<ProgressReport, "operations">;

/** What a snapshot holds out of sight of JSON, spread, cloning and equality. */
interface Contents {
  readonly vector: Vector<Operation>;
  /** The time of the input behind it, which paces recordings and clocks. No verdict rests on it. */
  readonly time: string | undefined;
  array: readonly Operation[] | undefined;
}

/**
 * A snapshot has one hidden property: the function by which Node prints it. Called with `OPEN`, that function gives the
 * contents instead. Unlike a private field or a WeakMap, this is reached through a Proxy and from the package's other
 * build; and a second hidden property would slow every report down.
 */
const INSPECT = Symbol.for("nodejs.util.inspect.custom");
const OPEN = Symbol.for("kube-progress.contents.1");

function contentsOf(report: object): Contents | undefined {
  const contents = (report as { [INSPECT]?: (key: symbol) => Partial<Contents> | undefined })[INSPECT]?.(OPEN);
  return contents?.vector && (contents as Contents);
}

// All reports share this descriptor, and so one hidden class: a getter for each would be many times slower.
const OPERATIONS: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: object) {
    const contents = contentsOf(this) as Contents;
    contents.array ??= contents.vector.toArray();
    return contents.array;
  },
};

/** A report that acts as plain data, but builds its `operations` array only when that is first read. */
export function snapshot(vector: Vector<Operation>, header: Header, time?: string): ProgressReport {
  const { outcome, counts, planned, errors, warnings, run } = header;
  const report: { -readonly [Key in keyof Header]: Header[Key] } = warnings?.length
    ? { outcome, counts, planned, errors, warnings }
    : { outcome, counts, planned, errors };
  if (run) report.run = run;
  const contents: Contents = { vector, time, array: undefined };
  Object.defineProperty(report, "operations", OPERATIONS);
  Object.defineProperty(report, INSPECT, { value: (key: unknown) => (key === OPEN ? contents : { ...report }) });
  return report as ProgressReport;
}

export function isSnapshot(report: ProgressReport): boolean {
  return contentsOf(report) !== undefined;
}

/** The operations of any report. Free for a snapshot; a report from elsewhere is copied. */
export function vectorOf(report: ProgressReport): Vector<Operation> {
  return contentsOf(report)?.vector ?? Vector.from(report.operations);
}

export function timeOf(report: ProgressReport): string | undefined {
  return contentsOf(report)?.time;
}
