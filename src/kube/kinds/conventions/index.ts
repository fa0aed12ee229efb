/** How an object of any kind stands, by what operators commonly write in a status. */

import type { KubeObject } from "../../objects.js";
import type { Standing } from "../kind.js";
import { waiting } from "../kind.js";
import type { LooseCondition } from "./conditions.js";
import { conditionsOf, signOf } from "./conditions.js";
import { countSigns } from "./counts.js";
import type { Fields } from "./fields.js";
import { isFields, partsOf } from "./fields.js";
import { errorSigns, lesserSigns, mainSigns } from "./phases.js";
import type { Sign } from "./sign.js";
import { weigh } from "./sign.js";

const NO_STATUS: Standing = { state: "Unknown", reason: "NoStatus", message: "It has no status" };
const NOT_UNDERSTOOD: Standing = {
  state: "Unknown",
  reason: "StatusNotUnderstood",
  message: "Its status has no condition, phase or count that is understood",
};
const UNSEEN: Sign = {
  level: "working",
  reason: "Progressing",
  message: "Its controller has not seen its latest spec",
};
const RUNS_TO_END = /(?:run|(?<!cron)workflow|experiment|(?<!scheduled)backup|restore|migration|build)$/i;

/** Its status as it was written. Of a built-in kind, only the conditions. */
export function statusOf({ whole, status: { conditions } }: KubeObject): Fields {
  if (!whole) return conditions ? { conditions } : {};
  return isFields(whole.status) ? whole.status : {};
}

/** `expected`: types of condition that this kind is known to get. It waits until it has them, at any depth. */
export function byConvention(object: KubeObject, expected: readonly string[] = []): Standing {
  const status = statusOf(object);
  const parts = partsOf(status);
  const own = conditionsOf(status);
  const nested = parts.flatMap(conditionsOf);
  const isCurrent = ({ generation = Infinity }: LooseCondition): boolean =>
    generation >= (object.metadata.generation ?? 0);

  const summary = own.find(({ type }) => type === "Ready");
  const ready = summary?.status === "true" && isCurrent(summary) ? summary : undefined;
  const conditions = ready ? own : [...(summary ? [summary] : []), ...own.filter((it) => it !== summary), ...nested];
  const dated = conditions.filter(({ generation }) => generation);
  const isUnseen = (summary && !isCurrent(summary)) || (dated.length > 0 && !dated.some(isCurrent));

  const main = mainSigns(status, RUNS_TO_END.test(object.kind));
  const signs = [
    ...(isUnseen ? [UNSEEN] : []),
    ...conditions.filter(isCurrent).flatMap((it) => signOf(it, ready) ?? []),
    ...main,
  ];
  if (ready) signs.push({ level: "good", reason: "Ready", message: "" });
  else {
    const isSpokenFor = main.length > 0 || signs.length > 0;
    const isAllWell = main.length > 0 && main.every(({ level }) => level === "good");
    const isIdle = signs.some(({ level }) => level === "idle");
    const details = [
      ...(isAllWell ? [] : errorSigns(status)),
      ...(isIdle ? [] : countSigns(status, object.spec)),
      ...(isSpokenFor ? [] : [status, ...parts].flatMap((it) => [...lesserSigns(it), ...errorSigns(it)])),
    ];
    return conclude([...signs, ...details]);
  }
  return conclude(signs);

  function conclude(all: readonly Sign[]): Standing {
    const standing = weigh(all) ?? (Object.keys(status).length > 0 ? NOT_UNDERSTOOD : NO_STATUS);
    const missing = expected.find((type) => ![...own, ...nested].some((it) => it.type === type));
    if (!missing || standing.caveat || standing.state === "Progressing" || standing.state === "Failed") return standing;
    return waiting(
      standing === NO_STATUS
        ? "It has no status yet: is its controller running?"
        : `It has no ${missing} condition yet`,
    );
  }
}
