import { type Answer, isOlder, type Request } from "./signal.js";

const MAX_ANSWERS = 10_000;
const MAX_BYTES = 32 * 1024 * 1024;

const keyOf = ({ id, generation }: Answer | Request, deletion: boolean): string =>
  JSON.stringify([id, generation, deletion]);

/** Statuses that came before their content, which may never come. Past its bounds, the oldest are dropped. */
export class HeldAnswers {
  readonly #held = new Map<string, { answer: Answer; bytes: number }>();
  #bytes = 0;

  hold(answer: Answer, bytes: number): void {
    const key = keyOf(answer, answer.deletion);
    if (isOlder(answer.order, this.#held.get(key)?.answer.order)) return;
    this.#drop(key);
    this.#held.set(key, { answer, bytes });
    this.#bytes += bytes;
    for (const oldest of this.#held.keys()) {
      if (this.#held.size <= MAX_ANSWERS && this.#bytes <= MAX_BYTES) break;
      this.#drop(oldest);
    }
  }

  take(request: Request): Answer | undefined {
    // A retained Deleted from before an object's creation says nothing of its next deletion.
    if (!request.deletion) this.#drop(keyOf(request, true));
    return this.#drop(keyOf(request, request.deletion));
  }

  #drop(key: string): Answer | undefined {
    const held = this.#held.get(key);
    this.#held.delete(key);
    this.#bytes -= held?.bytes ?? 0;
    return held?.answer;
  }
}
