/** Finds and signals the processes that a command has started, whatever process group they are in. */
import { execFileSync, spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt } from "../core/attempt.js";
import { isSameFile } from "./system.js";

/** How to recognise a process whose parent has ended. Only Linux shows either. */
export interface Marks {
  /** Text in its environment. */
  environment?: string;
  /** The pipes that may be its output. */
  pipes?: readonly Stats[];
}

const HAS_PROC = existsSync("/proc/self/status");

/** Those of these processes that are running, those with one of the marks, and all their descendants. Parents come first. */
export function familyOf(pids: readonly number[], marks: Marks = {}): number[] {
  const parents = new Map(listProcesses());
  const all = [...parents.keys()];
  const family = new Set([...all.filter((pid) => pids.includes(pid)), ...all.filter((pid) => hasMark(pid, marks))]);
  for (const member of family) for (const [pid, parent] of parents) if (parent === member) family.add(pid);
  return [...family];
}

/** Whether any process may have this text in its environment. Only Linux can rule that out. */
export function isInAnyEnvironment(environment: string): boolean {
  return !HAS_PROC || pidsInProc().some((pid) => hasMark(pid, { environment }));
}

/** What Linux says of a process. Empty on other systems, and once it has ended. */
export function statusOf(pid: number): string {
  return attempt(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "";
}

export function ignores(status: string, signal: NodeJS.Signals): boolean {
  const mask = /^SigIgn:\s+(\w+)/m.exec(status)?.[1] ?? "0";
  return ((Number.parseInt(mask.slice(-8), 16) >> (constants.signals[signal] - 1)) & 1) === 1;
}

/** A process that has ended meanwhile, or is another user's, is passed over. */
export function signalEach(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) attempt(() => process.kill(pid, signal));
}

function hasMark(pid: number, { environment, pipes = [] }: Marks): boolean {
  if (environment && attempt(() => readFileSync(`/proc/${pid}/environ`).includes(environment))) return true;
  return pipes.some((pipe) => [1, 2].some((fd) => isSameFile(`/proc/${pid}/fd/${fd}`, pipe)));
}

/** Each with its parent. Zombies are left out, since they have ended. A container often has no `ps`, and only Linux has /proc. */
function listProcesses(): [pid: number, parent: number][] {
  const [texts, form] = HAS_PROC
    ? [pidsInProc().map(statusOf), /\nState:\s+[^Z\s].*\nPid:\s+(\d+)\nPPid:\s+(\d+)/s]
    : [attempt(() => `${execFileSync("ps", ["-Ao", "stat=,pid=,ppid="])}`.split("\n")) ?? [], /^[^Z]\S* +(\d+) +(\d+)/];
  const found = texts.map((text) => form.exec(text)).filter((it) => it !== null);
  return found.map(([, pid, parent]) => [Number(pid), Number(parent)]);
}

function pidsInProc(): number[] {
  return readdirSync("/proc").map(Number).filter(Boolean);
}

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
