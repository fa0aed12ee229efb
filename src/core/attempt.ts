/** The result, or undefined if it throws. For work whose failure needs no explaining, or that another program will explain. */
export function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
