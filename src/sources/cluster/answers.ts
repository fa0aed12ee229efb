import { defer, type ObservableInput, type SchedulerLike, type Subscription } from "rxjs";

/** What is known so far of something that was asked for. Its times are the scheduler's. */
export interface Answer<Value> {
  /** The latest, which may be out of date unless the state is `current`. */
  value?: Value;
  /** `lost` may mend, and `refused` will not. */
  state: "asked" | "current" | "lost" | "refused";
  /** When it entered that state. */
  since: number;
  error?: unknown;
}

/** What a question is answered with: a value, or the news that it cannot be had for now. Erroring is a refusal. */
export type Reply<Value> = { value: Value } | { lost: unknown };

/** Lets code that runs again on every change ask for something slow: each question is put once, and then remembered. */
export class Answers {
  readonly #answers = new Map<string, Answer<unknown>>();
  readonly #open = new Map<string, Subscription>();

  constructor(
    private readonly scheduler: SchedulerLike,
    private readonly onAnswer: () => void,
  ) {}

  /** `ask` gets the value from before the last {@link forget}, if there was one. */
  to<Value>(question: string, ask: (earlier: Value | undefined) => ObservableInput<Reply<Value>>): Answer<Value> {
    const earlier = this.#answers.get(question) as Answer<Value> | undefined;
    if (earlier && this.#open.has(question)) return earlier;
    const answer: Answer<Value> = { value: earlier?.value, state: "asked", since: this.scheduler.now() };
    // A refresh during an outage must not restart the time after which the outage is given up on.
    const lostSince = earlier?.state === "lost" ? earlier.since : undefined;
    const enter = (state: Answer<Value>["state"], news: Partial<Answer<Value>>): void => {
      if (state !== answer.state)
        answer.since = (state === "lost" && answer.state === "asked" && lostSince) || this.scheduler.now();
      Object.assign(answer, news, { state });
      this.onAnswer();
    };
    this.#answers.set(question, answer);
    const asking = defer(() => ask(answer.value)).subscribe({
      next: (reply) => ("lost" in reply ? enter("lost", { error: reply.lost }) : enter("current", reply)),
      error: (error) => enter("refused", { error }),
    });
    this.#open.set(question, asking);
    return answer;
  }

  /** Stops listening for answers. Each question is put anew if it comes again. */
  forget(): void {
    for (const asking of this.#open.values()) asking.unsubscribe();
    this.#open.clear();
  }
}

/** An answer that needed no asking. */
export function known<Value>(value: Value): Answer<Value> {
  return { state: "current", since: 0, value };
}
