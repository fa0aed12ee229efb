/** The usual forms in which a program, whichever it is, says that it failed, will try again, or has passed. */
import { anyOf, parseJson } from "../../../core/text.js";
import type { Entry } from "../../../io/log/prefix.js";
import { KLOG } from "../../../kube/errors.js";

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

/** A plain sentence has no label, so it is known by its words. These say by their start that something failed. */
const FIXED_SENTENCES = anyOf([
  /^(?:curl: \(\d{1,3}\) |ssh: |ERROR |(?:fatal error|[Ee]rror|fatal) [a-z]{2,32}ing |Failed to |Timed out |context deadline exceeded)/,
  /^(?:Killed$|Terminated$|Segmentation fault)/,
]);
/** Only the past tense counts. `failed` must be a verb, and not as in `Removing failed pods` or `failed: 0`. */
const FAILURE = new RegExp(
  anyOf([
    /(?:^|\s)failed(?:$|[.!,;]|: (?!\s*(?:0(?:$|[,; ])|(?:false|no|none|null|\[\])(?:$|[,;])))|:$| [-(]| (?:to|with|after|on|in|for|at|because|due|during|while|its|the|health|readiness|\w{1,16}(?:tion|ing))\b)/,
    /(?:^|\s)(?:timed out|timeout (?:waiting|while|reached|exceeded|expired)|could ?n[o']t|unable to|g(?:ave|iving) up|abort(?:ed|ing))\b/,
    /\s(?:did ?n[o']t (?:become|come|get|reach|start|finish|complete|succeed|pass|roll)|never (?:became|came|reached|started))\b/,
    /\s(?:(?:was|were) (?:not |un)successful|(?:returned|exited with|ended with|finished with|completed with) (?:an? )?(?:errors?|non-zero)|went wrong)\b/,
    /\snot (?:ready|available|healthy|running) (?:after|within|in time)\b/,
  ]).source,
  "i",
);
/** kubectl's errors that a read can have too, behind another program's words. */
const CLUSTER_ERROR =
  /Error from server(?: \(\w{1,64}\))?: |Unable to connect to the server: |The connection to the server \S{1,512} was refused|error: You must be logged in/;
/** What comes before the words of failure in a sentence that only supposes it, or mentions it by the way. */
const SUPPOSITION = /\b(?:if|unless|whether|in case|when|that|which|may|might|grep|echo)\b(?![^.]*\. )/i;
/** The sentence denies the failure, or says that the program goes on. */
const HEDGE =
  /(?:^|[\s(])(?:0|no|none|nothing|zero) (?:[a-z()]{1,32} ){0,3}(?:failed|timed out|aborted)|\b(?:but|previous(?:ly)?|as expected|expected to|ignor\w{1,4}|continu\w{1,4}|proceeding|skipping|anyway|optional|non-?(?:fatal|critical|blocking)|retrying|will retry|trying again|fall(?:ing)? ?back|instead|using defaults?|warn(?:ing)?)\b|^[⚠✔√✓✅]|\(ignored\)|[,;] .{0,80}succeeded\W?$/i;
/** A row of a table, or a line of a service's own log, after which that service goes on. */
const NO_SENTENCE = /\S(?: {2,}|\t)\S.*\S(?: {2,}|\t)\S|\blevel=|^(?:INFO|DEBU|WARN)|^FAILED - RETRYING/;
const MAX_SENTENCE = 2048;

/** Fits somewhere in every such line, at far less cost. */
export const FAILURE_CUE: RegExp =
  /[Ff]ailed|FAILED|[Tt]imed? ?out|TIME|ould ?n|nable to|ing up|ave up|[Aa]bort|ABORT|did ?n| never |successful| error| not |non-zero|went wr/;
export const CLUSTER_ERROR_CUE: RegExp = / (?:from server|the server)/;

/** Programs often go on after such a sentence, so it counts only as their last word, or before a quotation. */
export function saysFailure(text: string): boolean {
  return FIXED_SENTENCES.test(text) || (FAILURE_CUE.test(text) && isAsserted(text, FAILURE) && !NO_SENTENCE.test(text));
}

function quotesClusterError(text: string): boolean {
  return CLUSTER_ERROR_CUE.test(text) && isAsserted(text, CLUSTER_ERROR);
}

function isAsserted(text: string, words: RegExp): boolean {
  const found = text.length < MAX_SENTENCE && words.exec(text);
  return !!found && !SUPPOSITION.test(text.slice(0, found.index)) && !HEDGE.test(text);
}

/** A heading over a command's output. */
export const OUTPUT_HEADING =
  /^(?:(?:[Cc]ommand|kubectl|[Ss]tandard) )?(?:[Ss]td(?:out|err)|STD(?:OUT|ERR)|[Oo]utput|OUTPUT):(?: |$)/;
/** `TROUBLE` has patterns that start with any name, so these stand for them among the cues. */
const NAMED_CUES = [/^Uncaught /, /E(?:rror|xception)|\.rb:|: (?:line |\S+: )/, / : /];
export const CUES: readonly RegExp[] = [FIXED_FORMS, ...NAMED_CUES, FIXED_SENTENCES, OUTPUT_HEADING];

/** The failure's last words lead into a quotation, or are the first line of one. */
const LEADS_ON = anyOf([
  /\b(?:kubectl|[Aa]ppl(?:y|ying)|[Dd]eploy\w{0,4}|[Cc]ommand|exit|with|failed|[Dd]etails)\b(?!.*, [a-z]{2,16}ing\b).{0,256}:$/,
  /\b(?:[Oo]utput|std(?:out|err)|below|follows|said)\W?$/,
  /\S\/\S{1,512} (?:created|configured|unchanged|serverside-applied)$/,
]);
/** It is the deploy itself that failed, and the sentence has no second clause to say what happens next. */
const OF_DEPLOY =
  /^(?!.*[,;]).*\b(?:(?:kubectl|apply|deploy(?:ment)?)(?: \S{1,256}){0,6} failed|(?:failed to|unable to|could not) (?:apply|deploy|run kubectl))\b/i;

/**
 * Whether the applier's lines that come straight after a failure are quoted by it, and are no new try. `isExplained`:
 * the applier has just printed an error, so a sentence that only says that the deploy failed is about that error.
 * Scripts often go on after a plain `Error:`, so that must lead into its quotation.
 */
export function introducesQuotation(text: string, isExplained: boolean): boolean {
  return (
    LEADS_ON.test(text.slice(-1024)) ||
    (!isExplained && !text.startsWith("Error") && OF_DEPLOY.test(text.slice(0, MAX_SENTENCE)))
  );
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
