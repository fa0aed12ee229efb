/** How the relay starts the real program in the state that the script would have given it. */
import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { attempt } from "../../core/attempt.js";
import { ignores } from "../processes.js";
import { EXEC_WITH_ALL_VARIABLES } from "./script.js";

export const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

export interface Launch {
  /** The real program's path, and the arguments. */
  words: string[];
  env: NodeJS.ProcessEnv;
  /** The descriptors that the script left open. */
  descriptors: number[];
  /** The signals that it was started to ignore, as by `nohup` or `trap '' TERM`. */
  ignored: NodeJS.Signals[];
  /** The command line to spawn. `merged`: standard error is to share standard output's pipe. */
  command(merged: boolean): string[];
}

/** Reads what the stand-in wrote to the pipe at `path`: see `scriptFor`. `shell` is the one that ran it. */
export function readLaunch(path: string, shell: readonly string[]): Launch {
  // Latin-1 keeps each byte, whatever the text's encoding.
  const [open = "", searched = "", count, ...rest] = readFileSync(path, "latin1").split("\0");
  closeSync(Number(path.replace(/.*\//, "")));
  const words = rest.splice(0, Number(count) + 1);
  const [state = "", ...inherited] = rest;
  const variables = inherited
    .filter((it) => it.includes("="))
    .map((it) => (it.startsWith("PATH=") ? `PATH=${searched}` : it.startsWith("_=") ? `_=${words[0]}` : it));
  const [softFiles, hardFiles] = state.split("\n");
  const ignored = SIGNALS.filter((it) => ignores(state, it));

  // Node has raised its limit on open files, has forgotten the ignored signals, and can pass on only UTF-8.
  const restoring = [
    ...(softFiles === hardFiles ? [] : [`ulimit -Sn ${softFiles}`]),
    ...ignored.map((it) => `trap '' ${constants.signals[it]}`),
    ...variables.filter((it) => /^\w+=/.test(it) && !isText(it)).map((it) => `export ${escaped(it)}`),
    ...(words.every(isText) ? [] : [`set -- ${words.map(escaped).join(" ")}`]),
  ];
  return {
    words: words.map(decoded),
    env: Object.fromEntries(variables.map((it) => decoded(it).split(/=(.*)/s, 2))),
    // The shell may have listed its own script, which `exec` has closed, if another run replaced that file meanwhile.
    descriptors: open
      .split(" ")
      .map(Number)
      .filter((fd) => attempt(() => fstatSync(fd))),
    ignored,
    command(merged) {
      const [opening, exec] = shell.length > 1 ? ["set +p", "exec"] : [EXEC_WITH_ALL_VARIABLES, "_kp_exec"];
      const script = [opening, ...restoring, `${exec} "$@"${merged ? " 2>&1" : ""}`];
      return [...(merged || restoring.length > 0 ? [...shell, "-c", script.join("; "), "sh"] : []), ...this.words];
    },
  };
}

const bytesOf = (raw: string): Buffer => Buffer.from(raw, "latin1");
const decoded = (raw: string): string => bytesOf(raw).toString();
const isText = (raw: string): boolean => isUtf8(bytesOf(raw));
const escaped = (raw: string): string => `$'${bytesOf(raw).toString("hex").replace(/../g, "\\x$&")}'`;
