/** Decides whether an error line of a script is a failure of the deploy, or only a warning. */

import { CONNECTION_ERROR, isTransient, LOGIN_ERROR, SERVER_FAULT } from "../../../kube/errors.js";
import { isWorkload } from "../../../kube/kinds/index.js";
import { guessKind } from "../../../kube/names.js";
import { UNHEALTHY } from "../error-text.js";
import type { Suspect } from "./script.js";

/** What is known of an error when it has been read. */
export interface Circumstances {
  text: string;
  /** It is in a form that only a command that changes or waits prints. */
  unmistakable: boolean;
  /** It was found inside another program's line. */
  quoted: boolean;
  /** The commands that may have printed it, with `undefined` for a program that is not an applier's. */
  suspects: readonly (Suspect | undefined)[];
  /** Whether they were echoed just before they ran, and whether an event has come since. */
  traced: boolean;
  answered: boolean;
  /** Whether a run that has markers is under way. */
  insideRun: boolean;
  /** Whether it follows the applier's last line at once, or there has been none. */
  adjacent: boolean;
  /** Whether its prefix names another container or step than the applier's. */
  foreign: boolean;
  /** Whether the exit code will be known. */
  wrapped: boolean;
}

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

const TOLERABLE_VERBS = /^(?:label|annotate|patch|delete|uninstall)$/;
const TOLERABLE_ERROR = /already has a value \(|error when deleting|no matching resources found|^Error: uninstall: /;

/** The first rule that fits decides. docs/inputs.md has them as a table. */
export function rule(error: Circumstances): Ruling {
  const { text, unmistakable, suspects, answered, wrapped } = error;
  const acting = suspects.filter((it) => it?.acts) as Suspect[];
  const all = (test: (it: Suspect) => boolean): boolean =>
    suspects.length > 0 && suspects.every((it) => it && test(it));
  const ours = (...excuses: Excuse[]): Ruling => ({ excuses, otherwise: "failure", ours: true });
  const tolerated = (...excuses: Excuse[]): Ruling =>
    acting.some((it) => it.tolerated && (it.verb === "create" || TOLERABLE_VERBS.test(it.verb)))
      ? { excuses: [], otherwise: "warning", ours: true }
      : ours("true", "exit", ...excuses);

  const existing = /([\w.-]{1,320}) "[^"]{1,512}" already exists$/.exec(text.slice(-1024))?.[1];
  if (existing && unmistakable && !isWorkload(guessKind(existing))) return tolerated("work");
  const deleting = text.includes("error when deleting") || acting.some(({ verb }) => verb === "delete");
  if (deleting && text.startsWith("Error from server (NotFound)") && !text.includes("error when creating"))
    return tolerated("work");

  // Under `run`, a script that goes on has tolerated these, and its exit code will tell if it failed after all. A saved
  // log has none to fall back on.
  const wrappedWork: Excuse[] = wrapped ? ["work"] : [];
  const tolerable = (it: Suspect): boolean => TOLERABLE_VERBS.test(it.verb);
  const unreachable = CONNECTION_ERROR.test(text) || LOGIN_ERROR.test(text);
  if (
    TOLERABLE_ERROR.test(text) ||
    all(tolerable) ||
    (!unmistakable && !unreachable && acting.some((it) => it.tolerated && tolerable(it)))
  )
    return tolerated(...wrappedWork);
  if (UNHEALTHY.test(text)) return ours("healthy");
  // The program that quotes it may try again in a way that the log does not show.
  if (error.quoted && isTransient(text)) return ours("work", "exit");
  if (unmistakable) return acting.length === 0 && SERVER_FAULT.test(text) ? ours(...wrappedWork) : ours();

  if (error.foreign || (all((it) => !it.acts) && !answered)) return { excuses: [], otherwise: "warning", ours: false };
  if (error.insideRun || (all((it) => it.acts) && (error.traced || !answered))) return ours();
  if (unreachable) {
    // Without a word of Kubernetes in it, it could be a smoke test's.
    if (/the server|cluster unreachable|getting credentials/.test(text))
      return { excuses: ["work"], otherwise: "failure", ours: false };
  }
  return { excuses: ["work", "exit"], otherwise: error.adjacent ? "failure" : "warning", ours: false };
}
