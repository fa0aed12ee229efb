/** A line that fits no cue is offered to no reader. That must change nothing but the time taken. */
import { readdirSync } from "node:fs";
import { decodeApplierLog } from "kube-progress";
import { of } from "rxjs";
import { afterAll, expect, test, vi } from "vitest";
import { collect, fixture, fixturePath } from "./support/reports.js";

// Test files share their modules, and this one needs its own.
vi.hoisted(() => vi.resetModules());
afterAll(() => void vi.resetModules());

const gate = vi.hoisted(() => ({ open: false, stopped: 0 }));
vi.mock("../src/sources/log/gate.js", async (original) => {
  const { gateFor } = await original();
  return {
    gateFor(dialects) {
      const admits = gateFor(dialects);
      return (entry) => {
        if (gate.open || admits(entry)) return true;
        gate.stopped++;
        return false;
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
  gate.stopped = 0;
  read("added 12 packages in 3s\nsrc/basket.test.ts (12 tests)\n", false);
  expect(gate.stopped).toBe(2);
});
