/** Bounds on input. Each is an option of the functions that it concerns. */
export interface Limits {
  /** The longest line, or JSON document over several lines. Default: 16 MiB. */
  maxLineBytes?: number;
  /** The deepest nesting of JSON. Default: 64. */
  maxJsonDepth?: number;
  /** The most operations in one report. Default: 1,000,000. */
  maxOperations?: number;
  /** Longer messages are cut. Default: 8 KiB. */
  maxMessageBytes?: number;
}

export const DEFAULT_LIMITS: Required<Limits> = {
  maxLineBytes: 16 * 1024 * 1024,
  maxJsonDepth: 64,
  maxOperations: 1_000_000,
  maxMessageBytes: 8 * 1024,
};

const BRAND = Symbol.for("kube-progress.InputError");

/** Input that was refused as a whole. A failed rollout is never an error: it is a report. */
export class InputError extends Error {
  override readonly name = "InputError";
  /** The option to raise, when the input passed a limit. */
  readonly limit: keyof Limits | undefined;

  constructor(message: string, limit?: keyof Limits) {
    super(limit ? `${message} (limit: ${limit})` : message);
    this.limit = limit;
  }

  get [BRAND](): true {
    return true;
  }

  /** A program may load both the ES module and the CommonJS build, and each has a class of its own. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a user's subclass keeps the ordinary test
    return this === InputError ? BRAND in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
  }
}
