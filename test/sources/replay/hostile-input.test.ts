import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { InputError, replayLog } from "kube-progress";
import { describe, expect, test } from "vitest";
import { apply } from "../../support/events.js";
import { seeded } from "../../support/generated.js";
import {
  expectSoundReports,
  finalOf,
  fixture,
  fixturePath,
  observe,
  onObjects,
  replayed,
} from "../../support/reports.js";

describe("object bodies are cut, and the cause stays", () => {
  const patch = '{"stringData":{"password":"canary}\\"]"}}';
  describe.each([
    `error when applying patch:\n${patch}\nto:\nResource: "/v1, Resource=secrets"\nName: "a", Namespace: "b"\nfor: "a.yaml": the cause`,
    `error when creating patch with:\noriginal:\n${patch}\nmodified:\n${patch}\nfor: "a.yaml": the cause`,
    'patch: Invalid value: "map[stringData:map[password:x]] \\"canary]]": the cause',
    `Invalid value: ${JSON.stringify(patch)}: the cause`,
    'Object: &{map["data":map["password":"x]} canary"]]}\nfor: "a.yaml": the cause',
    "rejected map[data:map[password:x]] canary]]: the cause",
    'spec.template: Invalid value: core.PodTemplateSpec{Env:[]core.EnvVar{{Value:"}canary"}}}: the cause',
    `webhook denied ${patch}: the cause`,
    "the cause: .data.pin: expected string, got 1canary",
    'data[password]: Invalid value: "canary": the cause',
    'the cause, error found in #10 byte of ...|canary"}|..., bigger context ...|{"data":"canary|...',
    'the cause: {"data":{"password":"canary',
  ])("%j", (error) => {
    const object = { group: "", kind: "Secret", name: "a", namespace: "b" };
    test.each([
      ["an event", () => finalOf([apply("a", "Failed", error)])],
      ["kpt JSON", () => replayed(JSON.stringify({ error, ...object, status: "Failed", type: "apply" }))],
      ["kpt text", () => replayed(`apply phase started\nsecret/a apply failed: ${error}\napply phase finished`)],
      ["Go's String()", () => replayed(`ErrorEvent{ Err: ${JSON.stringify(error)} }`)],
      [
        "Go's JSON",
        () => replayed(JSON.stringify({ Type: 1, ErrorEvent: { Err: { ErrStatus: { message: error } } } })),
      ],
      ["kubectl", () => replayed(`Error from server (Invalid): ${error}`)],
    ])("in %s", (_, read) => {
      const report = JSON.stringify(read());
      expect(report).not.toContain("canary");
      expect(report).toContain("the cause");
    });
  });

  test("ordinary brackets and quotes stay", () => {
    const error = 'Service "a" is invalid: [spec.ports[0].port: Invalid value: "x": must match [a-z]{1,3}, see {docs}]';
    expect(onObjects(finalOf([apply("a", "Failed", error)]))[0].message).toBe(error);
  });
});

test("a message loses its control characters, and is cut at 8 KiB", () => {
  const messageOf = (error, options) => onObjects(finalOf([apply("a", "Failed", error)], options))[0].message;
  expect(messageOf("\x1b[31ma\x07\x1b]0;title\x07\u009b\u202eb\nc")).toBe("ab\nc");
  expect(Buffer.byteLength(messageOf("é".repeat(10_000)))).toBe(8191);
  expect(messageOf("abcdefghijkl", { maxMessageBytes: 8 })).toBe("abcde…");
});

test.each([
  ["maxLineBytes", "é".repeat(600), 1000],
  ["maxLineBytes", `{\n${'"key": 1,\n'.repeat(200)}`, 1000],
  ["maxJsonDepth", `${'{"a":'.repeat(65)}1${"}".repeat(65)}`, undefined],
  ["maxOperations", fixture("recorded/install.txt"), 10],
])("past %s comes a refusal that names it, after a final report", (limit, log, value) => {
  const { values, error } = observe(replayLog(`service/a created\n${log}`, { [limit]: value }));
  expect(error).toBeInstanceOf(InputError);
  expect(error).toMatchObject({ limit, message: expect.stringContaining(limit) });
  expect([values.at(-1).outcome, onObjects(values.at(-1))[0].status]).toEqual(["Incomplete", "Completed"]);
});

test("a gzip file that is cut short is never vouched for", () => {
  const whole = gzipSync(Array.from({ length: 5000 }, (_, i) => `service/n${i} created\n`).join(""));
  const { values, error } = observe(replayLog(whole.subarray(0, whole.length / 2)));
  expect([values.at(-1).outcome, error.message]).toEqual(["Incomplete", expect.stringContaining("gzip")]);
});

test("mutated, cut and shuffled lines of every dialect still give sound reports", () => {
  const logs = ["recorded", "composed", "helm", "scripts"].flatMap((folder) =>
    readdirSync(fixturePath(folder))
      .filter((name) => /\.(txt|jsonl|log)$/.test(name))
      .map((name) => fixture(`${folder}/${name}`).split("\n").slice(0, 40)),
  );
  const anywhere = fc.nat();
  const junk = fc.constantFrom(
    '"',
    "{",
    "}",
    "[",
    "]",
    "\\",
    ":",
    "/",
    "_",
    " ",
    "\n",
    "0",
    "null",
    "__proto__",
    "\x1b[",
    "\ud800",
  );
  const edit = fc.oneof(
    fc.tuple(anywhere, anywhere).map(
      ([i, j]) =>
        (lines) =>
          lines.toSpliced(i % lines.length, 1).toSpliced(j % lines.length, 0, lines[i % lines.length]),
    ),
    fc.tuple(anywhere, anywhere).map(
      ([i, j]) =>
        (lines) =>
          lines.toSpliced(j % lines.length, 0, lines[i % lines.length]),
    ),
    fc.tuple(anywhere, anywhere, fc.constantFrom(0, 1, 8, 1e6), junk).map(([i, j, width, text]) => (lines) => {
      const line = lines[i % lines.length];
      const at = j % (line.length + 1);
      return lines.with(i % lines.length, line.slice(0, at) + text + line.slice(at + width));
    }),
  );
  const plans = fc.constantFrom(
    undefined,
    undefined,
    fixture("recorded/same-name.plan.jsonl"),
    fixture("recorded/interrupted.objects.yaml"),
  );
  fc.assert(
    fc.property(
      fc.array(fc.constantFrom(...logs), { minLength: 1, maxLength: 2 }),
      fc.array(edit, { maxLength: 10, size: "max" }),
      plans,
      (chosen, edits, plan) => {
        expectSoundReports(
          replayLog(edits.reduce((lines, change) => change(lines), chosen.flat()).join("\n"), { plan }),
        );
      },
    ),
    seeded(Number(process.env.FUZZ_RUNS ?? 400)),
  );
});
