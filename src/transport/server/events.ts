import { joinBytes } from "../../core/bytes.js";
import { timeNow } from "../../report/clock.js";
import type { ProgressReport } from "../../report/schema.js";
import { encodeEvent, type Feed } from "./feed.js";

const HEARTBEAT = new TextEncoder().encode(": heartbeat\n\n");

/**
 * One subscriber's Server-Sent Events. Nothing is queued: each time its connection asks for more, it gets one patch
 * from wherever it is to the newest frame. So a slow one skips ahead, and costs only the report that it last saw.
 * If the request has the parameter `clock`, a reading of the run's clock goes before each frame but the final one.
 */
export function eventStream(feed: Feed, request: Request, heartbeatMs: number): ReadableStream<Uint8Array> {
  const [left, clocked] = [request.signal, new URL(request.url).searchParams.has("clock")];
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let sent: ProgressReport | undefined;
  let wanted = false;

  const send = (bytes: Uint8Array): void => {
    wanted = false;
    controller.enqueue(bytes);
  };
  const release = (): void => {
    clearInterval(heartbeat);
    feed.listeners.delete(serve);
    left.removeEventListener("abort", close);
  };
  const close = (): void => {
    if (feed.listeners.has(serve)) controller.close();
    release();
  };
  const serve = (): void => {
    const { frame, ended, dropped, clock } = feed;
    if (dropped && !ended) {
      close();
    } else if (wanted && frame && frame !== sent) {
      const event = feed.eventFrom(sent);
      sent = frame;
      // At a great speed the time can pass the last that a date holds, and is then null.
      const reading = clocked && !ended && clock && { time: new Date(timeNow(clock)), speed: clock.speed };
      send(reading ? joinBytes(encodeEvent("clock", reading), event) : event);
    } else if (wanted && ended) {
      send(encodeEvent("end", { outcome: feed.latest.outcome, notes: feed.notes }));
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
