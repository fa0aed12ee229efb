/** Finds and signals the processes that a command has started, whatever process group they are in. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { constants } from "node:os";
import { attempt } from "../core/attempt.js";
import { isSameFile } from "./system.js";

export interface Process {
  pid: number;
  parent: number;
  /** The signals that it ignores, as a hexadecimal mask. Only Linux tells. */
  ignored: string;
}

/** How to recognise a process whose parent has ended. Only Linux shows either. */
export interface Marks {
  /** Text in its environment. */
  environment?: string;
  /** The pipes that may be its output. */
  pipes?: readonly Stats[];
}

const HAS_PROC = existsSync("/proc/self/status");

/** Those of these processes that are running, those with one of the marks, and all their descendants. Parents come first. */
export function familyOf(pids: Iterable<number>, marks: Marks = {}): Process[] {
  const all = listProcesses();
  const roots = new Set(pids);
  const family = new Set([...all.filter(({ pid }) => roots.has(pid)), ...all.filter(({ pid }) => hasMark(pid, marks))]);
  for (const { pid } of family) for (const it of all) if (it.parent === pid) family.add(it);
  return [...family];
}

/** Whether any process may have this text in its environment. Only Linux can rule that out. */
export function isInAnyEnvironment(environment: string): boolean {
  return !HAS_PROC || pidsInProc().some((pid) => hasMark(pid, { environment }));
}

export function ignores(mask: string, signal: NodeJS.Signals): boolean {
  return ((Number.parseInt(mask.slice(-8), 16) >> (constants.signals[signal] - 1)) & 1) === 1;
}

/** A process that has ended meanwhile, or is another user's, is passed over. */
export function signalEach(processes: readonly Pick<Process, "pid">[], signal: NodeJS.Signals): void {
  for (const { pid } of processes) attempt(() => process.kill(pid, signal));
}

function hasMark(pid: number, { environment, pipes = [] }: Marks): boolean {
  if (environment && attempt(() => readFileSync(`/proc/${pid}/environ`).includes(environment))) return true;
  return pipes.some((pipe) => [1, 2].some((fd) => isSameFile(`/proc/${pid}/fd/${fd}`, pipe)));
}

/** Zombies are left out, since they have ended. A container often has no `ps`, and only Linux has /proc. */
function listProcesses(): Process[] {
  const [texts, form] = HAS_PROC
    ? [
        pidsInProc().map((pid) => attempt(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? ""),
        /\nState:\s+[^Z\s].*\nPid:\s+(\d+)\nPPid:\s+(\d+)(?:.*\nSigIgn:\s+(\w+))?/s,
      ]
    : [attempt(() => `${execFileSync("ps", ["-Ao", "stat=,pid=,ppid="])}`.split("\n")) ?? [], /^[^Z]\S* +(\d+) +(\d+)/];
  return texts.flatMap((text) => {
    const [, pid, parent, ignored = "0"] = form.exec(text) ?? [];
    return pid ? { pid: Number(pid), parent: Number(parent), ignored } : [];
  });
}

function pidsInProc(): number[] {
  return readdirSync("/proc").map(Number).filter(Boolean);
}
