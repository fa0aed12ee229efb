/** What a stand-in's relay and the wrapper say to each other over a private socket, as one JSON value a line. */
import type { Socket } from "node:net";
import { LineBuffer } from "../../core/line-buffer.js";

export type Stream = "stdin" | "stdout" | "stderr";

export interface Greeting {
  /** The real program's path, and the arguments. */
  words: string[];
  cwd: string | undefined;
  env: NodeJS.ProcessEnv;
  /** The output streams that go to /dev/null. */
  discarded: Stream[];
  /** When it was sent, by the system's clock. */
  sentAt: number;
}

export type FromRelay =
  | { call: Greeting }
  /** In base64. With no data, the stream has ended. */
  | { stream: Stream; data?: string }
  | { exit: { code: number | null; signal: NodeJS.Signals | null } };

/** Which streams the relay is to copy to the wrapper. After a `refusal` it prints that, and exits with 2. */
export type Answer = "none" | "output" | "all" | { refusal: string };

/** `busy` asks the relay to go on waiting. The wrapper lets it leave by closing the socket. */
export type FromWrapper = Answer | "busy" | "interrupt";

/** A relay waits for a silent wrapper no longer than this. */
export const PATIENCE_MS = 2000;

export function send(socket: Socket, message: FromRelay | FromWrapper): void {
  if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
}

export function onMessage<Message>(socket: Socket, listener: (message: Message) => void): void {
  const buffer = new LineBuffer();
  socket.setEncoding("utf8").on("data", (text: string) => {
    for (const line of buffer.take(text).split("\n")) if (line) listener(JSON.parse(line));
  });
}
