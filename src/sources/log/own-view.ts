import { detach } from "../../core/text.js";
import type { EventOf } from "../../mapping/event.js";
import { WRAPPER_BANNER } from "../../report/vocabulary.js";
import type { Dialect } from "../../tools/contract/dialect.js";

type Verdict = EventOf<"wrapper">["outcome"];

const PROGRESS = /^\[ {0,9}\d{1,9}\/\d{1,9}\+?\] /;
const OUTCOME = new RegExp(`${PROGRESS.source}outcome +(Succeeded|Failed|Incomplete)$`);
/** The lines of the digest that say what went wrong, and its others. */
const CAUSE = /^[✗?│] /;
const REMARK = /^(?:[✓•└│]|! warning: |note: |slowest: |and \d{1,9} more$)/;
const MAX_LINES = 40;

/**
 * Reads what `kube-progress run` prints around a command's own output. The verdict is all that is taken from it:
 *
 *     kube-progress: running the command
 *     deployment.apps/web configured
 *     [1/1] outcome     Failed
 *
 *     Failed after 14s: 0 of 1 object ready, 1 failed
 *     ✗ deployment/web: CrashLoopBackOff
 */
export const ownView: Dialect = (output) => {
  /** How many wrapped commands are under way. A script that is wrapped may wrap its own calls. */
  let depth = 0;
  /** The latest outcome to be shown. Only the digest says that it is the last. */
  let outcome: Verdict;
  let digest: string[] | undefined;

  const flush = (): void => {
    if (!digest) return;
    const event = { type: "wrapper", outcome, error: digest.join("\n") } as const;
    [digest, outcome, depth] = [undefined, undefined, Math.max(0, depth - 1)];
    if (depth === 0) output.event(event);
  };

  return {
    cues: [PROGRESS, new RegExp(`^${WRAPPER_BANNER}$`)],
    wantsAll: () => outcome !== undefined,
    flush,
    read({ text }) {
      if (digest && (CAUSE.test(text) || REMARK.test(text))) {
        if (CAUSE.test(text) && digest.length < MAX_LINES) digest.push(detach(text.slice(2)));
        return true;
      }
      flush();
      if (text === WRAPPER_BANNER) {
        if (depth++ === 0) output.event({ type: "wrapper" });
        return true;
      }
      if (outcome && text.startsWith(outcome) && /^\w+(?:: | (?:after|for|on) )/.test(text)) {
        digest = [detach(text)];
        return true;
      }
      if (text[0] !== "[") return !!outcome && text.startsWith("run: ");
      const shown = OUTCOME.exec(text)?.[1] as Verdict;
      outcome = shown ?? outcome;
      // Other programs count their steps in the same way.
      return !!shown || (depth > 0 && PROGRESS.test(text));
    },
  };
};
