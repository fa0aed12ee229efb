import { generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { cleanLog } from "../../../src/kube/redact/index.js";

const cleaned = (log) => cleanLog(log, 200).join("\n");
const REASON = "fatal: no database";
const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" });
const KEY_LINES = KEY.trimEnd().split("\n");
const OBJECT = { kind: "Secret", data: { a: "canary" }, env: [{ name: "A", value: "canary" }], tokens: ["canary"] };

const each = (prefix) => (text) => text.split("\n").map(prefix).join("\n");
const LOGGED = {
  plain: (text) => text,
  "with CRLF and colours": each((line) => `\x1b[32m${line}\x1b[0m\r`),
  "after a time and a level": each((line, i) => `2026-01-05T18:30:20.${7 ** i}Z INFO ${line}`),
  "after a thread and a logger": each((line, i) => `18:30:20 [pool-${"ab"[i % 2]}] DEBUG c.shop.Main - ${line}`),
  "after one prefix": (text) => `2026/01/05 18:30:20 ${text}`,
  "in one JSON line": (text) => JSON.stringify({ level: "info", msg: text }),
  "in one logfmt line": (text) => `level=info msg=${JSON.stringify(text)}`,
};

describe.each(Object.entries(LOGGED))("%s", (_, logged) => {
  test.each([
    ["whole", KEY_LINES],
    ["without its start", KEY_LINES.slice(5)],
    ["with only its last line", KEY_LINES.slice(-2)],
    ["without its end", [...KEY_LINES.slice(0, 5), KEY_LINES[5].slice(0, 40)]],
    ["without either", KEY_LINES.slice(3, 9)],
  ])("a key %s is left out", (_, lines) => {
    const log = cleaned(logged([...lines, REASON].join("\n")));
    for (const line of KEY_LINES.slice(1, -1)) expect(log).not.toContain(line.slice(0, 12));
    expect(log).toContain(REASON);
  });

  test.each([
    "data:\n  a: canary\n  b: |\n    canary\n\n    canary\nkind: Secret",
    "db:\n  password: |\n    a canary\n\n    canary\n  token: a canary\n  host: db",
    "env:\n- name: A\n  value: canary\n- name: B\n  value: >-\n\n    canary",
    JSON.stringify(OBJECT, null, 2),
    JSON.stringify(OBJECT, null, "\t"),
    JSON.stringify(OBJECT),
  ])("%j loses its secret", (text) => {
    const log = cleaned(logged(`${text}\n${REASON}`));
    expect(log).not.toContain("canary");
    expect(log).toContain(REASON);
  });
});

test("a JSON line keeps its other fields", () => {
  const record = (secret, body) => ({
    level: "fatal",
    env: "production",
    msg: `connecting with password=${secret}`,
    error: { cause: "no database", url: `postgres://${secret}@db/shop`, apiKey: secret },
    object: { kind: "Secret", stringData: body, env: body },
    headers: { Authorization: secret },
    args: ["--token", secret, "--wait"],
    body: JSON.stringify({ data: body, id: 7 }),
  });
  const log = cleaned(JSON.stringify(record("canary", { a: 'canary"}' })));
  expect(JSON.parse(log)).toEqual(record("[omitted]", "[omitted]"));
});

test.each([
  ['level=error password="a canary" env=prod err="no db"', 'level=error password=[omitted] env=prod err="no db"'],
  ['msg="token=canary" data="a canary" err=EOF', 'msg="token=[omitted]" data=[omitted] err=EOF'],
  ["panic: bad map[host:db password:a canary port:1]", "panic: bad map[host:db password:[omitted] port:1]"],
  ["panic: {Name:a Data:map[k:[canary]] Type:b}", "panic: {Name:a Data:[omitted] Type:b}"],
  ['v1.Secret{Data:map[string]string{"k":"canary"}, Type:"b"}', 'v1.Secret{Data:[omitted], Type:"b"}'],
  ["ValueError: {'secret': b'a canary', 'port': 1}", "ValueError: {'secret': [omitted], 'port': 1}"],
  ["{ token: 'canary', env: { A: 'canary' }, port: 1 }", "{ token: [omitted], env: [omitted], port: 1 }"],
  ['{"msg":"cut","data":{"a":"canary', '{"msg":"cut","data":"[omitted]"'],
  [`fatal: no ${KEY_LINES[0]} line\nexiting`, "fatal: no [omitted] line\nexiting"],
  [`fatal: no ${KEY_LINES.at(-1)} line`, "fatal: no [omitted] line"],
])("%j keeps all but its secret", (log, want) => expect(cleaned(log)).toBe(want));

test.each([
  "panic: no route in map[a:1 b:2]\ngoroutine 1 [running]:\nmain.run({0xc000012345, 0x3}, &{0x1})\n  /src/main.go:12 +0x1d",
  "github.com/GoogleContainerTools/kpt/internal/util/render/executor/v2/pipeline.Run({0x1, 0x2})",
  "Traceback (most recent call last):\n  File \"/app/main.py\", line 3, in <module>\n    if not token:\nKeyError: 'DB_PASSWORD'",
  "java.lang.IllegalStateException: no bean\n  at a.B.c(B.java:1)\nCaused by: java.net.ConnectException: refused",
  "Error: cannot read the secret:\n    at read (/app/index.js:1:2)",
  'FATAL: password authentication failed for user "shop"',
  `running sha256 ${"0123456789abcdef".repeat(4)}`,
])("%j stays as it is", (log) => expect(cleaned(log)).toBe(log));

test("the last lines that are left are given, bounded and without control characters", () => {
  const log = `first\nsecond\n${KEY}\n \n\tat\x07 a\n${"é".repeat(900)}\n`;
  expect(cleanLog(log, 4)).toEqual(["second", "[omitted]", "  at a", `${"é".repeat(498)}…`]);
  expect(cleanLog(log, 0)).toEqual([]);
});

test.each([
  "a",
  " ",
  "aB=",
  "aB+",
  '="',
  ',"a b"',
  ':"\\',
  '"data":{',
  " token:a",
  "data:\n",
  "\n",
  KEY_LINES[0],
  KEY_LINES.at(-1),
])("a long log of %j takes linear time", (piece) => {
  const started = performance.now();
  expect(cleanLog(`${piece.repeat((1 << 18) / piece.length)}.\n${REASON}`, 1)).toEqual([REASON]);
  expect(performance.now() - started).toBeLessThan(10_000);
});
