import { anyOf } from "../../core/text.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Dialect } from "../../tools/contract/dialect.js";
import { ERROR_CUES } from "./error-text.js";
import { ECHO_CUES, MAY_BE_LISTED } from "./script/echo.js";
import { CI_FAILURE } from "./trouble/ci-steps.js";

/**
 * Tells whether an entry may be one of these dialects', an echo or an error. Most of a CI log is none, and one pass over
 * a line's first word costs far less than one for each pattern.
 */
export function gateFor(dialects: readonly ReturnType<Dialect>[]): (entry: Entry) => boolean {
  const cues = [...dialects.flatMap((it) => it.cues), ...ECHO_CUES, ...ERROR_CUES, CI_FAILURE];
  const anchored = anyOf(cues.filter(({ source }) => source.startsWith("^")));
  const floating = anyOf(cues.filter(({ source }) => !source.startsWith("^")));
  const cued = new RegExp(`^[^ ]*?(?:${floating.source})|${anchored.source}`);
  const stateful = dialects.flatMap(({ wantsAll }) => wantsAll ?? []);
  return ({ text, json }) =>
    json !== undefined || cued.test(text) || MAY_BE_LISTED.test(text) || stateful.some((wantsAll) => wantsAll());
}
