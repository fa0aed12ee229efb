import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** `timeout` signals its child and then its whole group. Both arrive within this time, and count as one. */
const TOGETHER_MS = 50;

/**
 * A child shares our process group, so Ctrl-C reaches it by itself, while `kill PID` must be forwarded. Node does not
 * say which of the two a signal was. So an idle shell sits in the group too: if the signal has ended it, the child has
 * had it as well. The shell runs `onOurDeath` if this process is killed.
 */
export class Witness {
  readonly #witnessed = new Set<NodeJS.Signals | null>();
  readonly #inQuestion = new Set<NodeJS.Signals>();
  #dismissed = false;
  /** Ends the shell, and settles once it is known whether a signal came first. */
  #relieve: () => Promise<unknown>;

  constructor(private readonly onOurDeath = ":") {
    this.#relieve = this.#post();
  }

  /** Calls `forward` if a signal that this process has just received was not sent to its whole process group. */
  async ifSentToUsAlone(signal: NodeJS.Signals, forward: () => void): Promise<void> {
    if (this.#inQuestion.has(signal)) return;
    this.#inQuestion.add(signal);
    await sleep(TOGETHER_MS);
    await this.#relieve();
    this.#inQuestion.delete(signal);
    if (!this.#witnessed.delete(signal)) forward();
  }

  dismiss(): void {
    this.#dismissed = true;
    this.#relieve();
  }

  #post(): () => Promise<unknown> {
    const script = `ulimit -c 0; read _ || ${this.onOurDeath}`;
    const shell = spawn("/bin/sh", ["-c", script], { cwd: "/", env: {}, stdio: ["pipe", "ignore", "ignore"] });
    shell.on("exit", (_, signal) => {
      this.#witnessed.add(signal);
      if (!this.#dismissed) this.#relieve = this.#post();
    });
    const ended = new Promise((resolve) => shell.on("exit", resolve).on("error", resolve));
    shell.stdin?.on("error", () => {});
    return () => {
      shell.stdin?.end("\n");
      return ended;
    };
  }
}
