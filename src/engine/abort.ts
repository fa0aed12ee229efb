import { map, type OperatorFunction, pipe, takeUntil } from "rxjs";
import { aborted } from "../core/channel.js";
import { DOUBTS, type Doubt, type PlanChange, type Step } from "./model/change.js";

/**
 * Ends a source's input at an abort, rather than cutting its steps off, so that whatever it holds back is still read.
 * A plan that only closes then is in doubt, since its input did not really end.
 */
export function untilAborted<Input>(
  signal: AbortSignal | undefined,
  toSteps: OperatorFunction<Input, Step>,
): OperatorFunction<Input, Step> {
  if (!signal) return toSteps;
  const stopped: Doubt = { kind: "doubt", message: DOUBTS.stopped, until: "retried" };
  const doubted = (change: PlanChange): PlanChange[] => (change.kind === "close" ? [stopped, change] : [change]);
  return pipe(
    takeUntil(aborted(signal)),
    toSteps,
    map((step) => (signal.aborted ? { ...step, changes: step.changes.flatMap(doubted) } : step)),
  );
}
