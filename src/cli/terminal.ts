import { printable } from "../core/text.js";
import type { Warning } from "../core/warning.js";
import { Terminal } from "../io/terminal.js";

export const terminal = new Terminal();

export function formatWarning({ message, line, file }: Warning): string {
  const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
  return printable(`warning: ${place && `${place}: `}${message}`);
}

/** For when no view is being drawn. */
export function warn(warning: Warning): void {
  terminal.err(formatWarning(warning));
}
