/**
 * A program of its own, which a stand-in runs in place of a tool. It runs the real one, passes on its streams, signals
 * and exit unchanged, and gives the wrapper a copy. Whatever becomes of the wrapper, the real program runs.
 */
import { spawn } from "node:child_process";
import { closeSync, fstatSync, write } from "node:fs";
import { connect } from "node:net";
import { constants } from "node:os";
import { basename, dirname } from "node:path";
import type { Readable } from "node:stream";
import { attempt } from "../../core/attempt.js";
import { openPipes } from "../pipe.js";
import { familyOf, signalEach, Witness } from "../processes.js";
import { isSameFile, writeInBackground } from "../system.js";
import { address, commandLine, descriptors, env, ignored, SIGNALS, words } from "./launch.js";
import { type Answer, type FromWrapper, onMessage, PATIENCE_MS, type Stream, send } from "./protocol.js";

/** Past this much unsent, the wrapper is taken to have stalled. */
const MAX_UNSENT = 64 << 20;
/** How long what the program started may keep its output open in silence, after it has exited. */
const LINGER_MS = 200;

const nothing = (): void => {};
process.title = basename(words[0] ?? "");
for (const signal of ignored) process.on(signal, nothing);

const files = { stdout: fstatSync(1), stderr: fstatSync(2) };
const wrapper = connect(address).on("error", nothing);
const discarded = (["stdout", "stderr"] as const).filter((it) => isSameFile(files[it], "/dev/null"));
// The script may have removed the folder that it is in.
send(wrapper, { call: { words, cwd: attempt(process.cwd), env, discarded, sentAt: Date.now() } });

/** What is done once the wrapper has gone, or has been silent for too long. At first, the program is started. */
let withoutWrapper = (): void => run(wrapper.destroyed ? "none" : "output");
let interrupt = nothing;
let started = false;
const patience = setTimeout(() => withoutWrapper(), PATIENCE_MS);
wrapper.on("close", () => withoutWrapper());
onMessage<FromWrapper>(wrapper, (message) => {
  if (message === "busy") patience.refresh();
  else if (message === "interrupt") interrupt();
  else if (typeof message === "string") run(message);
  else if (!started) refuse(message.refusal);
});

/** The last signal that the program was sent, and does not ignore. */
let received: NodeJS.Signals | null = null;

function refuse(message: string): void {
  started = true;
  write(2, `kube-progress: ${message}\n`, () => process.exit(2));
}

function run(interest: Extract<Answer, string>): void {
  if (started) return;
  started = true;
  const output = interest === "none" ? "inherit" : "pipe";
  const others = Array.from({ length: Math.max(2, ...descriptors) - 2 }, (_, i) =>
    descriptors.includes(i + 3) ? i + 3 : "ignore",
  );
  // After `2>&1`, the two streams keep their order only if they share one pipe.
  const [program = "", ...args] = commandLine(output === "pipe" && isSameFile(files.stdout, files.stderr));
  const pipes = output === "pipe" ? openPipes(dirname(address)) : [];
  const forward = (signal: NodeJS.Signals): void => {
    if (!ignored.includes(signal)) received = signal;
    witness.ifSentToUsAlone(signal, () => child.kill(signal));
  };
  for (const signal of SIGNALS) process.on(signal, forward);
  const child = spawn(program, args, {
    env,
    stdio: [interest === "all" ? "pipe" : "inherit", pipes[0]?.fd ?? output, pipes[1]?.fd ?? output, ...others],
  });
  for (const fd of pipes.flatMap((it) => [it.fd, it.spare])) closeSync(fd);
  // SIGKILL cannot be forwarded, so the witness does that.
  const witness = new Witness(child.pid ? `kill -9 ${child.pid}` : undefined);

  let interrupted = false;
  interrupt = (): void => {
    interrupted = true;
    // A shell's background jobs ignore SIGINT.
    received = ignored.includes("SIGINT") ? "SIGTERM" : "SIGINT";
    signalEach(familyOf(child.pid ? [child.pid] : []), received);
  };

  if (child.stdin) {
    child.stdin.on("error", nothing);
    process.stdin
      .on("data", (bytes: Buffer) => copy("stdin", bytes))
      .on("end", () => copy("stdin"))
      .on("error", () => child.stdin?.end())
      .pipe(child.stdin);
  }
  const [out, err] = [pipes[0]?.source ?? child.stdout, pipes[1]?.source ?? child.stderr];
  const outputs = [out && pass("stdout", out, 1), err && pass("stderr", err, 2)];

  child.on("error", (error) => write(2, `${words[0]}: ${error.message}\n`, () => process.exit(126)));
  child.on("exit", async (code, signal) => {
    witness.dismiss();
    interrupt = nothing;
    for (const it of SIGNALS) process.off(it, forward);
    await Promise.all(outputs.map((drained) => drained?.()));
    // `kubectl wait` catches a signal and exits with 1. It was interrupted all the same.
    send(wrapper, { exit: code && received ? { code: null, signal: received } : { code, signal } });
    // A shell or `make` that sees a call die of SIGINT may stop too, and the script's own answer would not run.
    if (interrupted && signal) leave(1, null);
    else leave(code, signal);
  });
}

function copy(stream: Stream, bytes?: Buffer): void {
  if (wrapper.writableLength > MAX_UNSENT) wrapper.destroy();
  send(wrapper, { stream, data: bytes?.toString("base64") });
}

/** Copies an output stream to the wrapper, and then to the script. Returns a function that waits for its end. */
function pass(stream: Stream, source: Readable, fd: number): () => Promise<void> {
  let writing = false;
  let silence: NodeJS.Timeout | undefined;
  const passing = (async () => {
    for await (const bytes of source) {
      copy(stream, bytes);
      writing = true;
      await writeInBackground(fd, bytes);
      writing = false;
      silence?.refresh();
    }
    // If the reader has gone, the loop closes the source, and the program finds that out at its next write.
  })().catch(nothing);
  return () => {
    silence = setTimeout(() => writing || source.destroy(), LINGER_MS);
    return passing;
  };
}

/** Waits for the wrapper first, which may still need a file that the script's next line removes. */
function leave(code: number | null, signal: NodeJS.Signals | null): void {
  const die = (): void => {
    // Node ignores SIGPIPE until a listener has come and gone.
    if (signal && signal !== "SIGKILL") process.on(signal, nothing).off(signal, nothing);
    if (signal) process.kill(process.pid, signal);
    process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]);
  };
  if (wrapper.destroyed) die();
  withoutWrapper = die;
  patience.refresh();
}
