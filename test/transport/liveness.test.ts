import { expect, test } from "vitest";
import { Liveness } from "../../src/transport/mqtt/liveness.js";

/**
 * Each story is what a reader got, in order: the second at which it was sent, and `r` if it came as retained. An outage
 * of the broker has its first and last second.
 */
test.each([
  ["a heartbeat", "heard 0", 39, "heard"],
  ["an overdue heartbeat", "heard 0", 89, "unheard"],
  ["a long silence", "heard 0", 90, "given up"],
  ["a will, within its grace", "heard 0, lost 10", 24, "unheard"],
  ["a will, after its grace", "heard 0, lost 10", 25, "given up"],
  ["a second will", "heard 0, lost 10, lost 20", 25, "given up"],
  ["a will after a long silence", "heard 0, lost 100", 100, "given up"],
  ["a heartbeat after a will", "heard 0, lost 10, heard 10", 30, "heard"],
  ["a crashed broker's old heartbeat", "heard 10, lost 10, heard 11 r", 30, "given up"],
  ["an old heartbeat that this reader had not seen", "heard 0 r, lost 10 r, heard 11 r", 30, "given up"],
  ["a crashed broker's old will", "heard 20, lost 10 r", 30, "heard"],
  ["a return while the reader was away", "heard 0, lost 10, heard 11 r", 30, "heard"],
  ["a will in the second of the last report", "heard 10 r, lost 9 r", 30, "given up"],
  ["an outage", "heard 0, heard 0 r, outage 1 5", 6, "unheard"],
  ["silence after an outage", "heard 0, outage 1 5", 90, "given up"],
  ["a long outage, within the grace", "heard 0, outage 1 200", 214, "unheard"],
  ["a long outage, after the grace", "heard 0, outage 1 200", 215, "given up"],
  ["a heartbeat after an outage", "heard 0, outage 1 2, heard 2", 3, "heard"],
  ["a publisher that was back before the reader", "heard 0, heard 8 r, outage 1 10", 11, "heard"],
])("%s (%s): at second %i, the publisher is %s", (_, story, second, contact) => {
  const liveness = new Liveness();
  for (const [what, time, more] of story.split(", ").map((it) => it.split(" ")))
    liveness[what](time * 1000, what === "outage" ? more * 1000 : !!more);
  expect(liveness.contactAt(second * 1000)).toBe(contact);
});
