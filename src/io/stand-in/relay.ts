/**
 * A program of its own, which a stand-in runs in place of a tool. It runs the real one, passes on its streams, signals
 * and exit unchanged, and gives the wrapper a copy. Whatever becomes of the wrapper, the real program runs.
 */
import { spawn } from "node:child_process";
import { closeSync, fstatSync, statSync, write } from "node:fs";
import { connect } from "node:net";
import { constants } from "node:os";
import { basename } from "node:path";
import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { startGuard } from "../guard.js";
import { openPipes } from "../pipe.js";
import { type FromWrapper, type Interest, onMessage, PATIENCE_MS, type Stream, send } from "./protocol.js";

const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;
/** Past this much unsent, the wrapper is taken to have stalled. */
const MAX_UNSENT = 64 << 20;
/** How long what the program started may keep its output open in silence, after it has exited. */
const LINGER_MS = 200;

const [address = "", descriptors = "", ignoredMask = "", ...rest] = process.argv.slice(2);
const words = rest.slice(rest.indexOf("--") + 1);
const env = { ...process.env };
// Variables such as NODE_OPTIONS were kept from this process and passed as arguments. The real program gets them back.
for (const variable of rest.slice(0, rest.indexOf("--")))
  env[variable.replace(/=.*/s, "")] = variable.replace(/^\w+=/, "");
process.title = basename(words[0] ?? "");
// Node forgets which signals it was started to ignore, as by `nohup` or `trap '' TERM`.
const ignored = SIGNALS.filter((it) => (Number.parseInt(ignoredMask.slice(-8), 16) >> (constants.signals[it] - 1)) & 1);
for (const signal of ignored) process.on(signal, () => {});

const [stdout, stderr, nowhere] = [fstatSync(1), fstatSync(2), statSync("/dev/null")];
const isSame = (a: typeof stdout, b: typeof stdout): boolean => a.dev === b.dev && a.ino === b.ino;

const wrapper = connect(address).on("error", () => {});
const discarded = [isSame(stdout, nowhere) && "stdout", isSame(stderr, nowhere) && "stderr"].filter(
  Boolean,
) as Stream[];
send(wrapper, { call: { words, cwd: workingFolder(), env, discarded } });

/** Hears the wrapper's answer: `undefined` if it has gone, and `late` if it is silent. */
let awaiting: ((answer: Interest | "late" | undefined) => void) | undefined = (answer) =>
  run(answer === "late" ? "output" : (answer ?? "none"));
const answer: NonNullable<typeof awaiting> = (it) => {
  const listener = awaiting;
  awaiting = undefined;
  listener?.(it);
};
const patience = setTimeout(() => answer("late"), PATIENCE_MS);
onMessage<FromWrapper>(wrapper, (message) => (message === "busy" ? patience.refresh() : answer(message)));
wrapper.on("close", () => answer(undefined));

/** The last signal that the program was sent, and does not ignore. */
let received: NodeJS.Signals | null = null;

function run(interest: Interest): void {
  const output = interest === "none" ? "inherit" : "pipe";
  const inherited = descriptors.split(" ").map(Number);
  const others = Array.from({ length: Math.max(2, ...inherited) - 2 }, (_, i) =>
    inherited.includes(i + 3) ? i + 3 : "ignore",
  );
  // After `2>&1`, the two streams keep their order only if they share one pipe.
  const merged = output === "pipe" && isSame(stdout, stderr);
  const traps = ignored.map((it) => `trap '' ${constants.signals[it]}; `).join("");
  const launcher = merged || traps ? ["/bin/sh", "-c", `${traps}exec "$0" "$@"${merged ? " 2>&1" : ""}`] : [];
  const [program = "", ...args] = [...launcher, ...words];
  const pipes = output === "pipe" ? openPipes() : [];
  // Ctrl-C signals the script's whole process group. In a group of its own, the program gets it once, from us, and not
  // twice.
  const child = spawn(program, args, {
    env,
    detached: true,
    stdio: [interest === "all" ? "pipe" : "inherit", pipes[0]?.fd ?? output, pipes[1]?.fd ?? output, ...others],
  });
  for (const { fd } of pipes) closeSync(fd);
  const forward = (signal: (typeof SIGNALS)[number]): void => {
    if (!ignored.includes(signal)) received = signal;
    child.kill(signal);
  };
  for (const signal of SIGNALS) process.on(signal, forward);
  const guard = child.pid ? startGuard(child.pid) : undefined;

  if (child.stdin) {
    child.stdin.on("error", () => {});
    process.stdin
      .on("data", (bytes: Buffer) => copy("stdin", bytes))
      .on("end", () => copy("stdin"))
      .on("error", () => child.stdin?.end())
      .pipe(child.stdin);
  }
  const [out, err] = [pipes[0]?.source ?? child.stdout, pipes[1]?.source ?? child.stderr];
  const outputs = [out && pass("stdout", out, 1), err && pass("stderr", err, 2)];

  child.on("error", (error) => write(2, `${words[0]}: ${error.message}\n`, () => leave(126, null)));
  child.on("exit", async (code, signal) => {
    guard?.kill("SIGKILL");
    for (const it of SIGNALS) process.off(it, forward);
    await Promise.all(outputs.map((drained) => drained?.()));
    leave(code, signal);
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
      await put(fd, bytes);
      writing = false;
      silence?.refresh();
    }
    // If the reader has gone, the loop closes the source, and the program finds that out at its next write.
  })().catch(() => {});
  return () => {
    silence = setTimeout(() => writing || source.destroy(), LINGER_MS);
    return passing;
  };
}

/** `process.stdout` would change the mode of a pipe that the script shares, and hold up signals while that is full. */
async function put(fd: number, bytes: Buffer): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    try {
      done += (await promisify(write)(fd, bytes, done)).bytesWritten;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  }
}

/** Waits for the wrapper first, which may still need a file that the script's next line removes. */
function leave(code: number | null, signal: NodeJS.Signals | null): void {
  const die = (): void => {
    if (signal && signal !== "SIGKILL") {
      // Node ignores SIGPIPE until a listener has come and gone.
      const ignore = (): void => {};
      process.on(signal, ignore).off(signal, ignore);
    }
    if (signal) process.kill(process.pid, signal);
    process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]);
  };
  if (wrapper.destroyed) die();
  // `kubectl wait` catches a signal and exits with 1. It was interrupted all the same.
  send(wrapper, { exit: code && received ? { code: null, signal: received } : { code, signal } });
  const wait: NonNullable<typeof awaiting> = (it) => {
    if (it === undefined || it === "late") die();
    else awaiting = wait;
  };
  awaiting = wait;
  patience.refresh();
}

function workingFolder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    // The script has removed the folder that it is in.
    return undefined;
  }
}
