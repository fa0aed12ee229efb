import { execFileSync } from "node:child_process";
import { constants, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A real pipe for a child's output. Close `fd` and `spare` once they have been handed over. */
export interface Pipe {
  /** The end to write to. */
  fd: number;
  source: Socket;
  /** A second reading end, which blocks as ordinary programs expect. */
  spare: number;
}

/**
 * Node's pipes are sockets. On Linux a program cannot open one as `/dev/stderr`, and gets an error in place of SIGPIPE
 * when its reader leaves. These are two real ones, whose paths exist only for a moment. Gives none if they cannot be made.
 */
export function openPipes(folder: string = tmpdir()): Pipe[] {
  if (process.platform !== "linux") return [];
  const paths = [1, 2].map((fd) => join(folder, `kube-progress-${process.pid}-${process.hrtime.bigint()}-${fd}`));
  try {
    execFileSync("mkfifo", ["-m", "600", ...paths], {
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      stdio: "ignore",
    });
    return paths.map((path) => {
      const source = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
      return { source, fd: openSync(path, constants.O_WRONLY), spare: openSync(path, constants.O_RDONLY) };
    });
  } catch {
    return [];
  } finally {
    for (const path of paths) rmSync(path, { force: true });
  }
}
