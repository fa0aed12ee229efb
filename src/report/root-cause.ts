import type { Operation } from "./schema.js";
import { someOf } from "./words.js";

/** A failure that still stands. */
export interface RootCause {
  /** `Deployment shop/web: CrashLoopBackOff`, or `error` if it names no object. */
  title: string;
  /** What the applier or the cluster said. It can have several lines, or be empty. */
  message: string;
  /** The name of its object, and the operation that failed. */
  object?: string;
  operation?: Operation;
  /** The names of the objects that were not applied because of it. */
  blocked: string[];
  /** Its object's `change`. */
  change?: string;
  /** A shell command that shows more of why. */
  look?: string;
  /** A shell command that brings back the revision that was live before. */
  undo?: string;
}

/** A root cause's message, the container's log if that was asked for, what went out, and what to do. */
export function linesOf({ message, operation, change, look, undo }: RootCause): string[] {
  const log = (operation?.cause?.logs ?? []).map((line) => `log: ${line}`);
  const story = [change, look && `look: ${look}`, undo && `undo: ${undo}`].filter((it) => it !== undefined);
  return [...(message ? message.split("\n") : []), ...log, ...story];
}

/** All that is known of a root cause, for a place that may not show its title: what failed, why, and what it blocked. */
export function accountOf(cause: RootCause): string[] {
  const { title, operation, blocked } = cause;
  return [
    ...(operation ? [title] : []),
    ...linesOf(cause),
    ...(blocked.length > 0 ? [`blocked ${someOf(blocked, 20)}`] : []),
  ];
}
