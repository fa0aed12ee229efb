import type { Operation, ProgressReport } from "./schema.js";
import { Vector } from "./vector.js";

export type Summary = Omit<ProgressReport, "operations">;

/** What views and recordings need to know of the input behind a report, which the format has no place for. */
export interface Source {
  time: string | undefined;
  dryRun: boolean;
}

/** A subclass puts its private fields on the object that this constructor returns. */
class Host {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: the one way to give a plain object private fields
    return target;
  }
}

/** What a report holds out of sight of JSON, spread, cloning and equality. */
class Hidden extends Host {
  readonly #vector: Vector<Operation>;
  readonly #source: Source | undefined;
  #array: readonly Operation[] | undefined;

  constructor(report: object, vector: Vector<Operation>, source: Source | undefined) {
    super(report);
    this.#vector = vector;
    this.#source = source;
  }

  static vectorOf(report: object): Vector<Operation> | undefined {
    return #vector in report ? report.#vector : undefined;
  }

  static sourceOf(report: object): Source | undefined {
    return #source in report ? report.#source : undefined;
  }

  static arrayOf(report: Hidden): readonly Operation[] {
    report.#array ??= report.#vector.toArray();
    return report.#array;
  }
}

const SELF = Symbol.for("nodejs.util.inspect.custom");

// All reports share these descriptors, and so one hidden class: a closure for each would be many times slower.
const OPERATIONS: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: Hidden) {
    return Hidden.arrayOf(this);
  },
};
const INSPECT: PropertyDescriptor = {
  value(this: ProgressReport) {
    return { ...this };
  },
};

/** A report that acts as plain data, but builds its `operations` array only when that is first read. */
export function snapshot(operations: Vector<Operation>, summary: Summary, source?: Source): ProgressReport {
  const { outcome, counts, planned, errors } = summary;
  const report = { outcome, counts, planned, errors };
  new Hidden(report, operations, source);
  Object.defineProperty(report, "operations", OPERATIONS);
  Object.defineProperty(report, SELF, INSPECT);
  return report as ProgressReport;
}

/** The operations of any report. Free for a snapshot; a report from elsewhere is copied. */
export function vectorOf(report: ProgressReport): Vector<Operation> {
  return Hidden.vectorOf(report) ?? Vector.from(report.operations);
}

export function sourceOf(report: ProgressReport): Source {
  return Hidden.sourceOf(report) ?? { time: undefined, dryRun: false };
}
