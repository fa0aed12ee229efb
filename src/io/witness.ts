import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** `timeout` signals its child and then its whole group. Both arrive within this time, and count as one. */
const TOGETHER_MS = 50;

export interface Witness {
  /** Calls `forward` if a signal that this process has just received was not sent to its whole process group. */
  ifSentToUsAlone(signal: NodeJS.Signals, forward: () => void): void;
  dismiss(): void;
}

/**
 * A child shares our process group, so Ctrl-C reaches it by itself, while `kill PID` must be forwarded. Node does not
 * say which of the two a signal was. So an idle shell sits in the group too: if the signal has ended it, the child has
 * had it as well. The shell runs `onOurDeath` if this process is killed.
 */
export function startWitness(onOurDeath = ":"): Witness {
  const witnessed = new Set<NodeJS.Signals>();
  const inQuestion = new Set<NodeJS.Signals>();
  let dismissed = false;

  /** Returns a function that ends the shell, and settles once it is known whether a signal came first. */
  const post = (): (() => Promise<void>) => {
    const script = `ulimit -c 0; read _ || ${onOurDeath}`;
    const shell = spawn("/bin/sh", ["-c", script], { cwd: "/", env: {}, stdio: ["pipe", "ignore", "ignore"] });
    const ended = new Promise<void>((resolve) => {
      shell.on("error", () => resolve());
      shell.on("exit", (_, signal) => {
        if (signal) witnessed.add(signal);
        if (!dismissed) relieve = post();
        resolve();
      });
    });
    shell.stdin?.on("error", () => {});
    return () => {
      shell.stdin?.end("\n");
      return ended;
    };
  };
  let relieve = post();

  return {
    async ifSentToUsAlone(signal, forward) {
      if (inQuestion.has(signal)) return;
      inQuestion.add(signal);
      await sleep(TOGETHER_MS);
      await relieve();
      inQuestion.delete(signal);
      if (!witnessed.delete(signal)) forward();
    },
    dismiss() {
      dismissed = true;
      relieve();
    },
  };
}
