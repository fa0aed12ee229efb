/** The usual forms in which a program, whichever it is, says that it failed, will try again, or has passed. */
import { anyOf, parseJson } from "../../../core/text.js";
import type { Entry } from "../../../io/log/prefix.js";
import { KLOG } from "../../../kube/errors.js";
import { quotesClusterError } from "./sentences.js";

const CROSS = "[✘×✗✖✕⨯❌]";
const TICK = "[✔√✓✅]";

/** A check that failed: `✘ Istiod encountered an error`, `--- FAIL: TestCart`. */
export const FAILED_CHECK: RegExp = new RegExp(`^(?:${CROSS}\\ufe0f? {1,8}\\S|--- FAIL: |\\[FAIL(?:ED)?\\] )`);
/** The first line of a Python stack trace, which says what went wrong only in its last. */
export const TRACEBACK = /^Traceback \(most recent call last\):/;
/** The first line of an error in Terraform's box. */
export const BOXED = /^│ Error: /;
/** A program that runs others says that one of them failed, and not why. */
export const EXIT_STATUS: RegExp = anyOf([
  /^g?make(?:\[\d{1,3}\])?: \*\*\* |^task: Failed to run task|^#\d{1,9} ERROR: /,
  /^(?:exit status|command terminated with exit code|(?:error )?Command failed with exit code) [1-9]/,
  // CircleCI, Travis, Buildkite, TeamCity and Octopus.
  /^(?:Exited with code(?: exit status)?|The command ".{1,512}" (?:failed and )?exited with|🚨 Error: The command exited with status|Process exited with code|The remote script failed with exit code) [1-9]/,
  // CircleCI's time limit, CodeBuild, Tekton and Vagrant.
  /^(?:Too long with no output |Command did not exit successfully |container step-\S{1,253} has failed|The SSH command responded with a non-zero)/,
]);

