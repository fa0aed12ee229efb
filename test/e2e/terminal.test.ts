import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLI, cli, SOON, scratch } from "../support/cli.js";
import { apply, group, started, status, wait } from "../support/events.js";
import { withFakeTools } from "../support/fake-tools.js";
import { asKptJson } from "../support/generated.js";
import { fixture, fixturePath } from "../support/reports.js";
import { exec, need } from "./support/processes.js";

/** Runs a command in a tmux server of the test's own. */
function window(columns, command) {
  const file = scratch();
  const settings = file("conf", "set -g status off\nset -g history-limit 9000\n");
  const tmux = (...args) => exec("tmux", ["-u", "-S", file("socket"), "-f", settings, ...args]);
  tmux("new-session", "-d", "-x", String(columns), "-y", "24", ...command);
  onTestFinished(() => void tmux("kill-server"));
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags).trimEnd();
  return { tmux, screen, shows: (pattern) => vi.waitFor(() => expect(screen()).toMatch(pattern), SOON) };
}

/** Runs `tail -f` on a log under kube-progress. */
function terminal(columns, log, variables = "") {
  const path = scratch()("log", log);
  const script = `trap : INT; echo before; env -u CI -u NO_COLOR ${variables} "$0" "$1" run -o tty --no-wait -- tail -n +1 -f "$2"; echo "exit $?"; sleep 60`;
  return {
    ...window(columns, ["sh", "-c", script, process.execPath, CLI, path]),
    append: (text) => appendFileSync(path, text),
  };
}

const waiting = fixture("recorded/interrupted.jsonl");

test("at 80x24: what is awaited comes first, with its time and its message; Ctrl-C leaves a whole frame", async () => {
  const { tmux, screen, shows } = terminal(80, waiting);
  await shows(
    /^before\n█+░+ 1\/2\+ \S+s tail\n. [1-9]\S*s +Deployment batch\/slow +Available: 0\/2\n✓ ready +ConfigMap batch\/ok$/,
  );
  expect(screen("-e")).toContain("\x1b[32m");
  tmux("send-keys", "C-c");
  await shows(/exit 130/);
  expect(screen()).toMatch(
    /^before\n█+▓+ 1\/2 Incomplete\n✓ ready +ConfigMap batch\/ok\n\? interrupted Deployment batch\/slow +Available: 0\/2\n\nrun: tail\nIncomplete/,
  );
  expect(tmux("display", "-p", "#{cursor_flag}").trim()).toBe("1");
});

test("at 40 columns a message has its own line, and NO_COLOR is honoured", async () => {
  const { screen, shows } = terminal(40, waiting, "NO_COLOR=1");
  await shows(
    /^before\n█+░+ 1\/2\+ \S+s tail\n. \S+s +Deployment batch\/slow\n {2}Available: 0\/2\n✓ ready +ConfigMap batch\/ok$/,
  );
  expect(screen("-e")).not.toContain("\x1b[");
});

