import { detach, printable } from "../../../core/text.js";
import { columnOf, type Entry } from "../../../io/log/prefix.js";
import { cleanMessage, maskSecrets } from "../../../kube/redact/index.js";
import { announcesRetry, BOXED, FAILED_CHECK, TRACEBACK } from "./forms.js";

export const MAX_QUOTE_BYTES = 1000;
const MAX_DETAILS = 11;
const MAX_LINE = 16_384;
/** Where Terraform's box quotes the configuration, which may hold secrets. */
const CONFIGURATION = /^│ {2}/;
/** Python quotes a command as a list, `['helm', '--set', 'a=b']`, in which redaction would not know its flags. */
const BETWEEN_ARGUMENTS = /', '/g;

/** Another program's error, with the lines that explain it. */
export class Trouble {
  readonly line: number;
  headline: string;
  readonly isCheck: boolean;
  /** Whether more lines of it may follow. */
  isOpen: boolean;
  /** Whether any later line that tells of a pass makes up for it, as when its program said that it would try again. */
  mayPass: boolean;
  /** Whether a command that only reads may have printed it. Then it counts only beside an error that is sure to. */
  mayBeOfRead = false;
  /** Whether it counts only if nothing but errors follows it. */
  onlyIfLast = false;
  /** What to do if it turns out not to matter, and before that if the log shows that it did no harm. */
  onExcused: (() => void) | undefined;
  onHarmless: (() => void) | undefined;
  readonly #details: string[] = [];
  readonly #column: number;
  readonly #origin: string | undefined;

  /** `command` is the echo that it followed. */
  constructor(
    text: string,
    entry: Entry,
    readonly command: string | undefined,
  ) {
    this.line = entry.line;
    this.headline = detach(text.slice(0, MAX_LINE));
    this.#column = columnOf(entry);
    this.#origin = entry.origin;
    this.mayPass = announcesRetry(text);
    this.isCheck = FAILED_CHECK.test(text);
    this.isOpen = this.isCheck || TRACEBACK.test(text) || BOXED.test(text);
  }

  excuse(): void {
    this.onExcused?.();
    this.onExcused = undefined;
  }

  /** One line, with no secrets. */
  get quote(): string {
    const [first, ...details] = [this.headline, ...this.#details].map((line) => line.replace(/^│ /, ""));
    const text = [first, ...details.map(maskSecrets)].join(" ").replace(BETWEEN_ARGUMENTS, " ");
    return printable(maskSecrets(cleanMessage(text, MAX_QUOTE_BYTES)));
  }

  /** Takes the next line if it belongs to the error: the rest of a box or a stack trace, or a check's details. */
  take(entry: Entry): boolean {
    if (!this.isOpen || entry.origin !== this.#origin) return false;
    const { text } = entry;
    const indented = columnOf(entry) > this.#column;
    if (TRACEBACK.test(this.headline)) {
      // Pasted logs lose their indentation, but a frame still says nothing of the cause.
      this.isOpen = indented || text.startsWith('File "') || !/^[\w.]{1,256}(?::|$)/.test(text);
      if (!this.isOpen) this.headline = detach(text.slice(0, MAX_LINE));
      return indented || !this.isOpen;
    }
    this.isOpen = BOXED.test(this.headline) ? text.startsWith("│") : indented && !/^[^\w(]/.test(text);
    if (this.isOpen && this.#details.length < MAX_DETAILS && text !== "│" && !CONFIGURATION.test(text))
      this.#details.push(detach(text.slice(0, MAX_LINE)));
    return this.isOpen;
  }
}
