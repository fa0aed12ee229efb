import { defer, type ObservableInput, Subscription } from "rxjs";
import { messageOf } from "../../core/warning.js";

/** What is known so far of something that was asked for. It has neither a value nor an error until the answer comes. */
export interface Answer<Value> {
  value?: Value;
  error?: string;
  pending: boolean;
}

/** Lets code that runs again on every change ask for something slow: each question is put once, and then remembered. */
export class Answers {
  readonly #answers = new Map<string, Answer<unknown> & { at: number }>();
  readonly #asking = new Subscription();

  constructor(private readonly onAnswer: () => void) {}

  /** `againMs`: how soon to ask again if the answer had no value. Meanwhile the last one stands. */
  to<Value>(
    question: string,
    ask: () => ObservableInput<Value | undefined>,
    againMs = Number.POSITIVE_INFINITY,
  ): Answer<Value> {
    const known = this.#answers.get(question);
    if (known && (known.value !== undefined || !(Date.now() - known.at >= againMs))) return known as Answer<Value>;
    const asked = { pending: true, ...known, at: Number.NaN };
    this.#answers.set(question, asked);
    const settle = (answer: Partial<Answer<Value>>): void => {
      this.#answers.set(question, { ...answer, pending: false, at: Date.now() });
      this.onAnswer();
    };
    this.#asking.add(
      defer(ask).subscribe({
        next: (value) => settle({ value }),
        error: (error) => settle({ error: messageOf(error) }),
      }),
    );
    return asked as Answer<Value>;
  }

  close(): void {
    this.#asking.unsubscribe();
  }
}
