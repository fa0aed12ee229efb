import { toRecording } from "kube-progress";
import { lastValueFrom, of, toArray } from "rxjs";
import { apply, group, run } from "./events.js";
import { finalOf } from "./reports.js";

/** Spelt out here, since saved and published reports are known by these words. */
export const NOT_CHECKED = "readiness was not checked, as the run did not wait";

export const APPLIED = finalOf(run(group("Apply", apply("web"), apply("worker"))));
export const UNCHECKED = { ...APPLIED, warnings: ["another warning", NOT_CHECKED] };

export const recordingOf = async (report) => (await lastValueFrom(of(report).pipe(toRecording(), toArray()))).join("");
