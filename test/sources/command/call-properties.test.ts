/**
 * What holds of `run` whatever a command does. The test plays the command and its stand-ins, since real processes would
 * leave the order of their output to chance.
 */
import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { runApplier } from "kube-progress/node";
import { lastValueFrom, ReplaySubject, Subject } from "rxjs";
import { afterEach, expect, test, vi } from "vitest";
import * as commands from "../../../src/io/command.js";
import * as standIns from "../../../src/io/stand-in/install.js";
import { seeded } from "../../support/generated.js";
import { summary } from "../../support/reports.js";

afterEach(() => vi.restoreAllMocks());

const env = { PATH: "/no/programs", HOME: "/no/home", KUBECONFIG: "/no/kubeconfig" };
const STREAMS = ["stdout", "stderr"];
const WELL = { code: 0, signal: null };
const ABSENT = 'Error from server (NotFound): deployments.apps "web" not found\n';
const WAITING = 'Waiting for deployment "web" rollout to finish: 0 of 1 updated replicas are available...\n';

/** Each is a command line, its standard output, and its standard error if it fails. */
const CALLS = [
  ["kubectl apply -f a.yaml", "service/web created\ndeployment.apps/web configured\n"],
  ["kubectl apply -n other -f a.yaml", "service/web created\ndeployment.apps/web configured\n"],
  ["kubectl apply -f b.yaml", "configmap/b created\n", 'The Service "b" is invalid: spec.ports: Required value\n'],
  ["kubectl apply -f b.yaml", "configmap/b unchanged\nservice/b created\n"],
  ["kubectl apply -f c.yaml --dry-run=server", "service/c created (server dry run)\n"],
  ["kubectl create namespace shop", "", 'Error from server (AlreadyExists): namespaces "shop" already exists\n'],
  ["kubectl delete deployment web", 'deployment.apps "web" deleted\n'],
  ["kubectl delete deployment web", "", ABSENT],
  ["kubectl label service web a=b", "service/web labeled\n"],
  ["kubectl set image deployment/web a=b", "deployment.apps/web image updated\n"],
  ["kubectl rollout restart deployment/web", "", ABSENT],
  ["kubectl rollout status deployment/web", ""],
  ["kubectl rollout status deployment/web", `${WAITING}deployment "web" successfully rolled out\n`],
  ["kubectl rollout status deployment/web", WAITING, "error: timed out waiting for the condition\n"],
  ["kubectl wait --for=condition=Complete job/a", "job.batch/a condition met\n"],
  ["kubectl wait --for=condition=Failed job/a", "", "error: timed out waiting for the condition on jobs/a\n"],
  ["helm uninstall shop", 'release "shop" uninstalled\n'],
  ["helm upgrade shop chart", "", "Error: UPGRADE FAILED: context deadline exceeded\n"],
].map(([line, stdout, stderr = ""]) => ({ words: line.split(" "), stdout, stderr }));

const anyCall = fc.constantFrom(...CALLS);
const anyCalls = fc.array(anyCall, { maxLength: 4 });

/** Runs a command that `play` plays: it writes to the streams that it is given, and returns the exit. */
function run(words, play, options) {
  vi.spyOn(commands, "startCommand").mockImplementation(async () => {
    const streams = { stdout: new ReplaySubject(), stderr: new ReplaySubject() };
    const exit = turn()
      .then(() => play(streams))
      .finally(() => STREAMS.forEach((it) => void streams[it].complete()));
    return { ...streams, exit, signal() {}, forward() {} };
  });
  return lastValueFrom(runApplier(words, { env, wait: false, ...options }));
}

/**
 * Runs a script that makes these calls, and passes their output on. Each of `moves` lets the next message of the call's
 * relay arrive, lets some bytes of the script's output arrive, or lets a turn of the event loop go by. With none, each
 * call is heard to its end before the script is.
 */
