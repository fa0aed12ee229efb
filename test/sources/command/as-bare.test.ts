/**
 * A command runs under `run` as it would bare. Each script is run both ways, with the default output, and must leave the
 * same files, write the same bytes to standard output, and end alike. The tools are fakes, and there is no cluster.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { CLI, SOON } from "../../support/cli.js";
import { withFakeTools } from "../../support/fake-tools.js";

/** Shell text that waits for a file, for half a minute at most. */
const until = (name) => `for _ in $(seq 600); do [ -e ${name} ] && break; sleep 0.05; done`;
/** A call that is seen, in which the tool runs `act`. */
const call = (act = ":", name = "a", prefix = "") =>
  `ACT='${act}; echo service/${name} created' ${prefix} kubectl create service clusterip ${name}`;
const [A, B] = [call(), call(":", "b")];
const [CREATED_A, CREATED_B] = ["service/a created\n", "service/b created\n"];

/** Counts the signals that come within a moment of the first, since a shell would run its trap once for two. */
const COUNTER = `
  const fs = require("node:fs");
  const [heard, limit] = [[], setTimeout(() => {}, 30000)];
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
    process.on(signal, () => {
      if (heard.push(signal) === 1) setTimeout(() => { fs.writeFileSync("heard", heard.join()); clearTimeout(limit) }, 1000);
    });
  fs.writeFileSync("ready", "");`;
const COUNTING = '"$NODE" ../counter.cjs';

/**
 * Starts a script as a job, in a process group and a folder of its own, and wrapped if there are `flags`. `launch` is
 * the shell text that starts it, as `"$@"`. Standard output is a file, which outlasts any process.
 */
function begin(context, { script, shell = "sh", launch = 'exec "$@"' }, flags) {
  const tools = withFakeTools(context);
  tools.file("counter.cjs", COUNTER);
  const path = (name) => tools.file(`work/${name}`);
  const command = [shell === "node" ? process.execPath : shell, tools.file("script", script)];
  const wrapper = flags ? [process.execPath, CLI, "run", ...flags, "--"] : [];
  const streams = ["out", "err"].map((name) => openSync(tools.file(name), "a"));
  const child = spawn("bash", ["-c", `mkdir work; cd work; ${launch}`, "bash", ...wrapper, ...command], {
    cwd: tools.file(),
    env: { ...tools.env, KUBECONFIG: process.env.KUBECONFIG },
    stdio: ["ignore", ...streams],
    detached: true,
  });
  for (const it of streams) closeSync(it);
  context.onTestFinished(() => {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  });

  const bytesOf = (file) => readFileSync(file, "latin1").replaceAll(tools.file(), "HOME");
  return {
    ended: once(child, "exit").then(([code, signal]) => signal ?? code),
    signal: (name) => child.kill(name),
    signalGroup: (name) => process.kill(-child.pid, name),
    touch: (name) => tools.file(`work/${name}`, ""),
    reaches: (name) =>
      vi.waitFor(() => expect(existsSync(path(name)), `${name}\n${tools.read("err")}`).toBe(true), SOON),
    out: () => bytesOf(tools.file("out")),
    err: () => tools.read("err"),
    report: () => JSON.parse(tools.read("report.json")),
    files: () => Object.fromEntries(readdirSync(path("")).map((name) => [name, bytesOf(path(name))])),
  };
}

/**
 * `meanwhile` acts on the job once it has made the file `ready`, and `afterwards` once it has ended. `gives` is a part
 * of what the bare run must give, so that a script which is broken both ways does not pass.
 */
async function compare({ meanwhile, afterwards, gives, seen = true, ...row }, context) {
  const [bare, wrapped] = await Promise.all(
    [undefined, ["--no-wait"]].map(async (flags) => {
      const job = begin(context, row, flags);
      if (meanwhile) await job.reaches("ready").then(() => meanwhile(job));
      const ending = await job.ended;
      await afterwards?.(job);
      return { result: { ending, out: job.out(), files: job.files() }, err: job.err() };
    }),
  );
  expect(bare.result, bare.err).toMatchObject({ ending: 0, ...gives });
  expect(wrapped.result, wrapped.err).toEqual(bare.result);
  if (seen) expect(wrapped.err).toMatch(/^(?:Succeeded|Failed|Incomplete)\b.*\d objects? applied/m);
}

const table = (title, rows) =>
  describe.concurrent(title, () => {
    test.for(Object.entries(rows))("%s", ([, row], context) => compare(row, context));
  });

const has = (text) => expect.stringContaining(text);

