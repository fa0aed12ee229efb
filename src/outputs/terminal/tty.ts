import widthOf from "string-width";
import { isQuestion } from "../../io/log/live-output.js";
import { isOnObject } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { nameOf } from "../../report/words.js";
import type { View, ViewOptions } from "../view.js";
import { Watcher } from "../watcher.js";
import { closingLines } from "./closing.js";
import { type Canvas, lastFrame, liveFrame } from "./frame.js";

const FRAME_MS = 100;
const RECENT = 100;
const MAX_NOTES = 1000;
const HIDE_CURSOR = "\x1b[?25l";
const SHOW_CURSOR = "\x1b[?25h";

/** Takes in every report, but redraws in place at most ten times a second. */
export function ttyView({ terminal, speed }: ViewOptions): View {
  const watcher = new Watcher(Date.now, speed);
  const began = Date.now();
  /** The objects that finished last, oldest first. */
  const recent = new Map<string, Operation>();
  const notes: string[] = [];
  let drawn: string[] = [];
  /** Whether the cursor is after a question. Nothing is drawn until the command goes on. */
  let asking = false;

  const canvas = (): Canvas => ({ ...terminal.size(), paint: terminal.paint, elapsedMs: Date.now() - began });

  const draw = (lines: string[], { columns }: Canvas, cursor: string): void => {
    // If the window has narrowed since, the terminal has wrapped the old lines.
    const height = drawn.reduce((sum, line) => sum + Math.max(1, Math.ceil(widthOf(line) / columns)), 0);
    // Line by line, because tmux answers an erase of the whole screen by copying it to the scrollback.
    if (height > 0) terminal.out(`\r\x1b[K${"\x1b[A\x1b[K".repeat(height)}`);
    for (const note of notes.splice(0)) terminal.err(note);
    terminal.out(cursor + lines.map((line) => `${line}\n`).join(""));
    drawn = lines;
  };

  const timer = setInterval(() => {
    if (asking || terminal.isBehind()) return;
    const now = canvas();
    const lines = liveFrame(watcher, [...recent.values()].reverse(), now);
    if (notes.length > 0 || lines.join("\n") !== drawn.join("\n")) draw(lines, now, HIDE_CURSOR);
  }, FRAME_MS).unref();

  return {
    note(line) {
      asking = false;
      if (notes.push(line) > MAX_NOTES) draw([], canvas(), "");
    },
    prompt(text) {
      draw([], canvas(), SHOW_CURSOR);
      asking = isQuestion(text);
      terminal.err(text, asking ? "" : "\n");
    },
    next(report) {
      asking = false;
      for (const { after } of watcher.next(report)) {
        if (
          !isOnObject(after) ||
          after.status === "Pending" ||
          (after.category === "track" && after.status === "Canceled")
        )
          continue;
        recent.delete(nameOf(after));
        if (after.status === "Completed" || after.status === "Canceled") recent.set(nameOf(after), after);
        if (recent.size > RECENT) recent.delete(recent.keys().next().value ?? "");
      }
    },
    end(exit) {
      clearInterval(timer);
      const { report } = watcher;
      const now = canvas();
      draw(
        report ? [...lastFrame(report, now), "", ...closingLines(watcher, exit, terminal.paint)] : [],
        now,
        SHOW_CURSOR,
      );
    },
  };
}
