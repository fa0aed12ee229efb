import { InputError } from "../core/limits.js";
import { abridged } from "../core/text.js";
import type { Run } from "./schema.js";

/** What names a run. A server or a broker takes from a live source's `run` whatever is not given here. */
export interface RunInfo {
  /** Letters, digits, `.`, `_` and `-`, up to 128. Default: the time and a random suffix. */
  id?: string;
  /** For people. Default: what the source does, or else the id. */
  title?: string;
  /** RFC 3339. Default: now. */
  startedAt?: string;
}

/** What travels beside a run's reports. Its closing notes do, since they can rest on more, such as an exit code. */
export interface Annotated {
  /** A live source's `run`, which its stream no longer has after an operator. Default: the stream's. */
  run?: Run | undefined;
  /** Asked when the run has ended. If it gives none, the page shows the notes that follow from the report alone. */
  notes?: () => readonly string[] | undefined;
}

/** Whether what a server shows is the present state of things. The answer to `GET /api/status`. */
export interface ServerStatus {
  current: boolean;
  /** Why it is not. */
  reason?: string;
  /** Given if the list may lack runs: the broker holds more than can be kept, or did not hand all over. */
  partial?: true;
  /** Given if the server was started for one run, so that nothing is missed when it stops after that run's end. */
  single?: true;
}

/** An id goes into URLs and MQTT topics as it is, so it can hold nothing that means anything there. */
export const RUN_ID = /^\w[\w.-]{0,127}$/;
export const DEFAULT_MAX_RUNS = 100;
export const MAX_TITLE_LENGTH = 200;

export function completeInfo(given: RunInfo, run?: Run): Required<RunInfo> {
  const { id = run?.id, title = run?.title, startedAt = new Date().toISOString() } = given;
  // An id need not be secret, and loading `crypto` would slow every start.
  const suffix = Math.random().toString(16).slice(2, 10).padEnd(8, "0");
  const chosen = id ?? `${startedAt.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${suffix}`;
  if (!RUN_ID.test(chosen))
    throw new InputError('a run id has up to 128 letters, digits, ".", "_" and "-", and starts with a letter or digit');
  return { id: chosen, title: abridged(title ?? chosen, MAX_TITLE_LENGTH), startedAt };
}

export function newestFirst(a: Required<RunInfo>, b: Required<RunInfo>): number {
  return Date.parse(b.startedAt) - Date.parse(a.startedAt) || (a.id < b.id ? -1 : 1);
}

/** The run to drop when there are too many: the oldest that has ended, or else the oldest. */
export function expendable<Run extends { ended: boolean; info: Required<RunInfo> }>(
  runs: Iterable<Run>,
): Run | undefined {
  let [choice, oldest]: [Run | undefined, number] = [undefined, 0];
  for (const run of runs) {
    const time = Date.parse(run.info.startedAt);
    if (!choice || (run.ended === choice.ended ? time < oldest : run.ended)) [choice, oldest] = [run, time];
  }
  return choice;
}
