/** What the user is shown of a command's output. Reading it for events is a separate matter, in `reading.ts`. */
import { type MonoTypeOperatorFunction, map, pipe } from "rxjs";
import { transform } from "../../core/transform.js";
import type { Outlet } from "../../io/command.js";
import { toLiveEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Invocation } from "../../tools/contract/command-line.js";
import { dialectsFor } from "../../tools/index.js";
import { DEAF } from "../log/decode.js";
import { gateFor } from "../log/gate.js";
import type { DecodeOptions } from "../log/options.js";
import { endQuestions } from "./reading.js";

export interface Screen extends Outlet {
  /** Takes standard output as it is. Without it, that stream's events are left out, and the rest goes to `stderr`. */
  stdout?(bytes: Uint8Array): void;
  /** Takes whole lines, or one that has been left unfinished for a moment, with secrets masked. */
  stderr(bytes: Uint8Array): void;
}

/** Leaves out the lines that a dialect knows, since the report has them, and bytes that are no text. Errors stay. */
export function withoutEvents(options: DecodeOptions, call?: Invocation): MonoTypeOperatorFunction<Uint8Array> {
  return pipe(
    endQuestions,
    toLiveEntries(options, () => {}),
    transform<Entry, string>((emit) => {
      let line = "";
      const output = { ...DEAF, printer: { commands: call ? [call] : [] }, passOn: emit, error: () => emit(line) };
      const dialects = dialectsFor(options.format).map((dialect) => dialect(output));
      const gate = gateFor(dialects);
      return {
        next(entry) {
          line = entry.raw;
          const isEvent = gate.admits(entry) && dialects.some((it) => it.read(entry));
          if (!isEvent && !(line.includes("\ufffd") && /[\0-\x06]/.test(line))) emit(line);
        },
        end() {},
      };
    }),
    map((line) => Buffer.from(`${line}\n`)),
  );
}
