import { type ZodError, ZodRealError } from "zod";

/** Names the first field that a schema rejected, without its value, which could be secret. */
export function describeIssue({ issues: [issue] }: ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** A schema's kind of error, for a check that is made by hand. */
export function unreadable(message: string): ZodError {
  return new ZodRealError([{ code: "custom", path: [], message }]);
}