const FIXED_FORMS = anyOf([
  /^(?:[Ee]rror|ERROR|[Ff]atal|[Ff]atal error|FAILURE|FAILED|FAIL|panic|Write-Error)(?: \[\w{1,64}\])?[:!](?: |$)/,
  /^(?:FATAL?\b|BUILD FAIL|FAIL\s|FAILED (?!- RETRYING)|npm (?:ERR!|error) |Error response from daemon: |An error occurred(?::| \(\w{1,64}\) when) )/,
  /^(?:(?:time|ts)=(?:"[^"]{1,64}"|\S{1,64}) )?level=(?:fatal|panic|FATAL)\b|^F\d{4} \d\d:|^(?:\d\d?:\d\d[AP]M )?FTL /,
  /^(?:Exception in thread "|Unhandled exception|thread '[^']{1,128}' panicked )/,
  // Python's logging, minikube, kubeadm, eksctl, a box in ASCII, and an error that a spinner's line runs into.
  /^(?:(?:- \S+ - )?CRITICAL[: ]|X Exiting due to |error execution phase |\[✖\] |\| Error: |- .{1,200} {4}Error: )/,
  FAILED_CHECK,
  TRACEBACK,
  BOXED,
  EXIT_STATUS,
]);
/** With those that start with the name of a class, a file or a program. */
export const TROUBLE: RegExp = anyOf([
  FIXED_FORMS,
  // The line that heads a stack trace in Node, Java or Ruby, or ends one in Python.
  /^(?:Uncaught )?[\w.$]*(?:Error|Exception)(?: \[\w{1,64}\])?: |^[\w./-]+\.rb:\d+:in [`']/,
  /^[\w./-]+: (?:(?:line )?\d+: )?\S+: (?:(?:command )?not found|unbound variable|No such file or directory|Permission denied)$/,
  /^[\w./-]+: (?:line )?\d+: [Ss]yntax error\b/,
  // Windows PowerShell puts a program's name before its first error.
  /^[\w.-]+ : (?:[Ee]rror|ERROR|FATA|fatal)\b/,
]);
export const CUES: readonly RegExp[] = [FIXED_FORMS, /^Uncaught /, /E(?:rror|xception)|\.rb:|: (?:line |\S+: )/, / : /];
/** A field or a count that is only called "error". */
export const NO_ERROR = /^\w{1,16}: {1,64}(?:0|null|nil|<nil>|<?none>?|false|""|\[\]|\{\})$|^(?:error|fatal):$/i;
/** A level in brackets is taken off a line as any other prefix is, and so is found at the end of its origin. */
const LEVEL = /(?:^|\t)(?:error|fatal|fail|failed)$/i;
export const WARNING_LEVEL = /(?:^|\t)(?:warn(?:ing)?|debug)$/i;
/** In a log of JSON lines. pino and bunyan give a number. */
const FATAL_LEVEL = /^(?:fatal|panic|60)$/i;
const ANSIBLE_RESULT = /^(fatal: \[[^\]]{1,256}\]: [A-Z]{1,16}!) => (\{.*)/;

/** What a line says went wrong, if it is in one of the forms. */
export function troubleIn({ text, json, origin }: Entry): string | undefined {
  if (json) {
    const said = [json.msg, json.message, json.error].filter((it) => typeof it === "string");
    return FATAL_LEVEL.test(`${json.level ?? json.severity}`) ? said.join(": ") || "fatal" : undefined;
  }
  const isLabelled = TROUBLE.test(text)
    ? !NO_ERROR.test(text)
    : origin !== undefined && text !== "" && LEVEL.test(origin);
  if (!isLabelled) return quotesClusterError(text) ? text : undefined;
  // Redaction would drop the whole of Ansible's result, and the cause with it.
  const [, head, result = ""] = ANSIBLE_RESULT.exec(text) ?? [];
  const { msg } = (parseJson(result) ?? {}) as { msg?: unknown };
  return typeof msg === "string" ? `${head} ${msg}` : text.replace(KLOG, "");
}

/** The program, container or step that an origin names, without a level such as `[INFO]`. */
export function withoutLevel(origin = ""): string {
  return origin.replace(/(?:^|\t)(?:debug|info|warn(?:ing)?|error|fatal|fail|failed|ok|pass|success)$/i, "");
}

/** make and Ansible say so when they go on past an error. */
export const IGNORED = /^g?make(?:\[\d{1,3}\])?: .{1,512} \(ignored\)$|^\.\.\.ignoring$/;
/** `attempt 2/5`, but not the last: `attempt 5/5`. */
const RETRY = /\b(?:retrying|will retry|retry in|trying again|(?:attempt|retry|try) #?\d)/i;
const LAST_TRY = /\b(\d{1,9}) ?(?:\/|of) ?\1\b|giving up|exhausted/i;

export function announcesRetry(text: string): boolean {
  return RETRY.test(text) && !LAST_TRY.test(text);
}

const GOOD = /\b(?:ok|pass(?:ed)?|succe(?:ss|ssful|ssfully|eded)|completed|healthy|ready|is up)\b/i;
const BAD = /\b(?:not|no|never|until|waiting|if|[1-9]\d{0,8} (?:failed|errors?)|roll(?:ed|ing)? ?back|clean\w{0,8})\b/i;
const TICKED = new RegExp(`^${TICK}`);

export function isPass(text: string): boolean {
  return TICKED.test(text) || (GOOD.test(text) && !BAD.test(text));
}

const LABEL = new RegExp(`^(?:${CROSS}|${TICK}|(?:--- )?\\[?(?:error|fail(?:ed)?|pass(?:ed)?|ok)\\b[:\\]]?)`);
const MEASURES = /\([^)]{0,256}\)|\b(?:\d{3}|[\d.]{1,16}m?s|(?:on )?attempt [\d/]{1,16})\b/g;
const RESULT =
  /\b(?:is|are|was|not|fail\w{0,3}|encountered|returned|timed|pass(?:ed)?|succe\w{2,7}|ok|(?:un)?healthy|ready|installed|finished|completed?)\b/;

/** What a line is about: its words up to the result. `✗ web: deployment not ready` is about `web deployment`. */
function subjectOf(text: string): string {
  const [head = ""] = text.slice(0, 512).toLowerCase().replace(LABEL, "").replace(MEASURES, "").split(RESULT, 1);
  return head.match(/[\w/.-]{0,512}\w/g)?.join(" ") ?? "";
}

/** Whether a line that tells of a pass is about what an earlier one said had failed. */
export function isSameCheck(failure: string, pass: string): boolean {
  const subject = subjectOf(pass);
  return subject !== "" && `${subjectOf(failure)} `.startsWith(`${subject} `);
}
