import { ZodError, ZodRealError } from "zod";

/** Names the first field that a schema rejected, without its value, which could be secret. */
export function describeIssue({ issues: [issue] }: ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** What `read` returns. If a schema rejects its input, `complain` is told which field, and nothing is returned. */
export function checked<Result>(read: () => Result, complain: (issue: string) => void): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    complain(describeIssue(error));
    return undefined;
  }
}

/** A schema's kind of error, for a check that is made by hand. */
export function unreadable(message: string): ZodError {
  return new ZodRealError([{ code: "custom", path: [], message }]);
}
