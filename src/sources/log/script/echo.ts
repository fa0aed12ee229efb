import { anyOf } from "../../../core/text.js";
import { SYNTAXES, toolOf } from "../../../tools/index.js";
import { TROUBLE } from "../trouble/forms.js";

export interface SimpleCommand {
  words: readonly string[];
  /** Whether `|| true` follows it. */
  tolerated: boolean;
}

/** A line on which a shell, or a CI system, shows commands. */
export interface Echo {
  commands: SimpleCommand[];
  /**
   * `traced`: shown just before they run, as by `set -x` or at a prompt. `listed`: perhaps one line of a script that is
   * shown whole before any of it runs. `step`: the first line of such a script.
   */
  style: "traced" | "listed" | "step";
}

const PROMPT = /^(?:\+{1,16} |[$%>❯] |\[command\]|PS [^>]{1,256}> |(?:ba|z)?sh-[\d.]{1,8}[$#] )/;
const USER_PROMPT = /^(?:\([\w.-]{1,64}\) )?\[?[\w.-]{1,64}@[\w.-]{1,128}[: ][^$#%]{0,256}[$#%] /;
const TRACED = new RegExp(`(?:${PROMPT.source}|${USER_PROMPT.source})(?=[^\\s"{}\\]])`);
const STEP = /^(?:##\[group\])?Run (?=\S)/;
export const PROGRAMS: string = SYNTAXES.flatMap((it) => it.programs).join("|");
const COMMANDS = SYNTAXES.flatMap((it) => [...it.commands]).join("|");
/** With no prompt, only a line that can bear on the verdict is taken for a command. */
const LISTED = anyOf([
  /^(?:cd |pushd |popd$|(?:(?:for|while|until) .{1,200}; ?)?do$|(?:export )?KUBECONFIG=|kube(?:ctx|ns) )/,
  new RegExp(
    String.raw`(?:^|[|;&] ?|^(?:sudo|timeout|time|env|exec|if|until|while|then|do|!) .{0,80}?|^(?:\w{1,64}=\S{0,256} ){1,8})(?:[\w.~/-]{0,200}/)?(?:${PROGRAMS}) (?:-|(?:${COMMANDS})\b)`,
  ),
]);
const MAY_BE_LISTED = new RegExp(String.raw`kube|KUBE|(?:${PROGRAMS}) |^cd |\bdo$|^p[uo]\w{1,2}d`);
const MAX_LISTED_LINE = 4096;

/** Every echo fits one of these cues, or else has a `SEPARATOR`. */
export const ECHO_CUES: readonly RegExp[] = [
  PROMPT,
  STEP,
  /^(?:\(|(?:cd|pushd|popd|for|while|until|do|export|sudo|timeout|time|env|exec|if|then)\b|! |kube)/,
  new RegExp(`[@=]|(?:${PROGRAMS}) `),
];
export const SEPARATOR = /[|;&]/;

export function readEcho(text: string): Echo | undefined {
  const [traced] = TRACED.exec(text) ?? [];
  if (traced) return { commands: splitCommands(text.slice(traced.length)), style: "traced" };
  const [step = ""] = STEP.exec(text) ?? [];
  const line = text.slice(step.length, MAX_LISTED_LINE);
  const listed = MAY_BE_LISTED.test(line) && LISTED.test(line) && !TROUBLE.test(line);
  if (!listed && !step.startsWith("#")) return undefined;
  return { commands: splitCommands(line), style: step ? "step" : "listed" };
}

/** No real command line is longer, and the rest would only cost time. */
const MAX_LINE = 16_384;
const TOKEN =
  /\s*(?:(\|\||&&|[|;&()])|(\d?(?:>&\d|>>?|<<?-?)\s*[^\s|;&()]*)|((?:'[^']*'?|"(?:[^"\\]|\\.)*"?|\$\([^)]*\)?|\$\{\{[^}]*\}\}|\\.?|[^\s|;&()'"\\])+))/gy;

/** Splits a line as a shell would, but expands nothing. Redirections are dropped. */
function splitCommands(line: string): SimpleCommand[] {
  const commands: SimpleCommand[] = [];
  let words: string[] = [];
  let afterOr = false;
  const end = (): void => {
    const previous = commands.at(-1);
    if (previous && afterOr && (words[0] === "true" || words[0] === ":")) previous.tolerated = true;
    else if (words.length > 0) commands.push({ words, tolerated: false });
    words = [];
  };
  for (const [, operator, , word] of line.slice(0, MAX_LINE).matchAll(TOKEN)) {
    if (word?.startsWith("#")) break;
    // The line goes on, with arguments that are not seen.
    if (word === "\\" || word?.startsWith("\\ #")) {
      if (words.length > 0) words.push("$@");
      break;
    }
    if (word) words.push(word.replace(/'([^']*)'?|"((?:[^"\\]|\\.)*)"?/g, "$1$2"));
    if (!operator) continue;
    end();
    afterOr = operator === "||";
  }
  end();
  return commands;
}

/** A variable that was not expanded could be anything. So could the `{}` of xargs, and a value that CI masked. */
export function isKnown(value: string | undefined): value is string {
  return !!value && !/[$`]|\{\}|\*\*\*|\[MASKED\]/.test(value);
}

const LAUNCHERS =
  /^(?:sudo|timeout|time|env|exec|eval|command|nice|nohup|xargs|[\w-]{0,32}retry[\w.-]{0,32}|stdbuf|ssh|docker|podman|if|elif|until|while|then|else|do|!|microk8s|minikube|k3s|k0s|kube-progress|npx)$/;

/** The command that a launcher such as `sudo` or `timeout 60` starts, and the variables that are set for it. */
export function withoutLaunchers(words: readonly string[]): { words: readonly string[]; variables: string[] } {
  const program = words.findIndex((word) => !/^\w+=/.test(word));
  const launched = LAUNCHERS.test(words[program]?.replace(/.*\//, "") ?? "") ? words.findIndex((it) => toolOf(it)) : -1;
  const start = launched >= 0 ? launched : program >= 0 ? program : words.length;
  const variables = (words[0] === "export" ? words : words.slice(0, start)).filter((word) => /^\w+=/.test(word));
  return { words: words.slice(start).filter((word, i) => i !== 1 || word !== "--"), variables };
}
