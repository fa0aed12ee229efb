import { defer, type OperatorFunction, pipe, tap } from "rxjs";
import { InputError } from "../../core/limits.js";
import { countdown, DEFAULT_QUIET_MS } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { Chunk } from "../../io/log/bytes.js";
import { toEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { Boundaries } from "../../mapping/boundaries.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { DialectOutput } from "../../tools/contract/dialect.js";
import { PRODUCERS } from "../../tools/index.js";
import type { DecodeOptions, ScriptOptions } from "./options.js";
import { unwrapPowerShell } from "./powershell.js";
import { Script } from "./script/script.js";
import { ScriptReader } from "./script/script-reader.js";

/**
 * Turns the text or bytes of a log, split anywhere, into applier events. Other programs' lines are passed over. A
 * malformed event goes to `onWarning`, and leaves a `malformed` event so that the run cannot end Succeeded. Errors
 * with an {@link InputError} on binary input or past a limit.
 */
export function decodeApplierLog(options: DecodeOptions = {}): OperatorFunction<string | Uint8Array, ApplierEvent> {
  return (chunks) =>
    defer(() => {
      // The reader judges an error by whether a run is under way. There is no mapping to tell it, so runs are followed here.
      const link = { bounds: new Boundaries(PRODUCERS.traitsOf) };
      const follow = (event: ApplierEvent): void => {
        if (link.bounds.isFollowedBy(event)) link.bounds = new Boundaries(PRODUCERS.traitsOf);
        link.bounds.note(event);
      };
      return chunks.pipe(readEvents({ ...options, link }), tap(follow));
    });
}

export function readEvents(options: ScriptOptions): OperatorFunction<Chunk, ApplierEvent> {
  return pipe(toEntries(options), toEvents(options));
}

/** An error's text is passed on after this long, even if more lines of it might follow. */
const ERROR_PAUSE_MS = 250;
/** A command that has printed nothing for this long since its echo is shown as waiting. */
const SILENT_MS = 500;

/** Among a wrapped command's entries may come news of what was unreadable or read elsewhere, and at last its exit. */
export type Heard = Entry | EventOf<"malformed"> | { type: "seen-call" } | EventOf<"exit">;

export function toEvents(options: ScriptOptions): OperatorFunction<Heard, ApplierEvent> {
  const { quietMs = DEFAULT_QUIET_MS, scheduler, link } = options;
  return transform((emit, subscription) => {
    const script = new Script(emit, options);
    const reader = new ScriptReader(script);
    const { lines, waits } = reader;
    const powerShell = unwrapPowerShell((entry) => lines.read(entry));
    const onSilence = (): void => {
      powerShell.end(false);
      reader.settle("silence");
    };
    // A held error must be ruled on when the input falls silent. The mapping asks for that through `link`, but there
    // may be no mapping, or it may have given its verdict already.
    const awaitQuiet = countdown(quietMs / 2, onSilence, subscription, scheduler);
    const awaitPause = countdown(ERROR_PAUSE_MS, () => lines.finishError(), subscription);
    const awaitOutput = countdown(SILENT_MS, () => script.isInsideRun || waits.show(), subscription, scheduler);
    link.cues = () => (powerShell.isBusy() ? undefined : reader.cues);
    link.onVerdictDue = onSilence;
    return {
      next(entry) {
        if (!("type" in entry)) options.command ? lines.read(entry) : powerShell.next(entry);
        else if (entry.type === "exit") reader.end(entry);
        else if (entry.type === "seen-call") reader.noteSeenCall();
        else lines.event(entry);
        if (options.command) awaitPause(lines.isInError);
        if (waits.isUnshown) awaitOutput(true);
        if (reader.mayChangeVerdict) awaitQuiet(true);
      },
      end() {
        awaitQuiet(false);
        awaitOutput(false);
        powerShell.end(false);
        reader.end();
      },
    };
  });
}

/** An output for dialects that are only asked whether they know a line. */
export const DEAF: DialectOutput = {
  printer: { commands: [] },
  event() {},
  multiline() {},
  error() {},
  dryRunSuffix() {},
  malformed() {},
};
