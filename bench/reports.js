/** The work that `throughput` and `first-runs` time, and what they set it against. */
import { decodeApplierLog, toProgressReports } from "kube-progress";
import { of } from "rxjs";
import { drain } from "./measure.js";

export const toReports = (log, options) => drain(of(log).pipe(decodeApplierLog(), toProgressReports(options)));

export function parseOnly(log) {
  let last;
  for (const line of log.split("\n")) if (line) last = JSON.parse(line);
  return last;
}
