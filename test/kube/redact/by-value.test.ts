import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { CLI, cli, SOON, scratch, startCli } from "../../support/cli.js";

const VALUE = "Xk3-invented-90q";
const base64 = (text) => Buffer.from(text).toString("base64");
const secret = (fields) => JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, ...fields });
const SECRET = secret({ stringData: { a: VALUE } });

/** Runs a command in a folder of these files, with tools that only refuse, in the words of `said`. */
async function refused(command, { files = {}, env = {}, said = VALUE, ...options } = {}) {
  const file = scratch();
  mkdirSync(file("app"));
  for (const [name, content] of Object.entries(files)) file(name, content);
  const error = file("error", `Error: INSTALLATION FAILED: it took ${said} badly\n`);
  const tool = `#!/bin/sh\n[ "$1" = kustomize ] && exec cat app/rendered\n[ "$3" = - ] && cat >/dev/null && sleep 1\ncat ${error} >&2\nexit 1\n`;
  for (const name of ["kubectl", "helm", "kpt"]) chmodSync(file(name, tool), 0o755);
  const lines = [];
  const report = await lastValueFrom(
    runApplier(Array.isArray(command) ? command : command.split(" "), {
      ...{ wait: false, cwd: file(), onDiagnostic: (line) => lines.push(line), ...options },
      env: { KUBECONFIG: process.env.KUBECONFIG, PATH: `${file()}:${process.env.PATH}`, ...env },
    }),
  );
  return [lines.join("\n"), JSON.stringify(report)];
}

describe("a value", () => {
  const APPLY = "kubectl apply -f a.yaml";
  const CREATE = "kubectl create secret generic db";
  test.each([
    ["stringData", APPLY, { files: { "a.yaml": SECRET } }],
    ["data", APPLY, { files: { "a.yaml": secret({ data: { a: base64(`${VALUE}\n`) } }) } }],
    ["a List", APPLY, { files: { "a.yaml": `{"apiVersion":"v1","kind":"List","items":[${SECRET}]}` } }],
    ["a folder with a bad file", "kubectl apply -f app", { files: { "app/a.yaml": "{[", "app/b.yaml": SECRET } }],
    ["a kustomization", "kubectl apply -k app", { files: { "app/rendered": SECRET } }],
    ["a URL in a Secret", APPLY, { files: { "a.yaml": secret({ stringData: { a: `pg://me:${VALUE}@db` } }) } }],
    ["a file in a Secret", APPLY, { files: { "a.yaml": secret({ stringData: { a: `a: 1\ntoken: ${VALUE}\n` } }) } }],
    ["a package", "kpt live apply app", { files: { "app/a.yaml": SECRET }, plan: false }],
    ["the plan", APPLY, { plan: SECRET }],
    ["--from-literal", `${CREATE} --from-literal a=${VALUE}`, {}],
    ["--from-file", `${CREATE} --from-file=key=a`, { files: { a: `${VALUE}\n` } }],
    ["--from-file with a folder", `${CREATE} --from-file app`, { files: { "app/a": VALUE } }],
    ["--from-env-file", `${CREATE} --from-env-file a`, { files: { a: `# note\nA=${VALUE}\r\n` } }],
    ["--token", `${APPLY} --token ${VALUE}`, {}],
    ["--set", `helm install a b --set a=1,db.password=${VALUE},b=2`, {}],
    ["--set-json", `helm install a b --set-json db={"apiKey":"${VALUE}"}`, {}],
    ["--set-file", "helm install a b --set-file db.password=a", { files: { a: VALUE } }],
    ["a values file", "helm install a b -f a", { files: { a: `db: {password: ${VALUE}}` } }],
    ["a variable", APPLY, { env: { STRIPE_KEY: VALUE } }],
    ["a script's variable", ["sh", "-c", `DB_PASS=$(cat a) ${APPLY}`], { files: { a: VALUE } }],
    ["a script's pipe", ["sh", "-c", "cat a | kubectl apply -f -"], { files: { a: SECRET } }],
  ])("is learnt from %s", async (_, command, options) => {
    const [shown, report] = await refused(command, options);
    expect(shown).toContain("it took [omitted] badly");
    expect(report).toContain("Failed");
    expect(report).not.toContain(VALUE);
  });

  test.each([
    ["kubectl create configmap a --from-literal=a=production", {}, "production"],
    ["helm install a b --set auth.existingSecret=shop-login,image.tag=shop-login", {}, "shop-login"],
    [APPLY, { TLS_KEY: "/etc/tls/server", TOKEN_FILE: "/etc/tls/server", PWD: "/etc/tls/server" }, "/etc/tls/server"],
    [APPLY, { CACHE_KEY: "linux-node-20" }, "linux-node-20"],
    [APPLY, { API_TOKEN: "7 chars" }, "7 chars"],
  ])("is not learnt from %s with %j", async (command, env, said) => {
    expect((await refused(command, { env, said }))[0]).toContain(`it took ${said} badly`);
  });

  const ODD = `it's "é" <a&b> $1`;
  test.each([
    ["base64", VALUE, base64(VALUE)],
    ["base64 with a newline", VALUE, base64(`${VALUE}\n`)],
    ["JSON", ODD, JSON.stringify(ODD).slice(1, -1)],
    ["a shell's quotes", ODD, ODD.replace("'", "'\\''")],
    ["a URL", "a/b c+d=e&f", encodeURIComponent("a/b c+d=e&f")],
    ["one of its lines", `first line\n${VALUE}\nlast line`, VALUE],
    ["a long text", VALUE.repeat(30), VALUE.repeat(30)],
  ])("is masked as %s", async (_, API_TOKEN, said) => {
    for (const output of await refused("helm install a b", { env: { API_TOKEN }, said }))
      expect(output).toContain("it took [omitted] badly");
  });

  test("leaves no start behind in a message that is cut", async () => {
    const [, report] = await refused("helm install a b", { env: { API_TOKEN: VALUE }, maxMessageBytes: 42 });
    expect(report).toContain("it took …");
  });

  test("stays where it is an object's name", async () => {
    const set = '{"apiVersion":"apps/v1","kind":"StatefulSet","metadata":{"name":"postgres"}}';
    const files = { "a.yaml": secret({ stringData: { user: "postgres", a: VALUE } }) + set };
    const [shown, report] = await refused(APPLY, { files, said: `pod/postgres-0 and ${VALUE}` });
    for (const output of [shown, report]) expect(output).toContain("pod/postgres-0 and [omitted]");
  });

  test.each([[[]], [["--title", `prod ${VALUE}`]]])("is left out of the title, with %j", async (flags) => {
    const path = scratch()("out.xml");
    const command = ["echo", "service/a", "prod", VALUE];
    await cli(["run", "--no-observe", "--report", path, ...flags, "--", ...command], { env: { API_TOKEN: VALUE } });
    expect(readFileSync(path, "utf8")).toContain("prod [omitted]");
  });
});