table("standard output is the command's", {
  "bytes that are no text": {
    script: `${A}; "$NODE" -e 'process.stdout.write(Buffer.from(Array.from({ length: 3e5 }, (_, i) => i * 7)))'`,
    gives: { out: has("\x00\x07\x0e\x15") },
  },
  "colour, tabs, blank lines, JSON and an unfinished line": {
    script: `${A}; printf '\\033[31mred\\033[0m\\tx\\r\\n\\n  {"zone":"b"}\\n50%%\\r100%%'`,
    gives: { out: `${CREATED_A}\x1b[31mred\x1b[0m\tx\r\n\n  {"zone":"b"}\n50%\r100%` },
  },
  "a line with no end in sight": {
    script: `${A}; head -c 20000000 /dev/zero | tr '\\0' x`,
    launch: 'set -o pipefail; "$@" | wc -c | tr -d " "',
    gives: { out: "20000018\n" },
  },
  "a password that the script prints": {
    script: `${A}; echo "password=$DB_PASSWORD"`,
    launch: 'DB_PASSWORD=made-up-for-this exec "$@"',
    gives: { out: has("password=made-up-for-this") },
  },
  "the order of its own lines and its calls'": {
    script: `echo 1; ${A}; echo 2; ${B}; echo 3`,
    gives: { out: `1\n${CREATED_A}2\n${CREATED_B}3\n` },
  },
  "2>&1 in the script": {
    script: `exec 2>&1; echo 1 >&2; ${call("echo 2; echo 3 >&2")}; echo 4 >&2`,
    gives: { out: `1\n2\n3\n${CREATED_A}4\n` },
  },
  "2>&1 around the whole, which keeps lines whole and each stream in order": {
    script: `${A}; for i in $(seq 100); do echo out-$i; echo err-$i >&2; done`,
    launch: `"$@" 2>&1 | grep -E '^(out|err)-' | sort -s -t - -k 1,1`,
    gives: { out: has("err-99\nerr-100\nout-1\nout-2\n") },
    seen: false,
  },
  "a call whose output is kept or hidden": {
    script: `it=$(${A}); ${B} >/dev/null; echo "[$it]"`,
    gives: { out: "[service/a created]\n" },
  },
  "a background job's, after the script's end": {
    script: `${A}; (${until("go")}; echo late; ${B}; : >done) &`,
    afterwards: async (job) => {
      job.touch("go");
      await job.reaches("done");
      await vi.waitFor(() => expect(job.out()).toContain(CREATED_B), SOON);
    },
    gives: { out: `${CREATED_A}late\n${CREATED_B}` },
  },
});

table("scripts take their own way", {
  "an exit code": { script: `${A}; exit 42`, gives: { ending: 42 } },
  "standard input": {
    script: `read -r first; ${A}; echo "$first"; cat`,
    launch: `printf 'one\\ntwo\\n' | "$@"`,
    gives: { out: `${CREATED_A}one\ntwo\n` },
  },
  "traps in bash": {
    shell: "bash",
    script: `set -e; trap 'echo "error $?"' ERR; trap 'echo left >trap' EXIT; ${A}; ${call("exit 7", "b")}; echo never`,
    gives: { ending: 7, out: `${CREATED_A}error 7\n`, files: { trap: "left\n" } },
  },
  "a call that timeout ends": {
    script: `${A}; ${call(": >ready; exec sleep 30", "b", "timeout 3")} || { echo "undo after $?"; exit 1; }`,
    gives: { ending: 1, out: has("undo after 124") },
  },
  "kill -9 of a call": {
    script: `${A}; ${call(`: >ready; ${until("go")}; : >survived`, "b")} &
      ${until("ready")}; kill -9 $!; wait $!; code=$?; sleep 1; : >go; sleep 0.5; exit $code`,
    gives: { ending: 137, out: CREATED_A },
  },
  "a script in Node": {
    shell: "node",
    script: `const { spawnSync } = require("node:child_process");
      const create = (ACT, options) =>
        spawnSync("kubectl", ["create", "service", "clusterip", "a"], { env: { ...process.env, ACT }, ...options });
      create("echo service/a created", { stdio: "inherit" });
      const { status, stdout, stderr } = create("cat; echo no >&2; exit 5", { input: "in", encoding: "utf8" });
      console.log(status, stdout, stderr);
      process.exitCode = status;`,
    seen: false,
    gives: { ending: 5, out: `${CREATED_A}5 in no\n\n` },
  },
});

