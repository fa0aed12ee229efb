import type { PlanWriter } from "../engine/writer.js";
import type { ApplierEvent, EventOf } from "./event.js";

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
