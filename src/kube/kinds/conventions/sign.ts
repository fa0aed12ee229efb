import { READY, type Standing } from "../kind.js";
import { toneOf } from "./words.js";

/** What one condition, phase or count says of its object. */
export interface Sign {
  /** `trouble` is something wrong that the controller still retries. At `fatal` it has given up. */
  level: "good" | "idle" | "working" | "trouble" | "fatal";
  reason: string;
  message: string;
  /** Since when, in milliseconds, if it says. */
  time?: number;
}

/** The worst sign gives the state, and the one that says most gives the words. Undefined with no sign at all. */
export function weigh(signs: readonly Sign[]): Standing | undefined {
  const at = (...levels: Sign["level"][]): Sign[] => signs.filter(({ level }) => levels.includes(level));
  const [fatal] = at("fatal");
  const trouble = mostTelling(at("fatal", "trouble"));
  const sign = trouble ?? mostTelling(at("working"));
  if (sign) {
    const { reason, message, time } = sign;
    const state = fatal ? "Failed" : "Progressing";
    return { state, reason, message: message || reason, ...(trouble && { trouble: { since: fatal?.time ?? time } }) };
  }
  const [idle] = at("idle");
  if (idle) return { ...READY, reason: idle.reason, caveat: `is at rest (${idle.reason})` };
  return signs.length > 0 ? READY : undefined;
}

function mostTelling(signs: readonly Sign[]): Sign | undefined {
  const rank = ({ level, reason, message }: Sign): number =>
    (message ? 4 : 0) + (level === "fatal" ? 2 : 0) + (level === "trouble" && toneOf(reason) === "bad" ? 1 : 0);
  return signs.reduce<Sign | undefined>((best, it) => (best && rank(best) >= rank(it) ? best : it), undefined);
}
