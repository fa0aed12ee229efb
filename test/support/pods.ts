import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jsonLines, ROOT } from "./cli.js";

export const podFixture = (file) => join(ROOT, "fixtures/pods", file);

/** One workload's watch events, each `{ ms, type, object }`. */
export const recordingOf = (name) => jsonLines(readFileSync(podFixture(`${name}.jsonl`), "utf8"));

/** The spec of a recording's pod, as its author wrote it. */
export function podSpecOf(name) {
  return recordingOf(name).find(({ object }) => object.spec?.template).object.spec.template.spec;
}

export const waitOn = (report, name) => report.operations.findLast((it) => it.category === "track" && it.name === name);
