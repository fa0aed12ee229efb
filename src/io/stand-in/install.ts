import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { lstatSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fingerprint } from "../../core/text.js";
import { type ChildOptions, IS_POSIX } from "../child.js";
import { isInAnyEnvironment } from "../processes.js";
import { findProgram } from "../system.js";
import { type Program, RELAY, type Shell, SOCKET, scriptFor } from "./script.js";
import { listenTo, type SeenCall } from "./seen-call.js";

/** The bundle of `relay.ts`, put here by the build. */
declare const RELAY_SCRIPT: string;

export interface StandIns {
  /** The folder to put first on the script's PATH. No other run has the same. */
  folder: string;
  /** Settles once each call that has begun is known, and so is the start of what it has printed. */
  hearAll(): Promise<void>;
  /** Hears of the calls that have been made so far. Later ones go straight to the real programs. */
  close(): Promise<void>;
  /** Lets go of the calls that are still running. */
  release(): void;
}

/** Systems cut a socket's path at 104 or 108 bytes. */
const MAX_HOME_PATH = 80;
/** How long the jobs that a script has left in the background get to reach a stand-in. */
const STARTING_MS = process.platform === "linux" ? 2000 : 500;
const POLL_MS = 50;

/**
 * Makes a stand-in for each of these programs that is installed. They hold no data: calls are told over a socket.
 * They stay after the run, since a script may keep the path of one. Rejects if they cannot be set up here.
 */
export async function installStandIns(
  programs: readonly Program[],
  process: ChildOptions,
  onCall: (call: SeenCall) => void,
): Promise<StandIns> {
  const shell = findShell();
  const files = new Map([[RELAY, RELAY_SCRIPT]]);
  for (const program of programs) {
    const real = findProgram(program.name, process);
    if (real) files.set(program.name, scriptFor(program, real, shell));
  }
  const folder = inFirstHome(process, (home) => {
    const link = join(home, uniqueName());
    symlinkSync(basename(writeFolder(home, files)), link);
    return link;
  });

  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    listenTo(socket, onCall);
  });
  const address = folder + SOCKET;
  await once(server.listen(address), "listening");
  // Connections are served in order, so once one of our own has been through, no call is left in the queue.
  const hearAll = async (): Promise<void> => {
    await once(connect(address).end().resume(), "close").catch(() => {});
  };
  return {
    folder,
    hearAll,
    async close() {
      // A script that ends in `kubectl apply … &` has exited before that call could say so.
      for (let waited = 0; waited < STARTING_MS && isInAnyEnvironment(folder); waited += POLL_MS) await sleep(POLL_MS);
      await hearAll();
      server.close();
    },
    release() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/**
 * Bash comes first, since it passes on a variable such as `a-b` by itself, and with it an exported function. Its `-p` keeps
 * the script's `BASH_ENV`, options and functions from acting on the stand-in.
 */
function findShell(): Shell {
  const bash = IS_POSIX && (findProgram("/bin/bash", {}) ?? findProgram("bash", {}));
  const [program = "", ...options] = bash ? [bash, "-p"] : ["/bin/sh"];
  const probe = spawnSync(program, [...options, "-c", "command -p cat <(ulimit -a)"], { env: {}, encoding: "utf8" });
  if (probe.status !== 0) throw new Error("they need bash, or BusyBox's sh");
  return { words: [program, ...options], limits: probe.stdout.trimEnd() };
}

/**
 * Tries `use` on folders that only this user can open, until one works. They are hidden, and the temporary folder comes
 * last, because scripts empty it.
 */
function inFirstHome({ env = process.env }: ChildOptions, use: (home: string) => string): string {
  const uid = process.getuid?.();
  const cache = env.XDG_CACHE_HOME || (env.HOME && join(env.HOME, ".cache"));
  let trouble: unknown;
  for (const parent of ["/var/tmp", cache || [], env.TMPDIR || tmpdir()].flat()) {
    const home = resolve(parent, `.kube-progress-${uid}`);
    try {
      if (Buffer.byteLength(home) > MAX_HOME_PATH || home.includes(delimiter))
        throw new Error(`${home} is no use on a PATH`);
      mkdirSync(home, { recursive: true, mode: 0o700 });
      const stats = lstatSync(home);
      if (!stats.isDirectory() || stats.uid !== uid || stats.mode & 0o077) throw new Error(`${home} is not private`);
      return use(home);
    } catch (error) {
      trouble = error;
    }
  }
  throw trouble;
}

/** Runs with the same programs share a folder. Each file is replaced whole, since another run may be using it. */
function writeFolder(home: string, files: ReadonlyMap<string, string>): string {
  const folder = join(home, `programs-${(fingerprint([...files].join()) >>> 0).toString(16)}`);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of files) {
    const draft = join(folder, `.${uniqueName()}`);
    writeFileSync(draft, text, { mode: 0o700 });
    renameSync(draft, join(folder, name));
  }
  if (!findProgram(join(folder, RELAY), {})) throw new Error(`programs cannot be run from ${home}`);
  return folder;
}

function uniqueName(): string {
  return randomBytes(6).toString("hex");
}