table("a signal arrives once", {
  ...Object.fromEntries(
    ["SIGINT", "SIGTERM"].flatMap((heard) => {
      const gives = { ending: 9, files: { heard } };
      const [toPid, toGroup] = [(job) => job.signal(heard), (job) => job.signalGroup(heard)];
      const script = `${A}; echo 'process.exitCode = 9' >>../counter.cjs; exec ${COUNTING}`;
      const calling = `trap : INT TERM; ${A}; ${call(`exec ${COUNTING}`, "b")}; exit 9`;
      return [
        [`${heard} to the process, at the script`, { script, meanwhile: toPid, gives }],
        [`${heard} to the group, at the script`, { script, meanwhile: toGroup, gives }],
        [`${heard} to the group, at a call`, { script: calling, meanwhile: toGroup, gives }],
      ];
    }),
  ),
  "SIGTERM to the process, at a call that has taken the script's place": {
    script: `${A}; echo 'process.exitCode = 9' >>../counter.cjs; export ACT='exec ${COUNTING}'; exec kubectl create service clusterip b`,
    meanwhile: (job) => job.signal("SIGTERM"),
    gives: { ending: 9, files: { heard: "SIGTERM" } },
  },
  "and a script that dies of it is seen to": {
    script: `${A}; : >ready; exec sleep 30`,
    meanwhile: (job) => job.signal("SIGTERM"),
    gives: { ending: "SIGTERM" },
  },
  "and a trap can still make calls": {
    script: `leave() { ${B}; exit 5; }; trap leave TERM; ${A}; : >ready; ${until("never")}`,
    meanwhile: (job) => job.signalGroup("SIGTERM"),
    gives: { ending: 5, out: CREATED_A + CREATED_B },
  },
  "or not at all, under nohup": {
    script: `${call(`: >ready; ${until("go")}`)}; ${B}`,
    launch: 'exec nohup "$@"',
    meanwhile: async (job) => {
      job.signalGroup("SIGHUP");
      await sleep(500);
      job.touch("go");
    },
    gives: { out: CREATED_A + CREATED_B },
  },
});

table("a call has what it would have had", {
  "after the temporary folder is emptied": {
    script: `${A}; rm -rf "$TMPDIR"/* "$TMPDIR"/.[!.]*; ${B}`,
    gives: { out: CREATED_A + CREATED_B },
  },
  "OPENSSL_CONF, which Node cannot read": {
    script: `printf 'nodejs_conf = $ENV::UNSET\\n' >tls.cnf; export OPENSSL_CONF=$PWD/tls.cnf; ${call("echo $OPENSSL_CONF")} >told`,
    gives: { files: { told: `HOME/work/tls.cnf\n${CREATED_A}` } },
  },
  "NODE_OPTIONS, which Node cannot start with": {
    script: `export NODE_OPTIONS='--require ./missing.js'; ${call("echo $NODE_OPTIONS")} >told`,
    gives: { files: { told: `--require ./missing.js\n${CREATED_A}` } },
  },
  "variables with odd names and bytes": {
    // The fake is a program of bash's here, since sh would drop some of these itself.
    shell: "bash",
    script: `printf '#!/bin/bash\\nenv | grep -a ^odd | sort; eval "$ACT"\\n' >"$HOME/bin/kubectl"
      ${call(":", "a", `env odd-dash=1 odd.dot=2 odd_empty= odd_lines=$'a\\nodd' odd_bytes=$'\\xff\\xfe'`)}`,
    launch: `LC_ALL=C exec env odd-outer=é "$@"`,
    gives: {
      out: `odd\nodd-dash=1\nodd-outer=\xc3\xa9\nodd.dot=2\nodd_bytes=\xff\xfe\nodd_empty=\nodd_lines=a\n${CREATED_A}`,
    },
  },
  "and no variable of ours": {
    script: `${call("env | grep -v -e ^_= -e ^SHLVL= | sort")}`,
    gives: { out: has("TMPDIR=HOME/tmp\n") },
  },
  "exported functions": {
    shell: "bash",
    script: `printf '#!/bin/bash\\neval "$ACT"\\n' >"$HOME/bin/kubectl"
      inner() { echo inner; }; export -f inner; ${call("outer; inner")}`,
    launch: 'outer() { echo outer; }; export -f outer; exec "$@"',
    gives: { out: `outer\ninner\n${CREATED_A}` },
  },
  "a limit on open files that the script sets": {
    script: `ulimit -Sn 200; ${call("ulimit -Sn")}`,
    gives: { out: `200\n${CREATED_A}` },
  },
  "a limit on open files from before the run": {
    script: `ulimit -Sn; ${call("ulimit -Sn")}`,
    launch: 'ulimit -n 300; exec "$@"',
    gives: { out: `300\n300\n${CREATED_A}` },
  },
  "a limit on memory, under which Node cannot start": {
    script: `ulimit -v 100000; ${call("ulimit -v")}`,
    gives: { out: `100000\n${CREATED_A}` },
  },
  "a umask": {
    script: `umask; umask 077; ${call("umask")}`,
    launch: 'umask 027; exec "$@"',
    gives: { out: `0027\n0077\n${CREATED_A}` },
  },
  "by a path that is kept until after the run": {
    script: `${A}; ln -s "$(command -v kubectl)" ../kept`,
    launch: `"$@" && ACT='echo "kept $*"' ../kept apply -f a`,
    gives: { out: `${CREATED_A}kept apply -f a\n` },
  },
});

