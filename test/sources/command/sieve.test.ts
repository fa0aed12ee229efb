/** Past a size, only the parts of a script's output that can be about a deploy are read. That must lose no event. */
import { readdirSync } from "node:fs";
import { decodeApplierLog } from "kube-progress";
import { from, of } from "rxjs";
import { expect, test } from "vitest";
import { sieve } from "../../../src/sources/command/script/sieve.js";
import { collect, fixture, fixturePath } from "../../support/reports.js";

const NOISE = "12 packages\n".repeat(25_000);
const SHORT_NOISE = "12 packages\n".repeat(200);

function sifted(text, chunkBytes) {
  const bytes = Buffer.from(text);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, i) =>
    bytes.subarray(i * chunkBytes, (i + 1) * chunkBytes),
  );
  return Buffer.concat(collect(from([Buffer.from(NOISE), ...chunks]).pipe(sieve()))).toString();
}

/** Other programs' trouble is left to the exit code, and a command's own event has no line of its own. */
const workIn = (log) =>
  collect(of(log).pipe(decodeApplierLog())).flatMap(({ type, identifier, operation }) =>
    /^(?:warning|command)$/.test(type) ? [] : [[type, identifier?.name, operation].join(" ")],
  );

const names = readdirSync(fixturePath(""), { recursive: true }).filter((name) =>
  /^(?:recorded|composed|helm|upstream|scripts)\/.*\.(?:log|txt|jsonl)$/.test(name),
);

test("every tool's log gives the same work after much other output, however it is split", () => {
  expect(names.length).toBeGreaterThan(80);
  for (const name of names)
    for (const chunkBytes of [97, 65_536])
      expect(workIn(sifted(SHORT_NOISE + fixture(name), chunkBytes)), name).toEqual(
        workIn(SHORT_NOISE + fixture(name)),
      );
});

test("each line that is an event by itself is found amid other output", () => {
  const lines = new Map(names.flatMap((name) => fixture(name).split("\n")).map((it) => [it.replace(/\d+/g, "0"), it]));
  const events = [...lines.values()].filter((line) => workIn(`${line}\n`).length > 0);
  const kept = new Set(sifted(events.map((line) => `${SHORT_NOISE}${line}\n`).join(""), 65_536).split("\n"));
  expect(events.length).toBeGreaterThan(500);
  expect(events.filter((line) => !kept.has(line))).toEqual([]);
});

test("other output is left out, and a last line needs no ending", () => {
  expect(sifted(`${SHORT_NOISE}service/a created`, 97)).toMatch(/^(?:12 packages\n){1,4}service\/a created$/);
});
