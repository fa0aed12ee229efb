/** Tells a script's own output from that of its seen calls, which passes through it and has been counted already. */
import { concatMap, type Observable, tap } from "rxjs";
import { transform } from "../../../core/transform.js";
import type { Skimming } from "../../../io/log/entries.js";
import type { Heard } from "../../log/decode.js";
import type { DecodeOptions } from "../../log/options.js";
import { type Chunk, type Piece, piecesOf } from "../reading.js";
import type { SeenCalls } from "./seen-calls.js";

/** Past this much, output is read without waiting any longer for the calls that may have printed it. */
const MAX_HELD_BYTES = 64 << 20;

/**
 * Gives the lines that no seen call printed, and `seen-call` wherever a call shows that the script went on. Output is
 * held until the calls that may have printed it have claimed all their lines, so the order in which the two arrive does
 * not matter. `hearAll` settles once the calls that have begun are known.
 */
export function ownLines(
  chunks: Observable<Chunk>,
  calls: SeenCalls,
  hearAll: (() => Promise<void>) | undefined,
  options: DecodeOptions,
  skimming: Skimming,
): Observable<Heard> {
  const held = hearAll ? heldUntil(chunks, () => hearAll().then(() => calls.claims.whenComplete())) : chunks;
  return piecesOf(held, options, { skimming }).pipe(
    transform<Piece, Heard>((emit, subscription) => {
      let unreadable: Heard | undefined;
      subscription.add(calls.rest.callBegan.subscribe(() => emit({ type: "seen-call" })));
      return {
        next(piece) {
          if ("type" in piece) unreadable ??= piece;
          else emit(calls.claims.take(piece) ? { type: "seen-call" } : piece);
        },
        // A script may print an archive. That matters only if the verdict rests on what it prints.
        end: () => unreadable && calls.count === 0 && emit(unreadable),
      };
    }),
  );
}

/** Passes each chunk on, in order, once a call of `ready` that was made after its arrival has settled. */
function heldUntil(chunks: Observable<Chunk>, ready: () => Promise<unknown>): Observable<Chunk> {
  // How many bytes have come, and how many of them are covered by a call of `ready`, or have been passed on.
  let [arrived, covered, passed] = [0, 0, 0];
  let stopWaiting = (): void => {};
  return chunks.pipe(
    tap(({ bytes }) => {
      arrived += bytes.length;
      if (arrived - passed > MAX_HELD_BYTES) stopWaiting();
    }),
    concatMap(async (chunk) => {
      passed += chunk.bytes.length;
      if (passed <= covered) return chunk;
      covered = arrived;
      await Promise.race([ready(), new Promise<void>((resolve) => (stopWaiting = resolve))]);
      return chunk;
    }),
  );
}
