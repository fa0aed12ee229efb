import { groupBy } from "../core/groups.js";
import type { Operation } from "./schema.js";
import { someOf } from "./words.js";

/** What to do about a failure. */
export interface NextSteps {
  /** A shell command that shows more of why. */
  look?: string;
  /** A shell command that brings back the revision that was live before. */
  undo?: string;
  /** The same for a program: each command to run in turn, as its program and arguments. */
  undoArgs?: string[][];
}

/** A failure that still stands, or what holds up an object that has not failed. */
export interface RootCause extends NextSteps {
  /** `Deployment shop/web: CrashLoopBackOff`, or `error` if it names no object. If there are several contexts, it has its own. */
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
  /** The container's last lines, if they were asked for. */
  logs?: readonly string[];
  /** RFC 3339: when the trouble began, if that was before the run. */
  since?: string;
}

/** The title, or since that of an error says nothing, the error's first line too. */
export function captionOf({ title, message, operation }: RootCause): string {
  return operation ? title : `${title}: ${message.split("\n", 1)[0]}`;
}

/** A root cause's message, the container's log if that was asked for, and since when it has been so. */
export function evidenceOf({ message, logs = [], since }: Pick<RootCause, "message" | "logs" | "since">): string[] {
  const age = since ? [`since ${new Date(since).toISOString().slice(0, 16).replace("T", " ")} UTC`] : [];
  return [...(message ? message.split("\n") : []), ...logs.map((line) => `log: ${line}`), ...age];
}

/** The commands to paste, each after its label. */
export function commandsOf({ look, undo }: NextSteps): string[] {
  return [look && `look: ${look}`, undo && `undo: ${undo}`].filter((it) => it !== undefined);
}

/**
 * Makes one entry of the objects that the cluster holds up for the same reason, as when a node or a registry is down.
 * Crashes stay apart, since one exit code is not one cause, and so do objects with a story of their own.
 */
export function mergeAlike(causes: readonly RootCause[]): RootCause[] {
  const groups = groupBy(causes, (it): unknown[] => {
    const cause = it.operation?.cause;
    const isOwn = !cause || cause.restarts !== undefined || it.logs || it.change || it.undo || it.blocked.length > 0;
    return [isOwn ? it : `${it.operation?.scope?.server} ${cause.reason} ${withoutPodCount(it.message)}`];
  });
  return [...groups.values()].map((group) => {
    const [first, ...rest] = group as [RootCause, ...RootCause[]];
    if (rest.length === 0) return first;
    const title = first.title.replace(first.object ?? "", `${group.length} objects`);
    const names = group.map(({ object = "" }) => object);
    const [since] = group.flatMap((it) => it.since ?? []).sort();
    return { ...first, title, message: `${withoutPodCount(first.message)}\nof ${someOf(names, 20)}`, since };
  });
}

function withoutPodCount(message: string): string {
  return message.replace(/ \(\d+ of \d+ pods?\)$/, "");
}

/** All that is known of a root cause, for a place that may not show its title: what failed, why, and what it blocked. */
export function accountOf(cause: RootCause): string[] {
  const { title, operation, change, blocked } = cause;
  const victims = blocked.length > 0 ? `blocked ${someOf(blocked, 20)}` : undefined;
  return [operation && title, ...evidenceOf(cause), change, ...commandsOf(cause), victims].filter(
    (it) => it !== undefined,
  );
}
