import { detach, printable, stripEscapes } from "../../../core/text.js";
import type { Entry } from "../../../io/log/prefix.js";
import { cleanMessage, maskSecrets } from "../../../kube/redact/index.js";
import { announcesRetry, BOXED, FAILED_CHECK, TRACEBACK } from "./forms.js";

export const MAX_QUOTE_BYTES = 1000;
const MAX_LINES = 12;
const MAX_LINE = 16_384;
/** Where Terraform's box quotes the configuration, which may hold secrets. */
const CONFIGURATION = /^│ {2}/;
/** Python quotes a command as a list, `['helm', '--set', 'a=b']`, in which redaction would not know its flags. */
const BETWEEN_ARGUMENTS = /', '/g;

/** Another program's error, with the lines that explain it. */
export class Trouble {
  readonly line: number;
  /** Whether any later line that tells of a pass makes up for it, as when its program said that it would try again. */
  mayPass: boolean;
  readonly isCheck: boolean;
  /** Whether a command that only reads may have printed it. Then it counts only beside an error that is sure to. */
  mayBeOfRead = false;
  /** Whether it counts only if nothing but errors follows it. */
  onlyIfLast = false;
  /** What to do if it turns out not to matter. */
  onExcused: (() => void) | undefined;
  readonly #lines: string[];
  readonly #column: number;
  readonly #origin: string | undefined;
  #open: boolean;

  /** `command` is the echo that it followed. */
  constructor(
    text: string,
    entry: Entry,
    readonly command: string | undefined,
  ) {
    this.line = entry.line;
    this.#lines = [detach(text.slice(0, MAX_LINE))];
    this.#column = columnOf(entry);
    this.#origin = entry.origin;
    this.mayPass = announcesRetry(text);
    this.isCheck = FAILED_CHECK.test(text);
    this.#open = this.isCheck || TRACEBACK.test(text) || BOXED.test(text);
  }

  get headline(): string {
    return this.#lines[0] ?? "";
  }

  /** Whether more lines of it may follow. */
  get isOpen(): boolean {
    return this.#open;
  }

  excuse(): void {
    const { onExcused } = this;
    this.onExcused = undefined;
    onExcused?.();
  }

  /** One line, with no secrets. */
  get quote(): string {
    const [first, ...details] = this.#lines.map((line) => line.replace(/^│ /, ""));
    const text = [first, ...details.map(maskSecrets)].join(" ").replace(BETWEEN_ARGUMENTS, " ");
    return printable(maskSecrets(cleanMessage(text, MAX_QUOTE_BYTES)));
  }

  /** Takes the next line if it belongs to the error: the rest of a box or a stack trace, or a check's details. */
  take(entry: Entry): boolean {
    if (!this.#open || entry.origin !== this.#origin) return false;
    const { text } = entry;
    const indented = columnOf(entry) > this.#column;
    if (TRACEBACK.test(this.headline)) {
      // Pasted logs lose their indentation, but a frame still says nothing of the cause.
      this.#open = indented || text.startsWith('File "') || !/^[\w.]{1,256}(?::|$)/.test(text);
      if (!this.#open) this.#lines[0] = detach(text.slice(0, MAX_LINE));
      return indented || !this.#open;
    }
    this.#open = BOXED.test(this.headline) ? text.startsWith("│") : indented && !/^[^\w(]/.test(text);
    if (this.#open && this.#lines.length < MAX_LINES && text !== "│" && !CONFIGURATION.test(text))
      this.#lines.push(detach(text.slice(0, MAX_LINE)));
    return this.#open;
  }
}

export function columnOf({ raw, text }: Entry): number {
  return stripEscapes(raw).trimEnd().length - text.length;
}
