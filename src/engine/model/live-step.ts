import { asyncScheduler } from "rxjs";
import { timeOn } from "../../core/time.js";
import type { PlanChange, Step } from "./change.js";

/** A step that happens now, by this machine's clock. */
export const step = (...changes: PlanChange[]): Step => ({ time: timeOn(asyncScheduler), changes });
