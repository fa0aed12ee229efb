import {
  asyncScheduler,
  concat,
  concatWith,
  defer,
  EMPTY,
  from,
  lastValueFrom,
  map,
  merge,
  mergeAll,
  type Observable,
  type OperatorFunction,
  observeOn,
  Subject,
  tap,
  toArray,
} from "rxjs";
import type { Child } from "../../io/child.js";
import { toLiveEntries } from "../../io/log/live-output.js";
import { diagnosticCleaner } from "../../kube/redact/index.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { ReaderLink } from "../../mapping/to-steps.js";
import { hasDebug, withDebug } from "../../tools/helm/wrap.js";
import { type DecodeOptions, toEvents } from "../log/decode.js";

export interface OutputOptions extends DecodeOptions {
  /** Gets each line of the command's diagnostics, without object bodies. Default: they go to standard error. */
  onDiagnostic?: (line: string) => void;
}

/** For the CLI, which can leave the cursor after a question. */
export interface PromptOptions {
  onPrompt?: (text: string) => void;
}

/** The events in both of a command's output streams, and then its exit. Whatever is not an event is passed on. */
export function eventsOf(
  command: readonly string[],
  child: Child | undefined,
  exit: Observable<EventOf<"exit">>,
  options: OutputOptions & PromptOptions & { link: ReaderLink },
): Observable<ApplierEvent> {
  const { onDiagnostic = (line) => console.error(line), onPrompt = onDiagnostic } = options;
  return defer(() => {
    const clean = diagnosticCleaner();
    const passTo = (listener: (line: string) => void) => (text: string) => clean(text).forEach(harmless(listener));
    const unreadable = new Subject<EventOf<"malformed">>();
    const complaints = new Set<string>();
    const onUnreadable = (complaint: string): void => {
      const message = `a part of the command's output could not be read: ${complaint}`;
      if (complaints.size < 10 && !complaints.has(message)) options.onWarning?.({ message });
      if (complaints.size < 10) complaints.add(message);
      unreadable.next({ type: "malformed", message });
    };

    const live = toLiveEntries({ ...options, onUnreadable, onUnfinished: passTo(onPrompt) });
    const entries = (child ? inOrder(command, child, live) : EMPTY).pipe(
      tap({ complete: () => unreadable.complete() }),
    );
    return merge(unreadable, entries).pipe(
      concatWith(exit),
      toEvents({ ...options, command, onOtherText: passTo(onDiagnostic), quietMs: Number.POSITIVE_INFINITY }),
      // Our clock has milliseconds, and kpt's does not.
      map((event) => ({ ...event, time: undefined })),
    );
  });
}

/** Both pipes can be ready at once, which loses the order in which they were written. */
function inOrder<Item>(
  command: readonly string[],
  { stdout, stderr }: Child,
  read: OperatorFunction<Uint8Array, Item>,
): Observable<Item> {
  // Helm's debug lines lead up to its result. For any other program, an error follows the output that led to it.
  if (!hasDebug(withDebug(command))) return merge(read(stdout), read(stderr.pipe(observeOn(asyncScheduler))));
  const result = lastValueFrom(stdout.pipe(toArray()));
  return concat(read(stderr), read(from(result).pipe(mergeAll())));
}

/** A listener that throws must not stop the reading of the command. */
export function harmless<Value>(listener: ((value: Value) => void) | undefined): (value: Value) => void {
  return (value) => {
    try {
      listener?.(value);
    } catch {
      // It is the caller's way of hearing of trouble, so there is nowhere left to say so.
    }
  };
}
