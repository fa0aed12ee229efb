/** Shows the user what the command prints. Reading it for events is a separate matter, in `reading.ts`. */
import { type MonoTypeOperatorFunction, map, pipe } from "rxjs";
import { transform } from "../../core/transform.js";
import type { Outlet } from "../../io/command.js";
import { toLiveEntries } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { Invocation } from "../../tools/contract/command-line.js";
import { dialectsFor } from "../../tools/index.js";
import { DEAF } from "../log/decode.js";
import { gateFor } from "../log/gate.js";
import type { DecodeOptions } from "../log/options.js";
import { maskOutput } from "./masking.js";
import { endQuestions } from "./reading.js";

export interface Screen extends Pick<Outlet, "congestion" | "afterwards"> {
  /** Takes standard output as it is. Without it, that stream's events are left out, and the rest goes to `stderr`. */
  stdout?(bytes: Uint8Array): void;
  /** Takes whole lines, or one that has been left unfinished for a moment, with secrets masked. */
  stderr(bytes: Uint8Array): void;
}

/** `call` is the command, if it is a tool's. */
export function outletFor(screen: Screen, secrets: Secrets, options: DecodeOptions, call?: Invocation): Outlet {
  const show: Outlet["show"] = (name, bytes) => {
    if (name === "stderr") bytes.pipe(maskOutput(secrets)).subscribe(screen.stderr);
    else if (screen.stdout) bytes.subscribe(screen.stdout);
    else bytes.pipe(withoutEvents(options, call), maskOutput(secrets)).subscribe(screen.stderr);
  };
  return { ...screen, show };
}

/** Leaves out the lines that a dialect knows, since the report has them, and bytes that are no text. Errors stay. */
function withoutEvents(options: DecodeOptions, call: Invocation | undefined): MonoTypeOperatorFunction<Uint8Array> {
  return pipe(
    endQuestions,
    toLiveEntries({ ...options, onUnreadable() {} }),
    transform<Entry, string>((emit) => {
      let line = "";
      const output = { ...DEAF, commands: call ? [call] : [], passOn: emit, error: () => emit(line) };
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
