import type { OperatorFunction } from "rxjs";
import { detach } from "../../../core/text.js";
import { transform } from "../../../core/transform.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import type { Invocation } from "../../../tools/contract/command-line.js";
import type { DialectOutput } from "../../../tools/contract/dialect.js";
import type { Tool } from "../../../tools/contract/tool.js";
import { UNMARKED } from "../../../tools/index.js";
import { BARE_ERROR, cleanError, DEPLOY_ERROR, ErrorText, readBareError } from "../../log/error-text.js";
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
    let line = "";
    let open: { text: ErrorText; finish(text: string): void } | undefined;
    let dryRun = false;
    const printed: CallError[] = [];

    const completed = (event: ApplierEvent): ApplierEvent => {
      tool.syntax?.complete?.(event, call);
      cleanError(event, maxMessageBytes);
      return event;
    };
    const finishError = (): void => {
      const error = open;
      open = undefined;
      error?.finish(`${error.text}`);
    };
    const beginError = (build: (text: string) => ApplierEvent, certain: boolean): void => {
      finishError();
      const finish = (text: string): void => void printed.push({ text, event: completed(build(text)), certain });
      open = { text: new ErrorText(line, false), finish };
    };
    const output: DialectOutput = {
      commands: [call],
      event(event) {
        finishError();
        if (event.type === "action-group") dryRun = false;
        emit(completed(event));
      },
      multiline(firstLine, build) {
        finishError();
        open = { text: new ErrorText(firstLine, true), finish: (text) => emit(completed(build(text))) };
      },
      error: (build) => beginError(build, true),
      dryRunSuffix(present) {
        if (present !== dryRun) output.event({ type: "start", producer: UNMARKED, dryRun: present });
        dryRun = present;
      },
      isEcho: () => false,
      malformed: (message) => output.event({ type: "malformed", message }),
    };
    const dialects = [tool.dialectWhenWrapped ?? [], Object.values(tool.dialects)].flat().map((it) => it(output));

    return {
      next(piece) {
        if (!("type" in piece)) {
          // Names cut from a line live as long as the report, and must not keep the line's whole chunk alive.
          line = piece.text = detach(piece.text);
          if (open?.text.expectsBody && open.text.take(line)) return;
          if (dialects.some((it) => it.read(piece))) return;
          if (DEPLOY_ERROR.test(line) || BARE_ERROR.test(line)) beginError(readBareError, DEPLOY_ERROR.test(line));
          else if (!open?.text.take(line, piece.raw)) finishError();
          return;
        }
        if (piece.type === "exit") {
          for (const it of dialects) it.flush?.();
          finishError();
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
