import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";

/** Whether a process of this group is Helm, and still running. */
export function hasHelm(group: number): boolean {
  return listProcesses().some((line) => new RegExp(`^\\s*${group} [^Z]\\S* +(?:.*/)?helm\\d?$`).test(line));
}

/** A line for each: its group, its state and its name. */
function listProcesses(): string[] {
  // A container often has no `ps`, and only Linux has /proc.
  if (!existsSync("/proc/self/stat"))
    return attempt(() => execFileSync("ps", ["-Ao", "pgid=,stat=,comm="]).toString()).split("\n");
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map((pid) =>
      attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8")).replace(/^\d+ \((.*)\) (\S) \d+ (\d+).*/s, "$3 $2 $1"),
    );
}

function attempt(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}
