import { filter, Observable, type OperatorFunction, type Subscription, tap } from "rxjs";

/** One subscription's state in a pipeline. */
export interface Transformer<In> {
  next(value: In): void;
  /** Passes on whatever is held. `broken` means that the stream is about to error. */
  end(broken: boolean): void;
}

/**
 * Makes an operator of a transformer that may emit any number of values for each that it takes. `end` is also called
 * when the source errors or `next` throws, so that nothing read so far is lost.
 */
export function transform<In, Out>(
  create: (emit: (value: Out) => void, subscription: Subscription) => Transformer<In>,
): OperatorFunction<In, Out> {
  return (source) =>
    new Observable((subscriber) => {
      const transformer = create((value) => subscriber.next(value), subscriber);
      if (subscriber.closed) return;
      // Subscribing `subscriber` itself lets an early unsubscription stop a synchronous source.
      source
        .pipe(
          // Nothing passes this filter, so a value costs one hop.
          filter((value): value is never => {
            transformer.next(value);
            return false;
          }),
          tap({ complete: () => transformer.end(false), error: () => transformer.end(true) }),
        )
        .subscribe(subscriber);
    });
}
