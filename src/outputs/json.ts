import { toJson } from "../core/text.js";
import { SCHEMAS } from "../report/forms.js";
import { patchBetween } from "../report/patches.js";
import type { ProgressReport } from "../report/schema.js";
import type { View, ViewOptions } from "./view.js";

const OPERATIONS_A_PIECE = 200;

/** The final report. It goes in pieces, since a large one as one string would take more time and memory than all that led to it. */
export function jsonView({ terminal, schema }: ViewOptions): View {
  return {
    end(last) {
      if (!last) return;
      const report = SCHEMAS[schema](last);
      const { operations, ...rest } = report as { operations?: object[] };
      if (!operations) return terminal.out(`${toJson(report)}\n`);
      terminal.out(toJson({ ...rest, operations: [] }).slice(0, -"]}".length));
      for (let from = 0; from < operations.length; from += OPERATIONS_A_PIECE)
        terminal.out((from > 0 ? "," : "") + toJson(operations.slice(from, from + OPERATIONS_A_PIECE)).slice(1, -1));
      terminal.out("]}\n");
    },
  };
}

/** Every report, one a line. A change that the schema has no place for prints nothing. */
export function jsonlView({ terminal, schema }: ViewOptions): View {
  let last = "";
  return {
    next(report) {
      const line = toJson(SCHEMAS[schema](report));
      if (line !== last) terminal.out(`${line}\n`);
      last = line;
    },
  };
}

/** The first report, then an RFC 6902 patch for each later one. */
export function patchesView({ terminal }: ViewOptions): View {
  let last: ProgressReport | undefined;
  return {
    next(report) {
      terminal.out(`${toJson(last ? patchBetween(last, report) : report)}\n`);
      last = report;
    },
  };
}
