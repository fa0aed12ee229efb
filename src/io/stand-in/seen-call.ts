import type { Socket } from "node:net";
import { firstValueFrom, type Observable, Subject } from "rxjs";
import type { Exit } from "../child.js";
import { type Answer, type FromRelay, type Greeting, onMessage, PATIENCE_MS, type Stream, send } from "./protocol.js";

/** One call of a tool by a script. The stand-in waits for `start`, and after the program's exit for `release`. */
export interface SeenCall extends Greeting {
  /** They are live, so subscribe at once. `stdin` errors if the program ends before its input does. */
  streams: Record<Stream, Observable<Uint8Array>>;
  /** Undefined if the stand-in was killed, or was let go first. */
  exit: Promise<Exit | undefined>;
  /** How long ago the call was made. If the wrapper was slow to answer, the program has started without it. */
  ageMs(): number;
  start(answer: Answer): void;
  /** Interrupts the program as Ctrl-C would. To the script, the call then exits with an error. */
  interrupt(): void;
  release(): void;
}

/** Calls `onCall` once the relay on this socket has said what it was asked to run. */
export function listenTo(socket: Socket, onCall: (call: SeenCall) => void): void {
  const streams = {
    stdin: new Subject<Uint8Array>(),
    stdout: new Subject<Uint8Array>(),
    stderr: new Subject<Uint8Array>(),
  };
  const exit = new Subject<Exit | undefined>();
  // The relay is asked for patience only after it has said that it waits. A write to one that has left would fail, and
  // lose what it said before.
  let isWaiting = false;
  const heartbeat = setInterval(() => isWaiting && send(socket, "busy"), PATIENCE_MS / 4);
  const end = (how?: Exit): void => {
    streams.stdin.error(new Error("its input did not end"));
    streams.stdout.complete();
    streams.stderr.complete();
    exit.next(how);
  };
  const start = (answer: Answer): void => {
    isWaiting = false;
    send(socket, answer);
  };
  const interrupt = (): void => send(socket, "interrupt");
  // Unlike `destroy`, this first sends what is still queued.
  const release = (): void => socket.destroySoon();

  socket.on("error", () => {});
  socket.on("close", () => {
    clearInterval(heartbeat);
    end();
  });
  onMessage<FromRelay>(socket, (message) => {
    if (!("stream" in message)) isWaiting = true;
    if ("call" in message) {
      const ageMs = (): number => Date.now() - message.call.sentAt;
      onCall({ ...message.call, streams, exit: firstValueFrom(exit), ageMs, start, interrupt, release });
    } else if ("exit" in message) end(message.exit);
    else if (message.data === undefined) streams[message.stream].complete();
    else streams[message.stream].next(Buffer.from(message.data, "base64"));
  });
}
