import { type ChildProcess, spawn } from "node:child_process";

/**
 * Starts a shell that kills a process group if this process dies first. No handler of ours runs on SIGKILL, so it
 * waits for its input to close. Kill it once the group may live on.
 */
export function startGuard(group: number): ChildProcess {
  const script = 'read _; kill -s KILL -- "-$0"';
  return spawn("/bin/sh", ["-c", script, String(group)], { detached: true, stdio: ["pipe", "ignore", "ignore"] }).on(
    "error",
    () => {},
  );
}
