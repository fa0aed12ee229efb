import { InputError } from "../../core/limits.js";
import { toJson } from "../../core/text.js";
import { patchBetween } from "../../output/patches.js";
import { SCHEMAS } from "../../output/schemas.js";
import type { ProgressReport } from "../../report/schema.js";
import type { View, ViewOptions } from "./view.js";

/** The final report. */
export function jsonView({ terminal, schema }: ViewOptions): View {
  let last: ProgressReport | undefined;
  return {
    next(report) {
      last = report;
    },
    end() {
      if (last) terminal.out(`${toJson(SCHEMAS[schema](last))}\n`);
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
    end() {},
  };
}

/** The first report, then an RFC 6902 patch for each later one. */
export function patchesView({ terminal, schema }: ViewOptions): View {
  if (schema !== "full") throw new InputError("--output patches goes with --schema full only");
  let last: ProgressReport | undefined;
  return {
    next(report) {
      terminal.out(`${toJson(last ? patchBetween(last, report) : report)}\n`);
      last = report;
    },
    end() {},
  };
}
