import { appendFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { CLI, SOON, scratch } from "../support/cli.js";
import { apply, group, started, status, wait } from "../support/events.js";
import { asKptJson } from "../support/generated.js";
import { fixture } from "../support/reports.js";
import { exec } from "./support/processes.js";

/** Runs `tail -f` on a log under kube-progress, in a tmux server of the test's own. */
function terminal(columns, log, variables = "") {
  const file = scratch();
  const tmux = (...args) =>
    exec("tmux", [
      "-u",
      "-S",
      file("socket"),
      "-f",
      file("conf", "set -g status off\nset -g history-limit 9000\n"),
      ...args,
    ]);
  const script = `trap : INT; echo before; env -u CI -u NO_COLOR ${variables} "$0" "$1" run -- tail -n +1 -f "$2"; echo "exit $?"; sleep 60`;
  tmux(
    "new-session",
    "-d",
    "-x",
    String(columns),
    "-y",
    "24",
    "sh",
    "-c",
    script,
    process.execPath,
    CLI,
    file("log", log),
  );
  onTestFinished(() => void tmux("kill-server"));
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags).trimEnd();
  return {
    tmux,
    screen,
    append: (text) => appendFileSync(file("log"), text),
    shows: (pattern) => vi.waitFor(() => expect(screen()).toMatch(pattern), SOON),
  };
}

const waiting = fixture("recorded/interrupted.jsonl");

test("at 80x24: what is awaited comes first, with its time and its message; Ctrl-C leaves a whole frame", async () => {
  const { tmux, screen, shows } = terminal(80, waiting);
  await shows(
    /^before\n█+░+ 1\/2\+ \S+s wait-0\n. [1-9]\S*s +Deployment batch\/slow +Available: 0\/2\n✓ ready +ConfigMap batch\/ok$/,
  );
  expect(screen("-e")).toContain("\x1b[32m");
  tmux("send-keys", "C-c");
  await shows(/exit 130/);
  expect(screen()).toMatch(
    /^before\n█+▓+ 1\/2 Incomplete\n✓ ready +ConfigMap batch\/ok\n\? interrupted Deployment batch\/slow +Available: 0\/2\n\nIncomplete/,
  );
  expect(tmux("display", "-p", "#{cursor_flag}").trim()).toBe("1");
});

test("at 40 columns a message has its own line, and NO_COLOR is honoured", async () => {
  const { screen, shows } = terminal(40, waiting, "NO_COLOR=1");
  await shows(
    /^before\n█+░+ 1\/2\+ \S+s wait-0\n. \S+s +Deployment batch\/slow\n {2}Available: 0\/2\n✓ ready +ConfigMap batch\/ok$/,
  );
  expect(screen("-e")).not.toContain("\x1b[");
});

test("diagnostics go above the view, and a resize leaves one view", async () => {
  const { tmux, screen, shows, append } = terminal(
    80,
    waiting +
      asKptJson([
        status({ group: "apps", kind: "Deployment", name: "slow", namespace: "batch" }, "InProgress", "界".repeat(60)),
      ]),
  );
  await shows(/界…/);
  append("token refreshed\n");
  await shows(/^before\ntoken refreshed\n█/);
  tmux("resize-window", "-x", "40");
  await shows(/batch\/slow\n {2}界/);
  expect(screen()).toMatch(/^[^█]*█+░+ 1\/2\+ \S+ wait-0\n.*batch\/slow\n {2}界{18}…\n✓ ready +ConfigMap batch\/ok$/);
});

test("1,000 objects fit the window, and the last frame lists them all", async () => {
  const names = Array.from({ length: 1000 }, (_, i) => `web-${i}`);
  const events = [
    ...group("Apply", ...names.map((name) => apply(name))),
    started("Wait"),
    ...names.slice(0, 900).map((name) => wait(name)),
    wait("web-999", "Failed"),
  ];
  const { tmux, screen, shows } = terminal(80, asKptJson(events));
  await shows(/901\/1000\+.*\n.*web-900\n[\s\S]*✗ failed +Deployment shop\/web-999[\s\S]*… 99 running, 1 failed$/);
  expect(screen("-S", "-").split("\n").length).toBeLessThanOrEqual(24);
  tmux("send-keys", "C-c");
  await shows(/exit 130/);
  expect(screen("-S", "-").match(/^\S \w+ +Deployment shop\/web-\d+$/gm)).toHaveLength(1000);
});
