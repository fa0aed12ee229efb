import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";

const HAS_PROC = existsSync("/proc/self/stat");

/** Whether one of these programs is running in a process group. A version may follow its name, as in `helm3`. */
export function isInGroup(group: number, programs: readonly string[]): boolean {
  const pattern = new RegExp(`^\\s*${group} [^Z]\\S* +(?:.*/)?(?:${programs.join("|")})\\d?$`);
  return programs.length > 0 && listProcesses().some((line) => pattern.test(line));
}

/** Whether any process may have this text in its environment. Only Linux can rule that out. */
export function isInAnyEnvironment(text: string): boolean {
  return !HAS_PROC || readEach("environ").some((it) => it.includes(text));
}

/** A line for each: its group, its state and its name. */
function listProcesses(): string[] {
  // A container often has no `ps`, and only Linux has /proc.
  if (!HAS_PROC) return attempt(() => execFileSync("ps", ["-Ao", "pgid=,stat=,comm="]).toString()).split("\n");
  return readEach("stat").map((it) => it.replace(/^\d+ \((.*)\) (\S) \d+ (\d+).*/s, "$3 $2 $1"));
}

function readEach(file: string): string[] {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => attempt(() => readFileSync(`/proc/${pid}/${file}`, "utf8")));
}

function attempt(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}