describe.concurrent("beyond what a bare run has", () => {
  const REPORTED = ["--no-wait", "--report", "../report.json"];

  test("standard error stays standard error, with only a secret changed", async (context) => {
    const lines = '\x1b[33mslow\x1b[0m\t mirror\n\npatch -p1 <a.diff\ncache_key=arm-7\n{"zone":"b"}\n';
    const script = `${A}; cat >&2 <<END\n${lines}signed in with $DB_PASSWORD\nEND`;
    const job = begin(context, { script, launch: 'DB_PASSWORD=made-up-for-this exec "$@"' }, REPORTED);
    expect([await job.ended, job.out(), job.err()]).toEqual([0, CREATED_A, has(`${lines}signed in with `)]);
    expect(job.err()).not.toContain("made-up-for-this");
  });

  test("a reader that leaves does not end the deploy half-way", async (context) => {
    const script = `${A}; seq 200000; ${B} && : >done`;
    const job = begin(context, { script, launch: 'set -o pipefail; "$@" | head -n 1' }, REPORTED);
    expect([await job.ended, job.out(), job.files()], job.err()).toEqual([0, CREATED_A, { done: "" }]);
  });

  test("the command outlives a wrapper that is killed, and its output still arrives", async (context) => {
    const script = `${call(`: >ready; ${until("go")}`)}; echo between; echo aside >&2; ${B}; : >done`;
    const job = begin(context, { script }, REPORTED);
    await job.reaches("ready");
    job.signal("SIGKILL");
    await job.ended;
    job.touch("go");
    await job.reaches("done");
    await vi.waitFor(() => expect(job.out()).toBe(`${CREATED_A}between\n${CREATED_B}`), SOON);
  });

  test.for([
    ["a call in a process group of its own", call(`exec ${COUNTING}`, "a", "timeout 30")],
    ["a program in a session of its own", `setsid ${COUNTING} & wait`],
    ["an orphan", `(${COUNTING} &); sleep 30`],
  ])("--timeout reaches %s", async ([, script], context) => {
    const job = begin(context, { script }, [...REPORTED, "--timeout", "6s"]);
    await job.reaches("heard");
    expect([await job.ended, job.report().outcome]).toEqual([1, "Failed"]);
    expect(job.files().heard).toMatch(/^SIG(?:INT|TERM)/);
  });

  const CLEANING = `leave() { trap '' TERM; : >cleaning; ${until("go")}; : >cleaned; exit 5; }; trap leave TERM
    ${A}; : >ready; ${until("never")}`;

  async function cleaningUp(context) {
    const job = begin(context, { script: CLEANING }, REPORTED);
    await job.reaches("ready");
    job.signal("SIGTERM");
    await job.reaches("cleaning");
    await vi.waitFor(() => expect(job.err()).toMatch(/waiting for .*clean/), SOON);
    return job;
  }

  test("a slow clean-up is waited for, and a line says so", async (context) => {
    const job = await cleaningUp(context);
    await sleep(10_500);
    job.touch("go");
    expect([await job.ended, job.files()]).toEqual([5, expect.objectContaining({ cleaned: "" })]);
    expect(JSON.stringify(job.report())).not.toContain("killed");
  });

  test("a second signal kills it, and the report says so", async (context) => {
    const job = await cleaningUp(context);
    await sleep(500);
    job.signal("SIGTERM");
    expect(await job.ended).not.toBe(0);
    const { outcome, errors, warnings = [] } = job.report();
    expect([outcome, [...errors, ...warnings].join("\n")]).toEqual(["Incomplete", has("killed")]);
    job.touch("go");
    await sleep(500);
    expect(job.files()).not.toHaveProperty("cleaned");
  });
});
