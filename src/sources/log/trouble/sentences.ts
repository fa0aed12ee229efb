/** Plain sentences in which a program says that something failed. They have no label, so they are known by their words. */
import { anyOf } from "../../../core/text.js";

/** Lines that say so by their form. */
export const FIXED_SENTENCES: RegExp = anyOf([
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

export function quotesClusterError(text: string): boolean {
  return CLUSTER_ERROR_CUE.test(text) && isAsserted(text, CLUSTER_ERROR);
}

function isAsserted(text: string, words: RegExp): boolean {
  const found = text.length < MAX_SENTENCE && words.exec(text);
  return !!found && !SUPPOSITION.test(text.slice(0, found.index)) && !HEDGE.test(text);
}

/** A heading over a command's output. */
export const OUTPUT_HEADING =
  /^(?:(?:[Cc]ommand|kubectl|[Ss]tandard) )?(?:[Ss]td(?:out|err)|STD(?:OUT|ERR)|[Oo]utput|OUTPUT):(?: |$)/;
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
