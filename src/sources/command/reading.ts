/** Reads a running command's output for events. */
import { asyncScheduler, concat, groupBy, map, merge, mergeMap, Observable, observeOn, tap } from "rxjs";
import { backlog } from "../../core/channel.js";
import { countdown } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { OutputName } from "../../io/command.js";
import { type LineOptions, toLiveEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import type { EventOf } from "../../mapping/event.js";

export interface Chunk {
  stream: OutputName;
  bytes: Uint8Array;
}

/** An entry of a command's output, or news that a part of it could not be read. */
export type Piece = Entry | EventOf<"malformed">;

/**
 * Starts taking both streams at once. They can be ready together, which loses the order in which they were written, so
 * standard error is taken a moment later. With `logsFirst`, all of it comes before standard output.
 */
export function chunksOf(streams: Record<OutputName, Observable<Uint8Array>>, logsFirst = false): Observable<Chunk> {
  const take = (stream: OutputName, output: Observable<Uint8Array>): Observable<Chunk> =>
    backlog(endQuestions(output)).pipe(map((bytes) => ({ stream, bytes })));
  const result = take("stdout", streams.stdout);
  const log = take("stderr", streams.stderr.pipe(observeOn(asyncScheduler)));
  return logsFirst ? concat(log, result) : merge(result, log);
}

/** Splits each stream into entries. `onEntry` is told which stream each came on. */
export function piecesOf(
  chunks: Observable<Chunk>,
  options: LineOptions,
  onEntry?: (stream: OutputName, entry: Entry) => void,
): Observable<Piece> {
  const split = (bytes: Observable<Uint8Array>, stream: OutputName): Observable<Piece> =>
    new Observable((subscriber) => {
      const onUnreadable = (why: string): void =>
        subscriber.next({ type: "malformed", message: `a part of the command's output could not be read: ${why}` });
      const entries = bytes.pipe(toLiveEntries(options, onUnreadable));
      return entries.pipe(tap((it) => onEntry?.(stream, it))).subscribe(subscriber);
    });
  const streams = chunks.pipe(groupBy(({ stream }) => stream, { element: ({ bytes }) => bytes }));
  return streams.pipe(mergeMap((bytes) => split(bytes, bytes.key)));
}

const PAUSE_MS = 300;
/** Half of a JSON record is no question, whatever it ends in. */
const QUESTION = /(?:^|\n)(?!\s*[{["].*[{"])[^\n{]{0,400}[:?>\])#$] ?$/;

/** Ends the line of a question that awaits its answer. The terminal echoes that newline, so the command never prints it. */
export const endQuestions = transform<Uint8Array, Uint8Array>((emit, subscription) => {
  const awaitPause = countdown(PAUSE_MS, () => emit(Buffer.from("\n")), subscription);
  return {
    next(bytes) {
      emit(bytes);
      awaitPause(bytes.at(-1) !== 10 && QUESTION.test(`${Buffer.from(bytes.subarray(-512))}`));
    },
    end: () => awaitPause(false),
  };
});
