import type { Entry } from "../../io/log/prefix.js";

/** A script may print an error again, as helmfile does, or ask Helm for a release's status, which starts as its result did. */
const MAY_BE_REPEATED = /^(?:error\b|The \w{1,128} "|NAME: )/i;
/** Past this many, the oldest were hidden by the script, and will not come. */
const MAX_LINES = 200_000;

/** The lines that seen calls have printed, so that they are not counted again when the script's own output has them. */
export class Claims {
  readonly #counts = new Map<string, number>();

  add({ text }: Entry): void {
    this.#counts.set(text, (this.#counts.get(text) ?? 0) + 1);
    if (this.#counts.size > MAX_LINES) this.#counts.delete(this.#counts.keys().next().value ?? "");
  }

  /** Whether a call printed this line. Each is claimed once, since a command that went round us may print the same. */
  take({ text }: Entry): boolean {
    const count = this.#counts.get(text);
    if (!count) return false;
    if (MAY_BE_REPEATED.test(text)) return true;
    if (count > 1) this.#counts.set(text, count - 1);
    else this.#counts.delete(text);
    return true;
  }
}
