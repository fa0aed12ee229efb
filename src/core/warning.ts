/** Input that was passed over, or trouble beside the rollout itself. The stream goes on. */
export interface Warning {
  /** Plain text that holds no object body. */
  message: string;
  /** The line of a log, or the position of an item in a channel, from 1. */
  line?: number;
  /** The file, where files are being read. */
  file?: string;
}

export interface WarningOptions {
  /** Hears of malformed events, error lines that seem to be another program's, and trouble with a file or a broker. */
  onWarning?: (warning: Warning) => void;
}

/** Never empty for an Error. Node gives no message of its own to a failure to connect to each of a host's addresses. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.message || (error instanceof AggregateError && error.errors.map(messageOf).join("; ")) || error.name;
}
