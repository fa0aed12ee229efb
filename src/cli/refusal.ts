import { lastValueFrom, throwError } from "rxjs";
import type { Warning } from "../core/warning.js";
import type { Annotated, RunInfo } from "../report/run.js";
import { brokerOptions, type ReportFlags } from "./options.js";

/**
 * Does what must be done before a run can start. If that fails, the error is published as the run's result, since a
 * team's page would otherwise go on showing an earlier attempt.
 */
export async function beforeStart<Value>(
  flags: ReportFlags,
  info: RunInfo & Annotated,
  onWarning: (warning: Warning) => void,
  prepare: () => Value | Promise<Value>,
): Promise<Value> {
  try {
    return await prepare();
  } catch (error) {
    if (flags.publish === undefined) throw error;
    const { publishTo } = await import("../transport/mqtt/publish.js");
    const options = { ...brokerOptions(flags), ...info, finalTimeoutMs: 3000, onWarning };
    await lastValueFrom(throwError(() => error).pipe(publishTo(flags.publish, options)));
    throw error;
  }
}
