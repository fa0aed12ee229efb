import { expect, test } from "vitest";
import { Liveness } from "../src/transport/mqtt/liveness.js";

/** Each story is what a reader got, in order: the second at which it was sent, and `r` if it came as retained. */
test.each([
  ["a heartbeat", "heard 0", 89, false],
  ["a long silence", "heard 0", 90, true],
  ["a will, within its grace", "heard 0, lost 10", 12, false],
  ["a will, after its grace", "heard 0, lost 10", 13, true],
  ["a second will", "heard 0, lost 10, lost 20", 20, true],
  ["a will after a long silence", "heard 0, lost 100", 100, true],
  ["a heartbeat after a will", "heard 0, lost 10, heard 10", 20, false],
  ["a crashed broker's old heartbeat", "heard 10, lost 10, heard 11 r", 20, true],
  ["an old heartbeat that this reader had not seen", "heard 0 r, lost 10 r, heard 11 r", 20, true],
  ["a crashed broker's old will", "heard 20, lost 10 r", 30, false],
  ["a return while the reader was away", "heard 0, lost 10, heard 11 r", 20, false],
  ["a will in the second of the last report", "heard 10 r, lost 9 r", 20, true],
])("%s (%s): at second %i, silent is %s", (_, story, second, silent) => {
  const liveness = new Liveness();
  for (const [what, time, retained] of story.split(", ").map((it) => it.split(" ")))
    liveness[what](time * 1000, !!retained);
  expect(liveness.isSilent(second * 1000)).toBe(silent);
});
