import { anyOf } from "../../core/text.js";
import type { Cues } from "../../io/log/entries.js";
import { type Entry, ERROR_MARK } from "../../io/log/prefix.js";
import type { Dialect } from "../../tools/contract/dialect.js";
import { ERROR_CUES } from "./error-text.js";
import { POWERSHELL_CUES } from "./powershell.js";
import { ECHO_CUES, SEPARATOR } from "./script/echo.js";
import { CI_FAILURE } from "./trouble/bystanders.js";
import { CLUSTER_ERROR_CUE, FAILURE_CUE } from "./trouble/forms.js";
import { TROUBLE_CUES } from "./trouble/troubles.js";

/** A line with a character by which it can hold JSON, a quoted error or a second command, or with an odd space. */
const MID_LINE = /[{"|;&\u00a0\ufeff]/;
/** The last of a stretch of skipped lines is read all the same, and a blank line must not take its place. */
const BLANK = /^$/;

/**
 * Most lines of a CI log are nobody's, and one pass over a line's first word costs far less than one for each
 * pattern.
 */
export interface Gate {
  /** Whether an entry may be a dialect's, an echo or an error. */
  admits(entry: Entry): boolean;
  /**
   * The cues of those lines and of all others that a reader looks out for. Nothing while a dialect wants every line.
   * `isShared`: several programs write to the log, so a program's last sentence need not be the last of a stretch.
   */
  cues(isShared: boolean): Cues | undefined;
}

export function gateFor(dialects: readonly ReturnType<Dialect>[]): Gate {
  const known = [...dialects.flatMap((it) => it.cues), ...ECHO_CUES, ...ERROR_CUES, CI_FAILURE];
  const mayBeKnown = joined(known);
  const atStart = joined([...known, ...TROUBLE_CUES, ...POWERSHELL_CUES, ERROR_MARK, BLANK]);
  const anywhere = anyOf([MID_LINE, CLUSTER_ERROR_CUE, ...dialects.flatMap((it) => it.embedded?.cue ?? [])]);
  const mayMatter: Cues = { test: (text) => atStart.test(text) || anywhere.test(text) };
  const inSharedLog: Cues = { test: (text) => mayMatter.test(text) || FAILURE_CUE.test(text) };
  const stateful = dialects.flatMap(({ wantsAll }) => wantsAll ?? []);
  const wantsAll = (): boolean => stateful.some((wants) => wants());
  return {
    admits: ({ text, json }) => json !== undefined || mayBeKnown.test(text) || SEPARATOR.test(text) || wantsAll(),
    cues: (isShared) => (wantsAll() ? undefined : isShared ? inSharedLog : mayMatter),
  };
}

function joined(cues: readonly RegExp[]): RegExp {
  const starting = (pattern: RegExp): string => anyOf(cues.filter(({ source }) => pattern.test(source))).source;
  const atStart = starting(/^\^/).replace(/(?<=^|\|)\^/g, "");
  return new RegExp(`^(?:[^ ]*?(?:${starting(/^[^^]/)})|${atStart})`);
}
