import { timeOfEntry } from "../../io/log/prefix.js";
import type { Dialect } from "../contract/dialect.js";
import { eventsOfTable, type Row, readRow } from "./table-rows.js";

const HEADER = /^NAMESPACE\s{1,64}RESOURCE\s{1,64}ACTION\s{1,64}STATUS\s{1,64}(?:RECONCILED|CONDITIONS)\s/;
/** A ReplicaSet or pod, drawn under its owner. */
const NESTED = /^(?:[a-z0-9-]{1,63}\s{1,64})?[├└│]/;
const CURSOR_UP = "\x1b[1A";

/** One drawing of the table. */
interface Frame {
  rows: Row[];
  origin: string | undefined;
  time: string | undefined;
  /** The empty lines after it, and whether it is being erased for the next. */
  blanks: number;
  erased: boolean;
}

/** kpt ends with one empty line. A redraw that has lost its escape codes leaves one for each line that it erased. */
const isLast = ({ rows, blanks, erased }: Frame): boolean => !erased && blanks > 0 && blanks <= rows.length;

/** kpt's `--output table`, which is redrawn twice a second. Nothing is emitted until its last frame is known. */
export const kptTable: Dialect = (output) => {
  let frame: Frame | undefined;
  let previous: Row[] = [];

  const flush = (): void => {
    const [last, before] = [frame, previous];
    frame = undefined;
    previous = [];
    if (!last) return;
    // Each frame has the same rows, so a shorter one was cut.
    const cut = last.rows.length < before.length;
    for (const event of eventsOfTable(cut ? before : last.rows, !cut && isLast(last)))
      output.event({ ...event, time: last.time });
  };

  return {
    cues: [HEADER],
    wantsAll: () => frame !== undefined,
    flush,
    read(entry) {
      const { text, raw, origin } = entry;
      if (HEADER.test(text)) {
        if (frame && isLast(frame)) flush();
        previous = frame?.rows ?? [];
        // A carriage return parts a redrawn header from the prefix of its line.
        const time = timeOfEntry(entry) ?? frame?.time;
        frame = { rows: [], origin: origin ?? frame?.origin, time, blanks: 0, erased: false };
        return true;
      }
      if (!frame) return false;
      if (text === "") {
        frame.erased ||= raw.includes(CURSOR_UP);
        if (origin === frame.origin) frame.blanks++;
        return false;
      }
      if (origin !== frame.origin || frame.blanks > 0) return false;
      const row = readRow(text, previous[frame.rows.length]);
      if (row) frame.rows.push(row);
      return row !== undefined || NESTED.test(text);
    },
  };
};
