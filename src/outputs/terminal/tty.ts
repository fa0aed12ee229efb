import widthOf from "string-width";
import { withoutCommand } from "../../core/text.js";
import { isOnObject, isOnRelease } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { nameOf } from "../../report/words.js";
import type { View, ViewOptions } from "../view.js";
import { closingLines, type Wrap } from "./closing.js";
import { type Canvas, lastFrame, liveFrame } from "./frame.js";

const FRAME_MS = 100;
const RECENT = 100;
const HIDE_CURSOR = "\x1b[?25l";
const SHOW_CURSOR = "\x1b[?25h";

/**
 * Takes in every report, but redraws in place at most ten times a second. A wrapped command may write to the terminal
 * unseen, so while it runs there is a frame only as long as some work of the report's is under way.
 */
export function ttyView({ terminal, watcher }: ViewOptions): View {
  const began = Date.now();
  const hasCommand = terminal.isLent;
  /** The objects that finished last, oldest first. */
  const recent = new Map<string, Operation>();
  /** The ids of the Helm releases that are under way. */
  const releases = new Set<string>();
  const notes: string[] = [];
  let drawn: string[] = [];

  const canvas = (): Canvas => ({ watcher, paint: terminal.paint, elapsedMs: Date.now() - began, ...terminal.size() });

  const draw = (lines: string[], { columns }: Canvas, cursor: string): void => {
    // If the window has narrowed since, the terminal has wrapped the old lines.
    const height = drawn.reduce((sum, line) => sum + Math.max(1, Math.ceil(widthOf(line) / columns)), 0);
    // A question on /dev/tty may be on the cursor's line unseen, so a frame of the same height leaves that line alone.
    if (terminal.isLent && height > 0 && height === lines.length && notes.length === 0) {
      // Wrapping is off meanwhile, since a window that has just narrowed would push the frame past the cursor.
      terminal.out(`\x1b7\x1b[?7l\r\x1b[${height}A${lines.map((line) => `\x1b[K${line}\n`).join("")}\x1b[?7h\x1b8`);
    } else {
      // Line by line, because tmux answers an erase of the whole screen by copying it to the scrollback.
      if (height > 0) terminal.out(`\r\x1b[K${"\x1b[A\x1b[K".repeat(height)}`);
      for (const note of notes.splice(0)) terminal.err(note);
      terminal.out(cursor + lines.map((line) => `${line}\n`).join(""));
    }
    drawn = lines;
  };

  const erase = (): void => draw([], canvas(), "");
  /** Others have written below the frame, so it can no longer be erased, and stays where it is. */
  const abandon = (): void => {
    drawn = [];
  };
  const isIdle = (): boolean => terminal.isLent && !watcher.report?.counts.progressing && releases.size === 0;

  const redraw = (): void => {
    if (isIdle()) return;
    const now = canvas();
    const lines = liveFrame([...recent.values()].reverse(), now);
    // The cursor stays visible for a wrapped command, which may be stopped with Ctrl-Z or ask a question.
    if (notes.length > 0 || lines.join("\n") !== drawn.join("\n")) draw(lines, now, hasCommand ? "" : HIDE_CURSOR);
  };
  let due: NodeJS.Immediate | undefined;
  const timer = setInterval(() => {
    if (terminal.isBehind() || isIdle()) return;
    if (terminal.isInUse()) return abandon();
    // After Ctrl-Z and `fg`, timers run before SIGCONT is heard, and the frame would be drawn over the shell's lines.
    due = setImmediate(redraw);
  }, FRAME_MS).unref();
  const intrusions = terminal.intruding.subscribe(erase);
  process.on("SIGCONT", abandon);

  return {
    note(line) {
      notes.push(line);
      if (terminal.isLent) erase();
    },
    next(report) {
      for (const { after } of watcher.next(report)) {
        const { id, category, status } = after;
        if (isOnRelease(after)) releases[status === "Progressing" ? "add" : "delete"](id);
        if (!isOnObject(after) || status === "Pending" || (category === "track" && status === "Canceled")) continue;
        const name = nameOf(after);
        recent.delete(name);
        if (status === "Completed" || status === "Canceled") recent.set(name, after);
        if (recent.size > RECENT) recent.delete(recent.keys().next().value ?? "");
      }
      if (drawn.length > 0 && isIdle()) (terminal.isInUse() ? abandon : erase)();
    },
    end(last, closingNotes) {
      clearInterval(timer);
      clearImmediate(due);
      intrusions.unsubscribe();
      process.off("SIGCONT", abandon);
      const now = canvas();
      // A file or a pipe has no width, and its lines stay whole for those who search them.
      const wrap = terminal.isTTY ? wrapAt(now.columns) : undefined;
      const lines = last ? [...lastFrame(last, now), "", ...closingLines(last, closingNotes, now.paint, wrap)] : [];
      draw(lines, now, SHOW_CURSOR);
    },
  };
}

/** Breaks lines between words. A word that is wider than the window, such as a URL, is left whole. */
function wrapAt(columns: number): Wrap {
  return (text, indent) => {
    const lines: string[] = [];
    for (const word of text.split(/(?<=\S)(?= +\S)/)) {
      const line = lines.pop() ?? "";
      if (widthOf(line + word) <= columns || widthOf(line) <= widthOf(indent)) lines.push(line + word);
      else lines.push(line, indent + word.trimStart());
    }
    return lines.map(withoutCommand);
  };
}
