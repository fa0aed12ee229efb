import { asyncScheduler, concat, map, merge, Observable, type OperatorFunction, observeOn, pipe, share } from "rxjs";
import { backlog } from "../../core/channel.js";
import { toLiveEntries } from "../../io/log/live-output.js";
import type { Entry } from "../../io/log/prefix.js";
import { diagnosticCleaner } from "../../kube/redact/index.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { ReaderLink } from "../../mapping/to-steps.js";
import type { Suspect } from "../../tools/contract/command-line.js";
import type { Heard } from "../log/decode.js";
import { type DecodeOptions, toEvents } from "../log/decode.js";

export interface OutputOptions extends DecodeOptions {
  /** Gets each line of the command's diagnostics, without object bodies. Default: they go to standard error. */
  onDiagnostic?: (line: string) => void;
}

/** For the CLI, which can leave the cursor after a question. */
export interface PromptOptions {
  onPrompt?: (text: string) => void;
}

/** An entry of a command's output, or news that a part of it could not be read. */
export type Piece = Entry | EventOf<"malformed">;

/** What reads one command's output, and shows its user whatever is not an event. */
export interface OutputReader {
  toPieces: OperatorFunction<Uint8Array, Piece>;
  toEvents(command: Suspect | readonly string[], link: ReaderLink): OperatorFunction<Heard, ApplierEvent>;
}

const MAX_COMPLAINTS = 10;

export function outputReader(options: OutputOptions & PromptOptions): OutputReader {
  const { onDiagnostic = (line) => console.error(line), onPrompt = onDiagnostic } = options;
  const clean = diagnosticCleaner();
  const passTo = (listener: (line: string) => void) => (text: string) => clean(text).forEach(harmless(listener));
  const complaints = new Set<string>();

  return {
    toPieces: (bytes) =>
      new Observable((subscriber) => {
        const onUnreadable = (complaint: string): void => {
          const message = `a part of the command's output could not be read: ${complaint}`;
          if (complaints.size < MAX_COMPLAINTS && !complaints.has(message)) options.onWarning?.({ message });
          if (complaints.size < MAX_COMPLAINTS) complaints.add(message);
          subscriber.next({ type: "malformed", message });
        };
        return bytes
          .pipe(toLiveEntries({ ...options, onUnreadable, onUnfinished: passTo(onPrompt) }))
          .subscribe(subscriber);
      }),
    toEvents: (command, link) =>
      pipe(
        toEvents({
          ...options,
          command,
          link,
          onOtherText: passTo(onDiagnostic),
          quietMs: Number.POSITIVE_INFINITY,
          scheduler: undefined,
        }),
        // kpt's timestamps have whole seconds, so they are dropped for this machine's clock.
        map((event) => ({ ...event, time: undefined })),
        // The output is still drained and passed on if the reports fail.
        share({ resetOnRefCountZero: false }),
      ),
  };
}

/** Starts reading both streams at once. They can be ready together, which loses the order in which they were written. */
export function inOrder(
  { stdout, stderr }: Record<"stdout" | "stderr", Observable<Uint8Array>>,
  read: (stream: "stdout" | "stderr") => OperatorFunction<Uint8Array, Piece>,
  logsFirst = false,
): Observable<Piece> {
  const [result, log] = [
    backlog(stdout.pipe(read("stdout"))),
    backlog(stderr.pipe(observeOn(asyncScheduler), read("stderr"))),
  ];
  return logsFirst ? concat(log, result) : merge(result, log);
}

/** A listener that throws must not stop the reading of the command. */
export function harmless<Value>(listener: ((value: Value) => void) | undefined): (value: Value) => void {
  return (value) => {
    try {
      listener?.(value);
    } catch {
      // The listener that threw is the one that warnings go to, so there is nobody left to tell.
    }
  };
}
