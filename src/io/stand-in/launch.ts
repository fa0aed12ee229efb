/** Read once, as the relay starts: the state that the script would have given the real program. */
import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { attempt } from "../../core/attempt.js";
import { ignores } from "../processes.js";
import { EXEC_WITH_ALL_VARIABLES } from "./script.js";

export const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

const bytesOf = (raw: string): Buffer => Buffer.from(raw, "latin1");
const decoded = (raw: string): string => bytesOf(raw).toString();
const isText = (raw: string): boolean => isUtf8(bytesOf(raw));
const escaped = (raw: string): string => `$'${bytesOf(raw).toString("hex").replace(/../g, "\\x$&")}'`;

/** The stand-in's arguments: the wrapper's socket, a pipe with what `scriptFor` writes, and the shell that ran it. */
export const [, , address = "", pipe = "", ...shell] = process.argv;
// Latin-1 keeps each byte, whatever the text's encoding.
const [open = "", searched = "", count, ...rest] = readFileSync(pipe, "latin1").split("\0");
closeSync(Number(pipe.replace(/.*\//, "")));
const rawWords = rest.splice(0, Number(count) + 1);
const [state = "", ...inherited] = rest;
const variables = inherited
  .filter((it) => it.includes("="))
  .map((it) => (it.startsWith("PATH=") ? `PATH=${searched}` : it.startsWith("_=") ? `_=${rawWords[0]}` : it));

/** The real program's path, and the arguments. */
export const words: string[] = rawWords.map(decoded);
export const env: NodeJS.ProcessEnv = Object.fromEntries(variables.map((it) => decoded(it).split(/=(.*)/s, 2)));
/** The signals that it was started to ignore, as by `nohup` or `trap '' TERM`. */
export const ignored: NodeJS.Signals[] = SIGNALS.filter((it) => ignores(state, it));
const listed = open.split(" ").map(Number);
/** Those that the script left open. The shell may also list its own file, now closed, if another run has replaced that. */
export const descriptors: number[] = listed.filter((fd) => attempt(() => fstatSync(fd)));

/** The command line to spawn. `merged`: standard error is to share standard output's pipe. */
export function commandLine(merged: boolean): string[] {
  const [softFiles, hardFiles] = state.split("\n");
  // Node has raised its limit on open files, has forgotten the ignored signals, and can pass on only UTF-8.
  const restoring = [
    ...(softFiles === hardFiles ? [] : [`ulimit -Sn ${softFiles}`]),
    ...ignored.map((it) => `trap '' ${constants.signals[it]}`),
    ...variables.filter((it) => /^\w+=/.test(it) && !isText(it)).map((it) => `export ${escaped(it)}`),
    ...(rawWords.every(isText) ? [] : [`set -- ${rawWords.map(escaped).join(" ")}`]),
  ];
  const [opening, exec] = shell.length > 1 ? ["set +p", "exec"] : [EXEC_WITH_ALL_VARIABLES, "_kp_exec"];
  const script = [opening, ...restoring, `${exec} "$@"${merged ? " 2>&1" : ""}`];
  return [...(merged || restoring.length > 0 ? [...shell, "-c", script.join("; "), "sh"] : []), ...words];
}
