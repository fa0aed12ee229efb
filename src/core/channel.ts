import {
  concat,
  defer,
  dematerialize,
  from,
  fromEvent,
  materialize,
  NEVER,
  Observable,
  type ObservableInput,
  type ObservableNotification,
  of,
  Subject,
} from "rxjs";

/**
 * As RxJS's `from`, but unsubscribing releases the source at once, even while it is silent: a web stream is cancelled,
 * a Node stream destroyed and an iterator returned.
 */
export function fromChannel<Item>(source: ObservableInput<Item>): Observable<Item> {
  return Symbol.asyncIterator in Object(source) || "getReader" in Object(source) ? pull(source) : from(source);
}

/** Emits once the signal is aborted, even if it was already. */
export function aborted(signal: AbortSignal | undefined): Observable<unknown> {
  return defer(() => (signal?.aborted ? of(true) : signal ? fromEvent(signal, "abort") : NEVER));
}

function pull<Item>(source: ObservableInput<Item>): Observable<Item> {
  return new Observable((subscriber) => {
    const iterator = iterate<Item>(source);
    const pump = async (): Promise<void> => {
      while (!subscriber.closed) {
        const { done, value } = await iterator.next();
        if (done) subscriber.complete();
        else subscriber.next(value);
      }
    };
    pump().catch((error) => subscriber.error(error));
    return () => {
      // A Node stream's iterator returns only after the read in progress, which may never end.
      (source as { destroy?(): void }).destroy?.();
      iterator.return?.()?.catch(() => {});
    };
  });
}

function iterate<Item>(source: unknown): AsyncIterator<Item> {
  if (!("getReader" in Object(source))) return (source as AsyncIterable<Item>)[Symbol.asyncIterator]();
  const reader = (source as ReadableStream<Item>).getReader();
  return {
    next: () => reader.read() as Promise<IteratorResult<Item>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
}

/** The values of a synchronous observable. */
export function collect<Value>(source: Observable<Value>): Value[] {
  const values: Value[] = [];
  const errors: unknown[] = [];
  source.subscribe({ next: (value) => values.push(value), error: (error) => errors.push(error) });
  if (errors.length > 0) throw errors[0];
  return values;
}

/** Subscribes at once, and keeps what comes for the one subscriber, who may be late. */
export function backlog<Value>(source: Observable<Value>): Observable<Value> {
  let waiting: ObservableNotification<Value>[] | undefined = [];
  const live = new Subject<ObservableNotification<Value>>();
  source.pipe(materialize()).subscribe((it) => (waiting ? waiting.push(it) : live.next(it)));
  return defer(() => {
    const earlier = waiting ?? [];
    waiting = undefined;
    return concat(earlier, live).pipe(dematerialize());
  });
}
