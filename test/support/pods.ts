import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jsonLines, ROOT } from "./cli.js";

export const podFixture = (file) => join(ROOT, "fixtures/pods", file);

/** One workload's watch events, each `{ ms, type, object }`. */
export const recordingOf = (name) => jsonLines(readFileSync(podFixture(`${name}.jsonl`), "utf8"));
