/** The result, or undefined if it throws. For reading what another program is about to read, and will complain of. */
export function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
