/** Reads a running command's output for events. */
import {
  asyncScheduler,
  concat,
  groupBy,
  type MonoTypeOperatorFunction,
  map,
  merge,
  mergeMap,
  Observable,
  type OperatorFunction,
  observeOn,
  pipe,
  tap,
} from "rxjs";
import { backlog } from "../../core/channel.js";
import { countdown } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { OutputName } from "../../io/command.js";
import { type Skimming, toLiveEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import type { EventOf } from "../../mapping/event.js";
import type { DecodeOptions } from "../log/options.js";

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
    backlog(output.pipe(endQuestions())).pipe(map((bytes) => ({ stream, bytes })));
  const result = take("stdout", streams.stdout);
  const log = take("stderr", streams.stderr.pipe(observeOn(asyncScheduler)));
  return logsFirst ? concat(log, result) : merge(result, log);
}

/** Splits each stream into entries. `onEntry` is told which stream each came on. */
export function toPieces(
  options: DecodeOptions,
  skimming: Skimming = {},
  onEntry?: (stream: OutputName, entry: Entry) => void,
): OperatorFunction<Chunk, Piece> {
  return pipe(
    groupBy(({ stream }) => stream, { element: ({ bytes }) => bytes }),
    mergeMap(
      (bytes) =>
        new Observable<Piece>((subscriber) => {
          const onUnreadable = (complaint: string): void =>
            subscriber.next({
              type: "malformed",
              message: `a part of the command's output could not be read: ${complaint}`,
            });
          const entries = bytes.pipe(toLiveEntries({ ...options, onUnreadable }, skimming));
          return entries.pipe(tap((it) => onEntry?.(bytes.key, it))).subscribe(subscriber);
        }),
    ),
  );
}

const PAUSE_MS = 300;
/** Half of a JSON record is no question, whatever it ends in. */
const QUESTION = /(?:^|\n)(?!\s*[{["].*[{"])[^\n{]{0,400}[:?>\])#$] ?$/;

/** Ends the line of a question that awaits its answer. The terminal echoes that newline, so the command never prints it. */
export function endQuestions(): MonoTypeOperatorFunction<Uint8Array> {
  return transform((emit, subscription) => {
    const awaitPause = countdown(PAUSE_MS, () => emit(Buffer.from("\n")), subscription);
    return {
      next(bytes) {
        emit(bytes);
        awaitPause(bytes.at(-1) !== 10 && QUESTION.test(`${Buffer.from(bytes.subarray(-512))}`));
      },
      end: () => awaitPause(false),
    };
  });
}
