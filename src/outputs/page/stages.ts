import { nameKey, namespaceOf } from "../../kube/identity.js";
import { planOf, stageNameOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { flawOf, intentOf, isJudged } from "../../report/standing.js";

/** Names a stage, given the id of its start or end. No two stages of a report get the same name. */
export type StageLabeller = (id: string) => string;

/**
 * A plan that repeats work of one that went wrong is an attempt: `apply-0 of attempt 2`. Any other after the first,
 * such as a script's next command, is a step: `wait-0 of step 2`.
 */
export function stageLabeller(operations: readonly Operation[]): StageLabeller {
  const attempts = attemptsOf(operations);
  return (id) => {
    const plan = planOf(id);
    const { number, first } = attempts.get(plan) ?? { number: 1, first: plan };
    const places = [first > 1 && `step ${first}`, number > 1 && `attempt ${number}`].filter(Boolean);
    return [stageNameOf(id), places.join(", ")].filter(Boolean).join(" of ");
  };
}

interface Attempt {
  /** The plan that first tried this work. */
  first: number;
  number: number;
}

/** By plan, for those that are retries. */
function attemptsOf(operations: readonly Operation[]): Map<number, Attempt> {
  const attempts = new Map<number, Attempt>();
  const troubled = new Set(operations.filter((it) => flawOf(it)).map(({ id }) => planOf(id)));
  if (troubled.size === 0) return attempts;

  const tries = new Map<number, number>();
  const lastPlanOf = new Map<string, number>();
  const planClearedBy = new Map(operations.map(({ clearedBy, id }) => [clearedBy, planOf(id)]));
  for (const operation of operations.filter(isJudged)) {
    const plan = planOf(operation.id);
    const work = workOf(operation);
    const earlier = lastPlanOf.get(work) ?? planClearedBy.get(operation.id) ?? plan;
    lastPlanOf.set(work, plan);
    if (earlier >= plan || !troubled.has(earlier) || attempts.has(plan)) continue;
    const first = attempts.get(earlier)?.first ?? earlier;
    const number = (tries.get(first) ?? 1) + 1;
    tries.set(first, number);
    attempts.set(plan, { first, number });
  }
  return attempts;
}

function workOf(operation: Operation): string {
  const { verb, scope } = operation;
  return [intentOf(operation), verb, scope?.context, scope?.release, namespaceOf(operation), nameKey(operation)].join();
}
