import { type ZodError, ZodRealError } from "zod";

/** Something in the input that was passed over. The stream goes on. */
export interface Warning {
  /** Plain text that holds no object body. */
  message: string;
  /** The line of a log, or the position of an item in a channel, from 1. */
  line?: number;
  /** The file, where files are being read. */
  file?: string;
}

export interface WarningOptions {
  /** Hears of malformed events, and of error lines that seem to be another program's. */
  onWarning?: (warning: Warning) => void;
}

/** Names the first field that a schema rejected, without its value, which could be secret. */
export function describeIssue({ issues: [issue] }: ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** A schema's kind of error, for a check that is made by hand. */
export function unreadable(message: string): ZodError {
  return new ZodRealError([{ code: "custom", path: [], message }]);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
