/** Tells a script's own output from that of its seen calls, which passes through it and has been counted already. */
import { concatMap, firstValueFrom, merge, type Observable, Subject, takeUntil, tap } from "rxjs";
import type { OutputName } from "../../../io/command.js";
import type { Entry } from "../../../io/log/prefix.js";
import type { SeenCall } from "../../../io/stand-in/seen-call.js";
import type { Chunk } from "../reading.js";

/** Past this much, output is read without waiting any longer for the calls that may have printed it. */
const MAX_HELD_BYTES = 64 << 20;
/**
 * Lines that may come more than once: helmfile prints Helm's error again, and `helm status` starts with the same lines
 * as `helm upgrade` ended with.
 */
const MAY_BE_REPEATED = /^(?:error\b|The \w{1,128} "|NAME: )/i;
/** Lines that the script sent to a file never reach its output. Past this many, the oldest are taken for such. */
const MAX_LINES = 200_000;
/** How many of the latest calls' outputs are kept whole, to be recognised when `set -x` prints them again. */
const MAX_STREAMS = 20;

/** The lines that seen calls have printed, so that they are not counted again when the script's own output has them. */
export class Claims {
  readonly #counts = new Map<string, number>();
  readonly #streams: string[][] = [];
  /** For each call that has printed something and may print more, the end of its claim. */
  readonly #unfinished = new Set<Subject<void>>();

  /** Begins the claim of a call. It is closed once all of that call's lines have been added. */
  open({ streams, discarded }: SeenCall): { add(stream: OutputName, entry: Entry): void; close(): void } {
    const closed = new Subject<void>();
    merge(streams.stdout, streams.stderr)
      .pipe(takeUntil(closed))
      .subscribe(() => this.#unfinished.add(closed));
    const kept = { stdout: [] as string[], stderr: [] as string[] };
    return {
      add: (stream, { text }) => {
        if (discarded.includes(stream)) return;
        const lines = kept[stream];
        if (lines.length === 0 && this.#streams.push(lines) > MAX_STREAMS) this.#streams.shift();
        if (lines.length < MAX_LINES / MAX_STREAMS) lines.push(text);
        this.#add(text);
      },
      close: () => {
        this.#unfinished.delete(closed);
        closed.next();
      },
    };
  }

  /**
   * Holds the script's output, in order, until the calls that may have printed it have claimed all their lines. So it does
   * not matter which of the two arrives first. `hearAll` settles once the calls that have begun are known.
   */
  hold(chunks: Observable<Chunk>, hearAll: () => Promise<void>): Observable<Chunk> {
    // How many bytes have come, how many had come when the latest wait began, and how many have been passed on.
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
        const claimed = hearAll().then(() => Promise.all([...this.#unfinished].map((it) => firstValueFrom(it))));
        await Promise.race([claimed, new Promise<void>((resolve) => (stopWaiting = resolve))]);
        return chunk;
      }),
    );
  }

  #add(text: string): void {
    this.#counts.set(text, (this.#counts.get(text) ?? 0) + 1);
    if (this.#counts.size > MAX_LINES) this.#counts.delete(this.#counts.keys().next().value ?? "");
  }

  /**
   * Whether a seen call printed this line. Each counts once, since `sudo kubectl`, which is not seen, may print the
   * same.
   */
  take({ text }: Entry): boolean {
    if (text.startsWith("+")) this.#noteTrace(text);
    const count = this.#counts.get(text);
    if (!count) return false;
    if (MAY_BE_REPEATED.test(text)) return true;
    if (count > 1) this.#counts.set(text, count - 1);
    else this.#counts.delete(text);
    return true;
  }

  /**
   * After `out=$(kubectl apply …)`, `set -x` prints the output wherever `$out` is used: its first line at the end of
   * the echo, and the rest on lines of their own.
   */
  #noteTrace(echo: string): void {
    const lines = this.#streams.findLast(([first]) => first && echo.endsWith(first)) ?? [];
    // Bash quotes the value, so its last line ends in `'`.
    const bare = lines.slice(1, echo.endsWith(`'${lines[0]}`) ? -1 : undefined);
    for (const text of bare) this.#add(text);
  }
}
