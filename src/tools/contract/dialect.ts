import { checked } from "../../core/issue.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Identifier } from "../../kube/identity.js";
import type { GroupKind } from "../../kube/names.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Invocation } from "./command-line.js";

/** What is known of the call or the script whose output is being read. */
export interface Printer {
  /** The call that printed the entry or, in a log, the echoed commands that may have. */
  readonly commands: readonly Invocation[];
  /** Whether a line is a shell's echo of a command. */
  isEcho?(text: string): boolean;
}

/** What a dialect can say of the entry that it is reading. */
export interface DialectOutput {
  readonly printer: Printer;
  event(event: ApplierEvent): void;
  /** Given where the lines that dialects know are kept from the user: shows one all the same. */
  passOn?(text: string): void;
  /** An event whose error may go on over the next lines. `build` gets the whole of it. */
  multiline(firstLine: string, build: (error: string) => ApplierEvent): void;
  /** The entry starts an error that a command printed as it exited. Whether that is a failure depends on the script. */
  error(build: (text: string) => ApplierEvent): void;
  /** Says whether a line that can end in a dry-run suffix does. Where that changes, a run starts. */
  dryRunSuffix(present: boolean): void;
  /** The entry is clearly an event, but cannot be read. The complaint must not quote it. */
  malformed(complaint: string): void;
}

/** One syntax for applier events. It is made anew for each log, so it may keep state. */
export type Dialect = (output: DialectOutput) => {
  /**
   * Every line of text that `read` knows must fit one of these, or it may not be offered; JSON always is. A cue with `^`
   * matches at the start of the line. One without begins within the first word, or at the space after it.
   */
  cues: readonly RegExp[];
  /** Whether it needs every line for now, as within a table. */
  wantsAll?(): boolean;
  /** Returns whether the entry is in this dialect. */
  read(entry: Entry): boolean;
  /** For an applier whose lines other programs put inside their own, or behind a prefix that is not known. */
  embedded?: {
    /** Fits somewhere in each such line that has no `"`. */
    cue: RegExp;
    /** The applier's part of a line that no dialect knows. `afterWork`: some applier's event has been read. */
    find(line: string, afterWork: boolean): string | undefined;
  };
  /** Emits what it holds back. Called before another dialect's event, and at the end. */
  flush?(): void;
};

/** Spreading the kind would be much slower on Node 20, and this runs for most lines. */
export function objectOf({ group, kind }: GroupKind, name: string): Identifier {
  return { group, kind, name };
}

export type Json = Record<string, unknown>;

/**
 * The dialect of a tool that writes one JSON record a line. `broken` fits the start of a record that was cut off, and
 * `read` throws a ZodError for one that is malformed.
 */
export function jsonDialect(
  tool: string,
  { broken, knows, read }: { broken: RegExp; knows(record: Json): boolean; read(record: Json): ApplierEvent[] },
): Dialect {
  return (output) => {
    const complain = (issue: string): void => output.malformed(`unreadable ${tool} event: ${issue}`);
    return {
      cues: [broken],
      read({ json, text }) {
        if (json ? !knows(json) : !broken.test(text)) return false;
        if (json) for (const event of checked(() => read(json), complain) ?? []) output.event(event);
        else output.malformed(`a ${tool} event is not valid JSON`);
        return true;
      },
    };
  };
}
