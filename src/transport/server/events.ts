import type { ProgressReport } from "../../report/schema.js";
import { encodeEvent, type Feed } from "./feed.js";

const HEARTBEAT = new TextEncoder().encode(": heartbeat\n\n");

/**
 * One subscriber's Server-Sent Events. Nothing is queued: each time its connection asks for more, it gets one patch
 * from wherever it is to the newest frame. So a slow one skips ahead, and costs only the report that it last saw.
 */
export function eventStream(feed: Feed, heartbeatMs: number, left: AbortSignal): ReadableStream<Uint8Array> {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let sent: ProgressReport | undefined;
  let wanted = false;
  let open = true;

  const send = (bytes: Uint8Array): void => {
    wanted = false;
    controller.enqueue(bytes);
  };
  const release = (): void => {
    open = false;
    clearInterval(heartbeat);
    feed.listeners.delete(serve);
    left.removeEventListener("abort", close);
  };
  const close = (): void => {
    if (open) controller.close();
    release();
  };
  const serve = (): void => {
    const { frame, ended, dropped } = feed;
    if (dropped && !ended) {
      close();
    } else if (wanted && frame && frame.report !== sent) {
      const event = frame.eventFrom(sent);
      sent = frame.report;
      send(event);
    } else if (wanted && ended) {
      send(encodeEvent("end", { outcome: feed.latest.outcome }));
      close();
    }
  };

  const heartbeat = setInterval(() => wanted && send(HEARTBEAT), heartbeatMs);
  feed.listeners.add(serve);
  left.addEventListener("abort", close);
  const source: UnderlyingDefaultSource<Uint8Array> = {
    start(given) {
      controller = given;
      // Some servers hold the headers back until there is a body.
      if (!feed.frame) send(HEARTBEAT);
      if (left.aborted) close();
    },
    pull() {
      wanted = true;
      serve();
    },
    cancel: release,
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}
