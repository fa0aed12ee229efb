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
  const tries = triesOf(operations);
  return (id) => {
    const plan = planOf(id);
    const plans = tries.get(plan) ?? [plan];
    const [first = plan, number] = [plans[0], plans.indexOf(plan) + 1];
    const places = [first > 1 && `step ${first}`, number > 1 && `attempt ${number}`].filter(Boolean);
    return [stageNameOf(id), places.join(", ")].filter(Boolean).join(" of ");
  };
}

/** For each plan that is a retry or was retried: all the plans that tried its work, in order. */
function triesOf(operations: readonly Operation[]): Map<number, number[]> {
  const tries = new Map<number, number[]>();
  const troubled = new Set(operations.filter((it) => flawOf(it)).map(({ id }) => planOf(id)));
  if (troubled.size === 0) return tries;

  const lastPlanOf = new Map<string, number>();
  const planClearedBy = new Map(operations.map(({ clearedBy, id }) => [clearedBy, planOf(id)]));
  for (const operation of operations.filter(isJudged)) {
    const plan = planOf(operation.id);
    const work = workOf(operation);
    const earlier = lastPlanOf.get(work) ?? planClearedBy.get(operation.id) ?? plan;
    lastPlanOf.set(work, plan);
    if (earlier >= plan || !troubled.has(earlier) || tries.has(plan)) continue;
    const plans = [...(tries.get(earlier) ?? [earlier]), plan];
    for (const it of plans) tries.set(it, plans);
  }
  return tries;
}

function workOf(operation: Operation): string {
  const { verb, scope } = operation;
  return [intentOf(operation), verb, scope?.context, scope?.release, namespaceOf(operation), nameKey(operation)].join();
}
