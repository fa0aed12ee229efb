import type { ApplierEvent, Producer } from "./event.js";
import type { OwnMapper } from "./mapper.js";

/** What is peculiar to the program that wrote a run's events. */
export interface Traits {
  /** The name by which a later run counts as "the same tool". */
  readonly tool: string;
  /** Whether it marks the start and end of each group. If not, stages and runs must be inferred. */
  readonly marksGroups: boolean;
  /** What shows that a run has reached its end. */
  readonly endMarker: "inventory" | "totals" | "results" | "none";
  /** Whether each wait is a command of its own, on the objects that it names, rather than on all of the last group. */
  readonly waitsByName?: true;
  /** Whether it prints nothing for a failed object until it has been through them all. */
  readonly errorsLast?: true;
  /** Whether it may say how a group went only in its closing lines. */
  readonly resultsLast?: true;
  /** Whether a wait may show only as status lines after a group's totals. */
  readonly silentWaits?: true;
  /** Whether every run does the same work, so that any run is a retry of the one before. */
  readonly repeatsItself?: true;
  /**
   * Old kpt prints `service/a created`, just as kubectl does. With this set, such a line does not hand a run that is
   * known to be its own to kubectl.
   */
  readonly mimics?: true;
  /** Whether it takes every file that it is given, in order. If not, it reads a kpt package and sorts its objects. */
  readonly appliesFiles?: true;
  /** The code that it exits with if any wait failed, even one that then recovered. */
  readonly waitFailureCode?: number;
}

/** Events with no producer are those of a cli-utils channel. */
export type TraitsOf = (producer: Producer) => Traits;

/** What the mapping needs to know of the tools. It names none itself. */
export interface Producers {
  traitsOf: TraitsOf;
  mapperFor(event: ApplierEvent): OwnMapper | undefined;
}