describe("standard error", () => {
  const env = { ...process.env, API_TOKEN: VALUE };
  const RUN = ["run", "--no-observe", "--", "sh", "-c"];
  /** What comes out for these bytes, both with one character a byte. */
  function passed(bytes) {
    const script = `cat ${scratch()("bytes", Buffer.from(`<<\n${bytes}\n>>\n`, "latin1"))} >&2`;
    const { stderr } = spawnSync(process.execPath, [CLI, ...RUN, script], { env, maxBuffer: 1 << 26 });
    return /<<\n(.*)\n>>\n/s.exec(stderr.toString("latin1"))?.[1];
  }

  test("passes byte for byte if it has no secret", () => {
    const json = { env: "staging", metadata: { id: 1 }, data: { rows: [1] }, value: 3, token: null };
    const bytes = [
      "\x1b[32mgreen\x1b[0m\tcolumn  \n\n10%\r20%\r\ncaf\xe9 \xff\x00 caf\xc3\xa9",
      "::error::no\n##[group]a",
      `::add-mask::${VALUE}`,
      "+ patch -p1 <a.patch\n+ mkdir -p /var/lib/mysql out\n+ git clone ssh://git@example.com/a",
      "cache_key=linux-42\nvalue: 3\nmap[a:1] f{x}",
      JSON.stringify(json),
      JSON.stringify(json, null, 2),
    ].join("\n");
    expect(passed(bytes)).toBe(bytes);
  });

  test.each([
    [`\x1b[31m\xff\t${VALUE} \x1b[0m\r`, "\x1b[31m\xff\t[omitted] \x1b[0m\r"],
    [
      "\x1b[1mtoken\x1b[0m=\x1b[31mabc\x1b[0m  caf\xc3\xa9",
      "\x1b[1mtoken\x1b[0m=\x1b[31m[omitted]\x1b[0m  caf\xc3\xa9",
    ],
    [`got ${secret({ data: { a: "YQ==" } })} back`, "got [omitted] back"],
    ["apiVersion: v1\r\ndata:\r\n  a: YQ==\r\nkind: Secret", "apiVersion: v1\r\ndata: [omitted]\r\nkind: Secret"],
  ])("loses only the secret of %j", (bytes, left) => {
    expect(passed(bytes)).toBe(left);
  });

  test("masks a line that is too long to hold", () => {
    const filler = "x".repeat(99_991);
    expect(passed(`${filler}${VALUE}`.repeat(70))?.replaceAll(filler, "x")).toBe("x[omitted]".repeat(70));
  });

  test.each([
    [`Use ${VALUE.slice(0, 10)}`, VALUE.slice(10), "Use ", "Use [omitted]\n"],
    ["Use pass", "word=abc", "Use pass", "Use password=[omitted]\n"],
    ["Use https://me:ab", "c@host", "Use https://", "Use https://[omitted]@host\n"],
    ["Use it? ", "yes", "Use it? ", "Use it? yes\n"],
  ])("shows the unfinished line %j, less a secret", async (first, rest, early, whole) => {
    const running = startCli([...RUN, 'printf %s "$0" >&2; read -r rest; echo "$rest" >&2', first], { env });
    await vi.waitFor(() => expect(running.err).toBe(`kube-progress: running the command\n${early}`), SOON);
    running.child.stdin.end(`${rest}\n`);
    expect((await running.done).err).toContain(whole);
  });
});
