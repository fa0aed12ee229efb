import { once } from "node:events";
import { accessSync, constants, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ChildOptions } from "../child.js";
import { isInAnyEnvironment } from "../processes.js";
import { type Program, scriptFor } from "./script.js";
import type { SeenCall } from "./seen-call.js";
import { listenTo } from "./seen-call.js";

/** The bundle of `relay.ts`, put here by the build. */
declare const RELAY_SCRIPT: string;

export interface StandIns {
  /** The environment for the script. */
  env: NodeJS.ProcessEnv;
  /** Hears of the calls that have been made so far. Later ones go straight to the real programs. */
  close(): Promise<void>;
  /** Lets go of the calls that are still running, and cleans up. */
  remove(): void;
}

/** Systems cut a socket's path at 104 or 108 bytes. */
const MAX_TEMP_PATH = 60;
/** How long the jobs that a script has left in the background get to reach a stand-in. */
const STARTING_MS = process.platform === "linux" ? 2000 : 500;
const POLL_MS = 50;

/**
 * Puts a stand-in for each of these programs that is installed in a folder that only this user can open. It holds no
 * data: calls are told over a socket. Rejects if that cannot be done here.
 */
export async function installStandIns(
  programs: readonly Program[],
  { cwd = ".", env = process.env }: ChildOptions,
  onCall: (call: SeenCall) => void,
): Promise<StandIns> {
  if (process.platform === "win32") throw new Error("they need a POSIX shell");
  const temp = resolve(env.TMPDIR || tmpdir());
  const usable = Buffer.byteLength(temp) <= MAX_TEMP_PATH && !temp.includes(delimiter);
  const folder = mkdtempSync(join(usable ? temp : "/tmp", "kube-progress-"));
  const paths = { folder, socket: join(folder, ".socket"), relay: join(folder, ".relay.cjs") };
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    listenTo(socket, onCall);
  });
  const close = async (): Promise<void> => {
    // A script that ends in `kubectl apply … &` has exited before that call could say so.
    for (let waited = 0; waited < STARTING_MS && isInAnyEnvironment(folder); waited += POLL_MS) await sleep(POLL_MS);
    // Connections are taken in order, so once one of our own has been through, no call is left in the queue.
    await once(connect(paths.socket).end().resume(), "close").catch(() => {});
    server.close();
  };
  const remove = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
    // A job that was left in the background may yet call a stand-in, by the path that its shell remembers.
    if (!isInAnyEnvironment(folder)) rmSync(folder, { recursive: true, force: true });
  };

  try {
    const searched = (env.PATH ?? "").split(delimiter).map((it) => resolve(cwd, it));
    writeFileSync(paths.relay, RELAY_SCRIPT);
    for (const program of programs) {
      const real = searched.map((it) => join(it, program.name)).find(isProgram);
      if (!real) continue;
      const path = join(folder, program.name);
      writeFileSync(path, scriptFor(program, { ...paths, real }), { mode: 0o700 });
      if (!isProgram(path))
        throw new Error(`programs cannot be run from ${dirname(folder)}; set TMPDIR to another folder`);
    }
    await once(server.listen(paths.socket), "listening");
  } catch (error) {
    remove();
    throw error;
  }
  return { env: env.PATH ? { ...env, PATH: folder + delimiter + env.PATH } : env, close, remove };
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
