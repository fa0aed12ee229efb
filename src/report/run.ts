import { InputError } from "../core/limits.js";
import type { ProgressReport } from "./schema.js";

/** What tells one run from others, on a server or a broker. */
export interface RunInfo {
  /** Letters, digits, `.`, `_` and `-`, up to 128. Default: the time and a random suffix. */
  id?: string;
  /** For people. Default: the id. */
  title?: string;
  /** RFC 3339. Default: now. */
  startedAt?: string;
}

/** An entry of `GET /api/runs`. */
export interface RunSummary extends Required<RunInfo>, Pick<ProgressReport, "outcome" | "counts" | "planned"> {
  /** Whether its latest report is the final one. */
  ended: boolean;
}

/** An id goes into URLs and MQTT topics as it is, so it can hold nothing that means anything there. */
export const RUN_ID = /^\w[\w.-]{0,127}$/;
export const DEFAULT_MAX_RUNS = 100;

export function completeInfo({ id, title, startedAt = new Date().toISOString() }: RunInfo): Required<RunInfo> {
  const chosen =
    id ?? `${startedAt.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${crypto.randomUUID().slice(0, 8)}`;
  if (!RUN_ID.test(chosen))
    throw new InputError('a run id has up to 128 letters, digits, ".", "_" and "-", and starts with a letter or digit');
  return { id: chosen, title: (title ?? chosen).slice(0, 200), startedAt };
}

/** The run to drop when there are too many: the oldest that has ended, or else the oldest. */
export function expendable<Run extends { ended: boolean; info: Required<RunInfo> }>(
  runs: Iterable<Run>,
): Run | undefined {
  return [...runs].sort(
    (a, b) => Number(b.ended) - Number(a.ended) || Date.parse(a.info.startedAt) - Date.parse(b.info.startedAt),
  )[0];
}