function runScript(calls, { exit = WELL, moves = [], ownOutput = "", ...options } = {}) {
  let [onCall, heard] = [undefined, Promise.resolve()];
  vi.spyOn(standIns, "installStandIns").mockImplementation(async (_programs, _process, listener) => {
    onCall = listener;
    return { folder: "/stand-ins", hearAll: () => heard, close: () => heard, release() {} };
  });
  const unread = { stdout: ownOutput, stderr: "" };
  let played = 0;

  async function play(own) {
    const pass = (stream, size) => {
      if (unread[stream]) own[stream].next(Buffer.from(unread[stream].slice(0, size)));
      unread[stream] = unread[stream].slice(size);
    };
    for (const call of calls) {
      const relay = relayOf(call, onCall);
      heard = relay.heard;
      for (const it of STREAMS) unread[it] += call[it];
      while (relay.messages.length > 0) {
        const move = moves[played++] ?? "relay";
        if (move === "relay") relay.messages.shift()();
        else if (move === "turn") await turn();
        else pass(...move);
      }
      await relay.released;
    }
    for (const it of STREAMS) pass(it, Infinity);
    return exit;
  }
  return run(["./deploy.sh"], play, options);
}

/** What a call's relay says, in its order. `heard` settles once the start of each stream has been said. */
function relayOf(call, onCall) {
  const streams = { stdin: new Subject(), stdout: new Subject(), stderr: new Subject() };
  const settle = {};
  const [heard, exit, released] = ["heard", "exit", "release"].map(
    (name) => new Promise((resolve) => Object.assign(settle, { [name]: resolve })),
  );
  const say = (from, to) =>
    STREAMS.filter((it) => call[it]).map((it) => () => streams[it].next(Buffer.from(call[it].slice(from, to))));
  const messages = [
    () => onCall({ words: call.words, env, discarded: [], streams, exit, start() {}, release: settle.release }),
    ...say(0, 9),
    settle.heard,
    ...say(9, 30),
    ...say(30),
    () => {
      for (const it of Object.values(streams)) it.complete();
      settle.exit({ code: call.stderr ? 1 : 0, signal: null });
    },
  ];
  return { messages, heard, released };
}

const anyFailure = fc.oneof(
  fc.record({
    code: fc.oneof(fc.constantFrom(1, 2, 3, 124), fc.integer({ min: 1, max: 255 })),
    signal: fc.constant(null),
  }),
  fc.record({ code: fc.constant(null), signal: fc.constantFrom("SIGTERM", "SIGKILL") }),
);
const anyOptions = fc.constantFrom({}, { wait: true }, { intercept: false }, { observe: false });

test("a tool that exits with a failure is never Succeeded, whatever it printed", async () => {
  const direct = (call, exit, options) =>
    run(
      call.words,
      (streams) => {
        for (const it of STREAMS) streams[it].next(Buffer.from(call[it]));
        return exit;
      },
      options,
    );
  expect((await direct(CALLS[0], WELL)).outcome).toBe("Succeeded");
  const property = fc.asyncProperty(anyCall, anyFailure, anyOptions, async (call, exit, options) => {
    expect((await direct(call, exit, options)).outcome).toMatch(/Failed|Incomplete/);
  });
  await fc.assert(property, seeded(150));
});

test("nor is a script, whatever its calls did", async () => {
  expect((await runScript([CALLS[0]])).outcome).toBe("Succeeded");
  const property = fc.asyncProperty(anyCalls, anyFailure, fc.boolean(), async (calls, exit, wait) => {
    expect((await runScript(calls, { exit, wait })).outcome).toMatch(/Failed|Incomplete/);
  });
  await fc.assert(property, seeded(100));
});

test("the order in which a call's output and its script's arrive changes nothing", async () => {
  const anyMove = fc.oneof(
    fc.constantFrom("relay", "turn", "turn"),
    fc.tuple(fc.constantFrom(...STREAMS), fc.integer({ min: 1, max: 120 })),
  );
  const anyMoves = fc.array(anyMove, { minLength: 20, maxLength: 120, size: "max" });
  // The second is the line of a command that went round the stand-ins.
  const anyOwnOutput = fc.constantFrom("deploying\n", "service/unseen created\n");
  const gistOf = (report) => {
    const { outcome, errors } = report;
    // The observer finds that there is no cluster only if a real timer fires while a wait is open.
    const warnings = report.warnings?.filter((it) => !it.startsWith("cannot ask the cluster"));
    return { outcome, errors, warnings, operations: summary(report).sort() };
  };
  const property = fc.asyncProperty(anyCalls, anyOwnOutput, anyMoves, async (calls, ownOutput, moves) => {
    const inOrder = gistOf(await runScript(calls, { ownOutput }));
    expect(gistOf(await runScript(calls, { ownOutput, moves }))).toEqual(inOrder);
  });
  await fc.assert(property, seeded(150));
});
