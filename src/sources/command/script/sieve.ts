/** Lets a script print an archive or a huge log at a pipe's speed, by reading only the parts that can be about a deploy. */
import type { MonoTypeOperatorFunction } from "rxjs";
import { DEFAULT_LIMITS } from "../../../core/limits.js";
import { LineBuffer } from "../../../core/line-buffer.js";
import { anyOf } from "../../../core/text.js";
import { transform } from "../../../core/transform.js";

/** A stream is read whole up to this size, which few deploys' output reaches. */
const WHOLE_BYTES = 256 << 10;
/** How much is read before and after a keyword, since JSON, tables and errors go on over several lines. */
const BEFORE = 16;
const AFTER = 1024;

/** Each line that is an event, an echo of a tool or the start of its error has one of these. A test holds the fixtures to that. */
const KEYWORD_LIST = [
  /kubectl|kpt |helm|KUBECONFIG|Switched to|\.apps\/|\.batch\/|[Ee]rror(?::| from| when| validating| parsing)/,
  / (?:created|configured|unchanged|serverside|replaced|patched|(?:auto)?scaled|exposed|(?:un)?labeled|annotate|updated|edited)/,
  / (?:restarted|paused|resumed|rolled |rollback|pruned|deleted|uninstalled|failed|condition |is (?:invalid|[CFINTU][a-z]))/,
  /apply |prune |delete |reconcile|inventory|resource|[Ww]aiting for |roll out|rolling update|Dry-run|Invalid object/,
  /"(?:[Tt]ype|eventType|GroupKind|[Kk]ind|info)": ?["{\d]|Event ?\{|EventAction|pplier|estroyer|Actuations|Reconciles/,
  /Helming|Release "|NAME(?::|SPACE)|\[debug\]|level=DEBUG|Current |InProgress|FAILED|[Uu]nable to |to the server/,
  /the path "|generate name|progress deadline|Unknown type|the namespace from|Apply failed|must build at|no objects passed/,
];
const KEYWORDS = anyOf(KEYWORD_LIST, "g");

/** Passes on whole lines of the stream, and perhaps an unfinished last one. */
export function sieve(): MonoTypeOperatorFunction<Uint8Array> {
  return transform((emit) => {
    let size = 0;
    // The strings here have one character for each byte.
    const buffer = new LineBuffer();
    /** The last line if it is short and was not passed on, since the next may need it. */
    let held = "";
    /** How much of what comes next is passed on in any case. */
    let ahead = 1;

    const sift = (lines: string): void => {
      const text = held + lines;
      const end = text.length;
      const endOfLine = (at: number): number => text.indexOf("\n", Math.min(at, end) - 1) + 1 || end;
      const startOfLine = (at: number): number => (at > 0 ? text.lastIndexOf("\n", at) + 1 : 0);
      let [from, until] = [0, ahead > 0 ? endOfLine(ahead) : 0];
      const pass = (): void => {
        if (until > from) emit(Buffer.from(text.slice(from, until), "latin1"));
      };
      ahead -= end;
      KEYWORDS.lastIndex = 0;
      for (let found = KEYWORDS.exec(text); found; found = KEYWORDS.exec(text)) {
        const start = startOfLine(startOfLine(found.index) - BEFORE);
        if (start > until) {
          pass();
          from = start;
        }
        KEYWORDS.lastIndex = endOfLine(found.index + 1);
        ahead = KEYWORDS.lastIndex + AFTER - end;
        until = endOfLine(KEYWORDS.lastIndex + AFTER);
      }
      pass();
      held = text.slice(Math.max(until, text.indexOf("\n", end - BEFORE) + 1 || end));
    };

    return {
      next(bytes) {
        size += bytes.length;
        if (size <= WHOLE_BYTES) return emit(bytes);
        const { unfinished } = buffer;
        const lines = buffer.take(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1"));
        if (lines) sift(lines);
        // A line that is too long to be read need not be kept whole, to be found so.
        else if (unfinished.length > DEFAULT_LIMITS.maxLineBytes) buffer.unfinished = unfinished;
      },
      end: () => sift(buffer.unfinished),
    };
  });
}
