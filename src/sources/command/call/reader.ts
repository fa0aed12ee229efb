import type { OperatorFunction } from "rxjs";
import { transform } from "../../../core/transform.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import type { Invocation } from "../../../tools/contract/command-line.js";
import type { Tool } from "../../../tools/contract/tool.js";
import { cleanError } from "../../log/error-text.js";
import { LineReader } from "../../log/line-reader.js";
import type { Piece } from "../reading.js";

/** An error that a call printed, and what it is if it stands. */
interface CallError {
  text: string;
  event: ApplierEvent;
  /** Whether only a failing tool prints this form. A plugin or a hook may print any other, and the call still succeed. */
  certain: boolean;
}

/**
 * Reads the output of one call, all of which is its tool's. A tool prints its errors as it exits, so they are given
 * just before the exit, and their texts are added to `errors`.
 */
export function readCall(
  tool: Tool,
  call: Invocation,
  errors: string[],
  maxMessageBytes: number | undefined,
): OperatorFunction<Piece | EventOf<"exit">, ApplierEvent> {
  return transform((emit) => {
    const printed: CallError[] = [];

    const completed = (event: ApplierEvent): ApplierEvent => {
      tool.syntax?.complete?.(event, call);
      cleanError(event, maxMessageBytes);
      return event;
    };
    const lines = new LineReader([tool.dialectWhenWrapped ?? [], Object.values(tool.dialects)].flat(), {
      commands: [call],
      isInsideRun: true,
      isEcho: () => false,
      onEvent: (event) => emit(completed(event)),
      beginError: (_, build, form) => (text) =>
        void printed.push({ text, event: completed(build(text)), certain: form !== "bare" }),
    });

    return {
      next(piece) {
        // What looks like another program's prefix is the tool's own text here.
        if (!("type" in piece)) return lines.read(piece.origin ? { ...piece, origin: undefined } : piece);
        if (piece.type === "exit") {
          lines.flush();
          const standing = printed.filter(({ certain }) => certain || piece.code !== 0);
          errors.push(...standing.map(({ text }) => text));
          for (const { event } of standing) emit(event);
        }
        emit(piece);
      },
      end() {},
    };
  });
}