test("at 40 columns the digest breaks between words, and leaves its commands whole", async () => {
  const log = fixturePath("recordings/crash-loop.jsonl");
  const script = 'env -u CI "$0" "$1" replay -o tty "$2"; echo "exit $?"; sleep 60';
  const { screen, shows } = window(40, ["sh", "-c", script, process.execPath, CLI, log]);
  await shows(/exit 1/);
  const digestIn = (text) => text.slice(text.search(/^Failed/m)).split("\n");
  // With -J, tmux joins the lines that it had to break itself.
  const narrow = digestIn(screen("-J", "-S", "-")).slice(0, -1);
  const whole = digestIn((await cli(["replay", "-o", "tty", log])).out.trimEnd());
  const wordsOf = (lines) => lines.join(" ").match(/[^\s│]+/g);
  const commands = whole.filter((line) => /^ {2}│ (?:look|undo): /.test(line));
  expect([commands.length > 0, narrow.length > whole.length]).toEqual([true, true]);
  expect(narrow.filter((line) => line.length > 40)).toEqual(commands);
  expect(wordsOf(narrow)).toEqual(wordsOf(whole));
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
  await shows(/batch\/slow\n {2}界{9}…/);
  expect(screen()).toMatch(/^[^█]*█+░+ 1\/2\+ \S+ tail\n.*batch\/slow\n {2}界+…界+\n✓ ready +ConfigMap batch\/ok$/);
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

describe("in an interactive shell, between two calls", () => {
  /** Shell text that waits for a file, for a minute at most. */
  const until = (name) => `for _ in $(seq 600); do [ -e ${name} ] && break; sleep 0.1; done`;
  /** A wait that lasts until there is a file named as its Deployment. The live view is up for that time. */
  const rollout = (name, meanwhile = ":") =>
    `ACT='echo "Waiting for deployment \\"${name}\\" rollout to finish: 0 of 1 updated replicas are available..."
      ${meanwhile}; ${until(name)}; echo "deployment \\"${name}\\" successfully rolled out"' kubectl rollout status deployment/${name}`;
  const CREATE = "ACT='echo service/web created' kubectl create service clusterip web";
  /** Longer than the live view takes to draw several frames. */
  const FRAMES_MS = 1000;

  const waits = (name) => `Waiting for deployment "${name}" .*\n`;
  const rolledOut = (name) => `deployment "${name}" successfully rolled out\n`;
  const FRAME = String.raw`[█░]+ \d/\d.*\n. \S+ +Deployment.*(?:\n✓.*)?`;

  /**
   * Types `line` at a prompt, with `deploy` standing for the script under kube-progress. The tools are fakes. The first
   * call ends once the live view has been seen, which must then make way. Patterns are for all that follows its lines.
   */
  async function typed(context, between, line = "deploy") {
    const tools = withFakeTools(context);
    tools.file("deploy.sh", [rollout("db"), between, CREATE].join("\n"));
    const usual = { TERM: "screen", LANG: "C.UTF-8", PS1: "$ ", HISTFILE: "" };
    const variables = Object.entries({ ...tools.env, ...usual, KUBECONFIG: process.env.KUBECONFIG }).map((it) =>
      it.join("="),
    );
    const view = window(140, ["-c", tools.file(), "env", "-i", ...variables, "bash", "--norc", "--noprofile", "-i"]);
    const keys = (...names) => view.tmux("send-keys", ...names);
    const cursor = () => view.tmux("display", "-p", "#{cursor_flag} #{cursor_x}").trim();
    await view.shows(/^\$$/);
    keys(`clear; ${line.replace("deploy", "$NODE $CLI run --no-wait -- bash deploy.sh")}`, "Enter");
    await view.shows(new RegExp(`^${waits("db")}${FRAME}$`));
    tools.file("db", "");

    const whole = (pattern) =>
      pattern instanceof RegExp ? pattern : new RegExp(`^${waits("db")}${rolledOut("db")}${pattern}$`);
    const shows = (pattern) => view.shows(whole(pattern));
    /** The screen comes to be so, and stays so. */
    const rests = async (pattern) => {
      await shows(pattern);
      await sleep(FRAMES_MS);
      expect(view.screen()).toMatch(whole(pattern));
    };
    /** The run ends under these lines, and leaves the terminal fit for use. */
    const ends = async (above) => {
      await shows(
        String.raw`${above}service/web created\n█+ \d/\d Succeeded, not checked\n(?:• .*\n)+\nrun: .*\nSucceeded.*\n(?:(?:! warning|slowest).*\n)*\$`,
      );
      keys("echo code $?", "Enter");
      await shows(/\$ echo code \$\?\ncode 0\n\$$/);
      expect(cursor()).toBe("1 2");
    };
    return { ...tools, screen: view.screen, keys, cursor, shows, rests, ends };
  }

  test.for([
    ["on /dev/tty", 'printf "Go on? " >/dev/tty; read -r answer </dev/tty'],
    ["on standard error", 'read -rp "Go on? " answer'],
  ])("a question %s is left alone, with its cursor, and is answered", async ([, ask], context) => {
    const { keys, cursor, rests, ends } = await typed(context, `${ask}; echo "heard $answer"`);
    await rests("Go on\\?");
    keys("ye");
    await rests("Go on\\? ye");
    expect(cursor()).toBe("1 9");
    keys("s", "Enter");
    await ends("Go on\\? yes\nheard yes\n");
  });

  test("a question that is asked during a wait stays under the live view", async (context) => {
    const ask = `${until("ask")}; printf "Go on? " >/dev/tty; read -r it </dev/tty; echo "$it" >heard`;
    const { keys, cursor, shows, rests, read, file } = await typed(context, rollout("web", ask));
    await shows(`${waits("web")}${FRAME}`);
    file("ask", "");
    await rests(`${waits("web")}${FRAME}\nGo on\\?`);
    keys("yes");
    await rests(`${waits("web")}${FRAME}\nGo on\\? yes`);
    await vi.waitFor(() => expect(cursor()).toBe("1 10"), SOON);
    keys("Enter");
    file("web", "");
    await shows(/\nSucceeded[\s\S]*\n\$$/);
    expect(read("heard")).toBe("yes\n");
  });

  const PASSPHRASE = `exec 9<>/dev/tty; stty -echo <&9; printf "Passphrase: " >&9; read -r it <&9; echo >&9; stty echo <&9; echo "$it" >heard`;

  test("a passphrase is asked for, and is not shown", async (context) => {
    const { keys, rests, ends, read } = await typed(context, PASSPHRASE);
    await rests("Passphrase:");
    keys("open sesame");
    await rests("Passphrase:");
    keys("Enter");
    await ends("Passphrase:\n");
    expect(read("heard")).toBe("open sesame\n");
  });

  test("the live view stands still for a passphrase that is asked for during a wait", async (context) => {
    const { keys, shows, rests, read, file, screen } = await typed(
      context,
      rollout("web", `${until("ask")}; ${PASSPHRASE}`),
    );
    await shows(`${waits("web")}${FRAME}`);
    file("ask", "");
    await shows(/\nPassphrase:$/);
    const asked = screen();
    keys("open sesame");
    await rests(/\nPassphrase:$/);
    expect(screen()).toBe(asked);
    keys("Enter");
    await shows(new RegExp(`\nPassphrase:\n${FRAME}$`));
    file("web", "");
    await shows(new RegExp(`\nPassphrase:\n${rolledOut("web")}service/web created\n█[^]*\\$$`));
    expect(read("heard")).toBe("open sesame\n");
  });

  test.for([
    ["on /dev/tty", "vim -u NONE -n notes </dev/tty >/dev/tty", ""],
    ["on the script's own streams", "vim -u NONE -n notes", "(?:Vim: Warning.*\n)?"],
  ])("an editor %s has the screen to itself", async ([, editor, said], context) => {
    need("vim");
    const { keys, rests, ends, read } = await typed(context, `echo first >notes; ${editor}`);
    await rests(/^first\n(?:~\n){22}.*$/);
    keys("o", "second", "Escape");
    await rests(/^first\nsecond\n(?:~\n){20}~[^█░]*$/);
    keys(":wq", "Enter");
    await ends(said);
    expect(read("notes")).toBe("first\nsecond\n");
  });

  test("Ctrl-C arrives once", async (context) => {
    const counter = `let count = 0;
      const limit = setTimeout(() => {}, 60000);
      const tell = () => { fs.writeFileSync("heard", String(count)); clearTimeout(limit) };
      process.on("SIGINT", () => ++count === 1 && setTimeout(tell, 1000));
      console.log("listening")`;
    const { keys, shows, read } = await typed(
      context,
      `trap 'exit 9' INT; "$NODE" -e '${counter}'`,
      "deploy; echo code $?",
    );
    await shows("listening");
    keys("C-c");
    await shows(/\ncode 9\n\$$/);
    expect(read("heard")).toBe("1");
  });

  test("Ctrl-C stops a loop around the run, after its verdict", async (context) => {
    const loop = "bash -c 'for i in 1 2; do deploy; echo next; done'";
    const { keys, shows, screen } = await typed(context, rollout("web"), loop);
    await shows(`${waits("web")}${FRAME}`);
    keys("C-c");
    await shows(/\nIncomplete[\s\S]*\n\$$/);
    expect(screen()).not.toMatch(/next|service\/web/);
    expect(screen().match(/^.*[█▓░] /gm), screen()).toHaveLength(1);
  });

  test("Ctrl-Z stops the script too, and fg lets it finish", async (context) => {
    const ticking = ": >ticks; echo working; until [ -e go ]; do echo >>ticks; sleep 0.1; done";
    const { keys, shows, rests, ends, read, file } = await typed(context, ticking);
    await shows("working");
    keys("C-z");
    const stopped = String.raw`working\n\^Z\n\[1\]\+ +Stopped.*\n\$`;
    await rests(stopped);
    const ticks = read("ticks");
    await sleep(FRAMES_MS);
    expect(read("ticks")).toBe(ticks);
    keys("fg", "Enter");
    await shows(`${stopped} fg\n.*deploy.sh`);
    file("go", "");
    await ends(`${stopped} fg\n.*deploy.sh\n`);
  });

  test("Ctrl-Z under the live view gives the shell a cursor, and after fg the view keeps below its lines", async (context) => {
    const { keys, cursor, shows, rests, ends, file } = await typed(context, rollout("web"));
    await shows(`${waits("web")}${FRAME}`);
    keys("C-z");
    await rests(/Stopped.*\n\$$/);
    expect(cursor()).toBe("1 2");
    keys("fg", "Enter");
    const resumed = String.raw`${waits("web")}[^]*Stopped.*\n\$ fg\n.*deploy.sh\n`;
    await rests(resumed + FRAME);
    file("web", "");
    await ends(resumed + rolledOut("web"));
  });

  test("a run that did not wait leaves nothing green on the screen", async (context) => {
    const { ends, screen } = await typed(context, "");
    await ends("");
    expect(["\x1b[33m", "\x1b[32m"].map((colour) => screen("-e").includes(colour))).toEqual([true, false]);
  });
});
