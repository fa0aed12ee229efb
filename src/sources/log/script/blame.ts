/** Decides whether an error line of a script is a failure of the deploy, or only a warning. */
import { anyOf } from "../../../core/text.js";
import type { Entry } from "../../../io/log/prefix.js";
import { CONNECTION_ERROR, isTransient, LOGIN_ERROR, SERVER_FAULT } from "../../../kube/errors.js";
import { isWorkload } from "../../../kube/kinds/index.js";
import { guessKind } from "../../../kube/names.js";
import { SYNTAXES } from "../../../tools/index.js";
import { UNHEALTHY } from "../error-text.js";
import type { ErrorForm } from "../line-reader.js";
import type { Row, Script, Suspect } from "./script.js";

/**
 * What may yet happen: the next echo is `true`, more applier work follows, the wrapped command exits with 0, or a health
 * check passes.
 */
export type Excuse = "true" | "work" | "exit" | "healthy";

export interface Ruling {
  /** Any of these makes it a warning. */
  excuses: readonly Excuse[];
  /** What it is without one. */
  otherwise: "failure" | "warning";
  /** Whether it is an applier's for certain. */
  ours: boolean;
}

const TOLERABLE_ERROR = anyOf(SYNTAXES.flatMap((it) => it.tolerable?.errors ?? []));
/** Without a word of Kubernetes in it, an error of connection could be a smoke test's. */
const OF_CLUSTER = /the server|cluster unreachable|getting credentials/;

/**
 * Weighs the circumstances at an error's first line. `acting` are the changes and waits that may have printed it.
 * `rule` takes its whole text, and the first rule that fits decides. docs/inputs.md has them as a table.
 */
export function blame(
  first: Entry,
  form: ErrorForm,
  script: Script,
): { acting: Suspect[]; rule(text: string): Ruling } {
  const echoed = first.origin === script.echoOrigin ? script.errorSuspects : [];
  const named = echoed.length > 1 ? namedBy(first.text, echoed) : echoed;
  const isNarrowed = named.length > 0 && named.length < echoed.length;
  const suspects = isNarrowed ? named : echoed;
  const acting = suspects.filter((it) => it?.acts) as Suspect[];
  const all = (test: (it: Suspect) => boolean): boolean =>
    suspects.length > 0 && suspects.every((it) => it && test(it));

  const answered = script.answered && !isNarrowed;
  const isElsewhere = script.hasWorked && first.origin !== script.applierOrigin && acting.length === 0;
  const isAnothers = isElsewhere || (all((it) => !it.acts) && !answered);
  const bounds = script.options.link?.bounds;
  // kpt repeats a fatal error on standard error.
  const isInsideRun = bounds?.isInside || (bounds?.closed && bounds.afterError && script.adjacent);
  const isAppliers = isInsideRun || (all((it) => it.acts) && (script.traced || !answered));
  const ifUnexcused = script.adjacent || !script.hasWorked ? "failure" : "warning";
  // Under `run`, a script that goes on has tolerated some errors, and its exit code will tell if it failed after all. A
  // saved log has none to fall back on.
  const wrappedWork: Excuse[] = script.options.command ? ["work"] : [];

  const tolerable = (it: Suspect): boolean => !!it.syntax.tolerable?.verbs.includes(it.verb);
  const ours = (...excuses: Excuse[]): Ruling => ({ excuses, otherwise: "failure", ours: true });
  const tolerated = (...excuses: Excuse[]): Ruling =>
    acting.some((it) => it.tolerated && (it.verb === "create" || tolerable(it)))
      ? { excuses: [], otherwise: "warning", ours: true }
      : ours("true", "exit", ...excuses);

  const rule = (text: string): Ruling => {
    const existing = /([\w.-]{1,320}) "[^"]{1,512}" already exists$/.exec(text.slice(-1024))?.[1];
    if (existing && form !== "bare" && !isWorkload(guessKind(existing))) return tolerated("work");
    const deleting = text.includes("error when deleting") || acting.some(({ verb }) => verb === "delete");
    if (deleting && text.startsWith("Error from server (NotFound)") && !text.includes("error when creating"))
      return tolerated("work");
    const unreachable = CONNECTION_ERROR.test(text) || LOGIN_ERROR.test(text);
    const mayBeIgnored = form === "bare" && !unreachable && acting.some((it) => it.tolerated && tolerable(it));
    if (TOLERABLE_ERROR.test(text) || all(tolerable) || mayBeIgnored) return tolerated(...wrappedWork);
    if (UNHEALTHY.test(text)) return ours("healthy");
    // The program that quotes it may try again in a way that the log does not show.
    if (form === "quoted" && isTransient(text)) return ours("work", "exit");
    if (form !== "bare") return acting.length === 0 && SERVER_FAULT.test(text) ? ours(...wrappedWork) : ours();
    if (isAnothers) return { excuses: [], otherwise: "warning", ours: false };
    if (isAppliers) return ours();
    if (unreachable && OF_CLUSTER.test(text)) return { excuses: ["work"], otherwise: "failure", ours: false };
    return { excuses: ["work", "exit"], otherwise: ifUnexcused, ours: false };
  };
  return { acting, rule };
}

/** The commands whose file or object an error names. */
function namedBy(error: string, suspects: Row): Row {
  const words = new Set(error.slice(0, 4096).split(/[\s":]+/));
  const namesFile = (file: string): boolean => file !== "-" && (words.has(file) || error.includes(` ${file}/`));
  const namesObject = (operand: string): boolean => error.includes(`"${operand.replace(/.*\//, "")}"`);
  return suspects.filter((it) => it?.args.all("-f", "--filename").some(namesFile) || it?.operands.some(namesObject));
}
