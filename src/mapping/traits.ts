import type { Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import type { ApplierEvent, EventOf, ObjectEvent, Producer } from "./event.js";
import type { Forecast } from "./forecast.js";
import type { Member } from "./roster.js";

/** What is peculiar to the program that wrote a run's events. */
export interface Traits {
  /** The name by which a later run counts as "the same tool". */
  readonly tool: string;
  /** Whether it marks the start and end of each group. If not, stages and runs must be inferred. */
  readonly marksGroups: boolean;
  /** What shows that a run has reached its end. `results`: closing lines, which alone may say how a group went. */
  readonly endMarker: "inventory" | "totals" | "results" | "none";
  readonly commands?: CommandRules;
  /** Whether a wait may show only as status lines after a group's totals. */
  readonly silentWaits?: true;
  /** Whether every run does the same work, so that any run is a retry of the one before. */
  readonly repeatsItself?: true;
  /**
   * Old kpt prints `service/a created`, just as kubectl does. With this set, such a line does not hand a run that is
   * known to be its own to kubectl.
   */
  readonly keepsSharedLines?: true;
  /** The code that it exits with if any wait failed, even one that then recovered. */
  readonly waitFailureCode?: number;
}

/**
 * The rules of a tool whose run is a series of commands with nothing printed between them. Each command takes the files
 * or objects that it is given, in their order, and a wait is a command of its own.
 */
export interface CommandRules {
  /** Whether a command prints this only as it exits. */
  isPrintedAtExit(event: ObjectEvent): boolean;
  /** Whether the event cannot come next in the run, whichever object it is about. */
  cannotFollow(event: ObjectEvent, soFar: RunSoFar): boolean;
  /** Whether a wait for an object that the run has met must be another run's. */
  repeatsWait(event: EventOf<"wait">, earlier: Member, same: { wait: boolean; command: boolean }): boolean;
  /** What became of the planned objects that got no line, given the errors that named no object. */
  explainNoShows(planned: Member[], forecast: Forecast, errors: EventOf<"error">[]): Map<Member, Progress>;
}

/** Where a run stands before an event. */
export interface RunSoFar {
  readonly afterError: boolean;
  readonly newCommand: boolean;
  readonly destroy: boolean;
  changesCourse(event: ObjectEvent): boolean;
}

/** Events with no producer are those of a cli-utils channel. */
export type TraitsOf = (producer: Producer) => Traits;

/** Maps the events of one run to the changes of one plan. */
export interface RunMapper {
  /** Whether the event is the first of another run. `command` is the latest that is known. */
  isFollowedBy(event: ApplierEvent, command: EventOf<"command"> | undefined): boolean;
  /** `time` is that of the run's latest event to have one. */
  map(event: ApplierEvent, time: string | undefined): void;
  /** `next` is the event that starts another run. */
  close(time: string | undefined, next?: ApplierEvent): void;
}

/** A tool's own mapping, for events that it alone has. */
export interface OwnMapper {
  claims(event: ApplierEvent): boolean;
  begin(plan: PlanWriter, first: ApplierEvent, command: EventOf<"command"> | undefined): RunMapper;
}

/** What the mapping needs to know of the tools. It names none itself. */
export interface Producers {
  traitsOf: TraitsOf;
  mapperFor(event: ApplierEvent): OwnMapper | undefined;
}
