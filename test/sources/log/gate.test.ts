/** A line that fits no cue is offered to no reader. That must change nothing but the time taken. */
import { readdirSync } from "node:fs";
import { decodeApplierLog } from "kube-progress";
import { of } from "rxjs";
import { afterAll, expect, test, vi } from "vitest";
import { TROUBLE_LINES } from "../../support/endings.js";
import { collect, fixture, fixturePath } from "../../support/reports.js";

// Test files share their modules, and this one needs its own.
vi.hoisted(() => vi.resetModules());
afterAll(() => void vi.resetModules());

const gate = vi.hoisted(() => ({ open: false, stopped: 0, skimmed: 0 }));
vi.mock("../../../src/sources/log/gate.js", async (original) => {
  const { gateFor } = await original();
  return {
    gateFor(dialects) {
      const { admits, cues } = gateFor(dialects);
      return {
        admits: (entry) => gate.open || admits(entry) || !++gate.stopped,
        cues: (shared) =>
          gate.open || !cues(shared) ? undefined : { test: (text) => cues(shared).test(text) || !++gate.skimmed },
      };
    },
  };
});

function read(log, open) {
  gate.open = open;
  const warnings = [];
  return { events: collect(of(log).pipe(decodeApplierLog({ onWarning: (it) => warnings.push(it) }))), warnings };
}
const expectSame = (log) => expect(read(log, false), log.slice(0, 200)).toEqual(read(log, true));

const logs = readdirSync(fixturePath(""), { recursive: true })
  .filter((name) => /\.(?:log|txt|jsonl)$/.test(name))
  .map(fixture);

test("every fixture gives the same events with the gate as without it", () => {
  expect(logs.length).toBeGreaterThan(100);
  for (const log of logs) expectSame(log);
});

test("and so do their lines out of context, where no dialect wants them all", () => {
  const lines = logs.flatMap((log) => log.split("\n")).filter((line) => !line.startsWith("{"));
  const shapes = new Map(lines.map((line) => [line.replace(/\d+/g, "0"), line]));
  for (const line of shapes.values()) expectSame(`${line}\n`);
});

/** Only a line between two of nobody's can be skipped without becoming an entry. */
const amidNoise = (lines, prefix = "") =>
  ["service/web created", ...lines].map((line) => `${prefix}${line}\n${`${prefix}12 packages\n`.repeat(3)}`).join("");

test.each(["", "2026-01-05T18:30:20Z ", "web-1  | ", "job\tstep\t2026-01-05T18:30:20Z "])(
  "and so do they amid other lines, after the prefix %j",
  (prefix) => {
    for (const log of logs.filter((it) => it.length < 10_000)) expectSame(amidNoise(log.split("\n"), prefix));
  },
);

test.each([
  ...TROUBLE_LINES,
  "[fatal] no",
  "istioctl : Error: no",
  "Uncaught TypeError: no",
  "Smoke test failed",
  "ci-1> error: timed out waiting for the condition",
  "ci-1> error: no objects passed to apply",
  "ci-1> Unable to connect to the server: EOF",
  "ci-1> Waiting for partitioned roll out to finish: 0 out of 2",
  "kubectl : error: no objects passed to apply",
  'WARN could not: error when creating "a": no',
  "sudo -E kubectl logs web\npanic: old",
  "A=b /bin/helm status web\nerror: no",
  "Press Ctrl+C to exit\npanic: old",
  "[Pipeline] { (Test)\npanic: later",
  "no luck\nAt line:1 char:1\n+ FullyQualifiedErrorId : no",
])("%j is not skipped", (lines) => expectSame(amidNoise(lines.split("\n"))));

// The lines that rest on a cue of their own, rather than on the pattern that reads them.
test.each([
  "me@host:~/shop$ make",
  "[me@host shop]$ make",
  "(venv) me@host:~$ make",
  "##[group]Run make",
  "true && oc apply -f a.yaml",
  "clusterrole.rbac.authorization.k8s.io/read only created (dry run)",
  'deployment "web" created',
  'deployments.apps "web" can\'t restart paused deployment',
  "example.com/web apply elsewhere",
  "install.go:200: [debug] Original chart version: 1",
  "localhost      : ok=1    changed=0    unreachable=0    failed=1",
  "shop:deployment/web failed. Error: container web is waiting",
  "- web failed. Error: container web is waiting",
])("%s is let through", (line) => {
  gate.stopped = 0;
  expectSame(`${line}\n`);
  expect(gate.stopped).toBe(0);
});

test("other programs' lines are stopped", () => {
  Object.assign(gate, { stopped: 0, skimmed: 0 });
  read("added 12 packages in 3s\nsrc/basket.test.ts (12 tests)\n".repeat(5), false);
  // The first and the last become entries.
  expect(gate).toMatchObject({ stopped: 2, skimmed: 9 });
});
