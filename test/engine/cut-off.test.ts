import { replayLog, summarize } from "kube-progress";
import { expect, test } from "vitest";
import { abandon, breakOff } from "../../src/engine/verdict/cut-off.js";
import { NOTHING_YET } from "../../src/report/remote.js";
import { collect } from "../support/reports.js";

const START = "inventory update started\ninventory update finished\napply phase started\n";
const END = "apply phase finished\ninventory update started\ninventory update finished\n";
const APPLIED = "configmap/a apply successful\n";
const FAILED = "configmap/a apply failed: denied\n";

test.each([
  ["nothing has failed", START + APPLIED, "Incomplete"],
  ["a failure stands", START + FAILED, "Failed"],
  ["a retry has not reached the failure", `${START}${FAILED}${END}${START}configmap/b apply successful\n`, "Failed"],
  ["a retry has made up for the failure", START + FAILED + END + START + APPLIED, "Incomplete"],
])("reports that stop when %s end as the engine ends their log", (_, log, outcome) => {
  const reports = collect(replayLog(log));
  const running = reports.findLast((it) => it.outcome === "Running");
  expect(reports.at(-1).outcome).toBe(outcome);
  expect(abandon(running).outcome).toBe(outcome);
  expect(summarize(abandon(running)).causes).toHaveLength(outcome === "Failed" ? 1 : 0);
  expect(breakOff(running, new Error("lost")).outcome).toBe(outcome);
});

test("an error of the run's own fails it, and the error that ends its reports does not", () => {
  expect(breakOff({ ...NOTHING_YET, errors: ["denied"] }, new Error("lost")).outcome).toBe("Failed");
  expect(breakOff(NOTHING_YET, new Error("lost")).outcome).toBe("Incomplete");
});
