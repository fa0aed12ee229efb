import type { Entry } from "../../io/log/prefix.js";

/** A script may print an error again, as helmfile does, or ask Helm for a release's status, which starts as its result did. */
const MAY_BE_REPEATED = /^(?:error\b|The \w{1,128} "|NAME: )/i;
/** Past this many, the oldest were hidden by the script, and will not come. */
const MAX_LINES = 200_000;
/** How many of the latest streams are kept whole, to be known in a trace. */
const MAX_STREAMS = 20;

/** The lines that seen calls have printed, so that they are not counted again when the script's own output has them. */
export class Claims {
  readonly #counts = new Map<string, number>();
  readonly #streams: string[][] = [];

  /** Gives what takes the lines of one stream of a call. */
  open(): (line: Entry) => void {
    const lines: string[] = [];
    if (this.#streams.push(lines) > MAX_STREAMS) this.#streams.shift();
    return ({ text }) => {
      if (lines.length < MAX_LINES / MAX_STREAMS) lines.push(text);
      this.#add(text);
    };
  }

  #add(text: string): void {
    this.#counts.set(text, (this.#counts.get(text) ?? 0) + 1);
    if (this.#counts.size > MAX_LINES) this.#counts.delete(this.#counts.keys().next().value ?? "");
  }

  /** Whether a call printed this line. Each is claimed once, since a command that went round us may print the same. */
  take({ text }: Entry): boolean {
    if (text.startsWith("+")) this.#noteTrace(text);
    const count = this.#counts.get(text);
    if (!count) return false;
    if (MAY_BE_REPEATED.test(text)) return true;
    if (count > 1) this.#counts.set(text, count - 1);
    else this.#counts.delete(text);
    return true;
  }

  /** `set -x` prints captured output wherever it is used. The first line ends the echo, and the rest follow bare. */
  #noteTrace(echo: string): void {
    const lines = this.#streams.findLast(([first]) => first && echo.endsWith(first)) ?? [];
    // Bash closes its quote on the last.
    const bare = lines.slice(1, echo.endsWith(`'${lines[0]}`) ? -1 : undefined);
    for (const text of bare) this.#add(text);
  }
}
