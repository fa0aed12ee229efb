import { chmodSync } from "node:fs";
import { replayLog, toRecording } from "kube-progress";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { expect, test, vi } from "vitest";
import { cli, jsonLines, SOON, scratch, startCli } from "../../support/cli.js";
import { getJson, servedAt } from "../../support/http.js";
import { collect, fixture, replayed } from "../../support/reports.js";

/** What comes out when a wrapped command prints this text. */
async function wrapped(text) {
  const lines = [];
  const options = { onDiagnostic: (line) => lines.push(line) };
  const report = await lastValueFrom(runApplier(["cat", scratch()("log", `${text}\n`)], options));
  return { passedOn: lines.join("\n"), report: JSON.stringify(report) };
}

const recorded = (log) => collect(replayLog(`${log}\n`).pipe(toRecording())).join("");
const kptFailure = (error) =>
  JSON.stringify({ type: "apply", status: "Failed", group: "", kind: "Pod", name: "a", namespace: "b", error });

const POD = 'The Pod "a" is invalid: spec: Forbidden: pod updates may not change fields other than `spec.tolerations`';
const HUNK =
  '@@ -1,2 +1,3 @@\n   {\n    "Name": "canary",\n-   "Value": "canary",\n+   "Value": "canary"\n+  },\n   ],';
const GO_CMP =
  '  core.PodSpec{\n  \t... // 3 identical fields\n  \tEnv: {\n- \t\t{Name: "A", Value: "canary}"},\n+\u00a0\t\tValue: (\n  \t\t\t"""\n  \t\t\tcanary\n+ \t\t\tcanary\n  \t\t\t"""\n  \t\t),\n  \t},\n  }';
const YAML = "error: error parsing a.yaml: yaml: ";
const DENIED = 'Error from server: error when creating "a.yaml": denied the request:\n';

test.each([
  [`${POD}\n${HUNK}`, "may not change"],
  [`${POD}\n${Array(100).fill(HUNK).join("\n")}\n* spec.other: Required value`, "spec.other"],
  [`${POD}\n${GO_CMP}`, "may not change"],
  [`${POD}\\n${HUNK.replaceAll("\n", "\\n")}`, "may not change"],
  [`${YAML}unknown anchor 'canary' referenced`, "unknown anchor [omitted] referenced"],
  [`${YAML}anchor 'canary' value contains itself`, "contains itself"],
  [`${YAML}cannot decode !!str \`a\`canary\` as a !!int`, "as a !!int"],
  [`${YAML}unmarshal errors:\n  line 3: cannot unmarshal !canary \`canary\` into string`, "into string"],
  [`${YAML}invalid map key: []interface {}{"canary"}`, "invalid map key"],
  [`${DENIED}data:\n  a: canary\n  b: |\n    canary\nkind: Secret\nno owner label`, "no owner label"],
  [`${DENIED}env:\n- name: A\n  value: canary\n- name: B\n  value: |\n    canary\n- name: LAST`, "LAST"],
  [`${DENIED}got "stringData:\\n  a: canary\\nkind: Secret": no owner label`, "no owner label"],
  [`${DENIED}Get "https://me:canary@example.com/?token=canary": no such host`, "no such host"],
])("error %# loses its secret and keeps its cause", async (error, cause) => {
  const { passedOn, report } = await wrapped(error);
  for (const output of [passedOn, report, recorded(error), recorded(kptFailure(error))]) {
    expect(output).not.toContain("canary");
    expect(output).toContain(cause);
  }
});

const HELM_ERRORS = jsonLines(fixture("helm/quoted-values.jsonl"));
/** The value, also as a list of letters, and a number. */
const QUOTED_VALUE = /canary|'c' 'a'|424,?242/;

test.each(HELM_ERRORS)("Helm $helm does not quote a value from $given", async ({ stderr, cause }) => {
  const file = scratch();
  // `helm install` words its errors as `helm template` does, after a prefix.
  const log = stderr.replace(/^Error: /, "Error: INSTALLATION FAILED: ");
  const helm = file("helm", `#!/bin/sh\n[ "$1" = install ] && cat ${file("log", log)} >&2\nexit 1\n`);
  chmodSync(helm, 0o755);
  const { out, err } = await cli(["run", "--no-observe", "--output", "json", "--", helm, "install", "shop", "./shop"]);
  const reports = log.startsWith("Error: ") ? [out, recorded(`+ helm install shop ./shop\n${log}`)] : [];
  expect([out, err, ...reports].join("\n")).not.toMatch(QUOTED_VALUE);
  expect(err).toContain(cause);
  // A report has only the first line of a template error that Helm 4 spreads over several.
  if (log.includes("\n  executing ")) return;
  for (const report of reports) expect(report).toContain(JSON.stringify(cause).slice(1, -1));
});

test("Helm's JSON that never closes does not hide what follows", async () => {
  const { passedOn } = await wrapped('Error: failed parsing --set-json data a={\n  "b": "canary"\nrolling back now');
  expect(passedOn).toBe("Error: failed parsing --set-json data a=[omitted]\nrolling back now");
});

test.each([
  "range can't iterate over canary",
  'error calling mustToDate: parsing time "canary"',
  'cannot parse template "canary"',
  'error during tpl function execution for "canary"',
  "expected at most two arguments, unexpected arguments: canary",
])("%j is cleaned when it is the whole message", (error) => {
  const report = recorded(`${kptFailure("no")}\n${JSON.stringify({ type: "error", error })}`);
  expect(report).not.toContain("canary");
  expect(report).toContain("[omitted]");
});

test("a diff ends where the script goes on", async () => {
  const { passedOn, report } = await wrapped(`${POD}\n${HUNK}\n+ kubectl apply -f b.yaml\nservice/next created`);
  expect(passedOn).toBe(`${POD}\n[omitted]\n+ kubectl apply -f b.yaml`);
  expect(report).toContain("next");
});

test.each([
  ["+ kubectl create secret generic a --from-literal=k=canary -n b", "--from-literal=k=[omitted] -n b"],
  ["+ kubectl create secret generic a '--from-literal=k=a'\\''s canary' -n b", "k=[omitted]' -n b"],
  ["+ kubectl create secret generic a '--from-literal=k=a\ncanary\ncanary'\nnext", "next"],
  [
    '+ helm install a b --set a=canary,b=canary --set-json \'c={"a": "canary"}\' --set-string=d="a canary" --wait',
    "--wait",
  ],
  ["+ kubectl --token canary create secret docker-registry a --docker-password=canary -n b", "-n b"],
  ["+ kubectl set env deploy/a A=canary 'B=a canary' -e C=canary -n b", "deploy/a A=[omitted]"],
  ["+ kubectl patch secret a -p 'stringData: {a: canary}' --patch=canary -n b", "-n b"],
  ["+ git clone https://me:a@canary@example.com/a", "https://[omitted]@example.com/a"],
  ["+ export DB_PASSWORD='a canary' AWS_SECRET_ACCESS_KEY=canary A=1", "A=1"],
  ["+ curl -u me:canary -H 'Authorization: Bearer canary' example.com", "example.com"],
  ['{"level":"warn","apiKey":"a \\" canary","user":"me"}', '"user":"me"'],
  ["signed in with password: canary as me, eyJhbGci.canary.c2ln", "as me"],
  [`${DENIED}data:\n  type: git\n${"  a: canary\n".repeat(60)}kind: Secret`, "kind: Secret"],
  ["token: a canary", "token: "],
  ["-----BEGIN RSA PRIVATE KEY-----\ncanary\n-----END RSA PRIVATE KEY-----\nnext", "next"],
  [
    JSON.stringify({ apiVersion: "v1", data: { a: "canary" }, env: [{ name: "A", value: "canary" }] }, null, 4),
    "[omitted]",
  ],
  [
    '    "apiVersion": "v1",\n    "data": {\n        "a": "canary"\n    },\n    "value": "canary",\n    "kind": "Secret"',
    "Secret",
  ],
  ["  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: |\n      canary\n  name: a", "name: a"],
  [
    'I1225 09:15:03.164978 1 type.go:213] "Request Body" body=<\n\t00000000  6b 38  |canary|\n\tcanary\n >\nnext',
    "next",
  ],
  ["I1225 09:15:03.164978 1 request.go:9] Request Body:\n00000000  6b 38  |canary|\nnext", "next"],
])("%j is passed on without its secret", async (text, kept) => {
  const { passedOn, report } = await wrapped(text);
  expect(passedOn + report).not.toContain("canary");
  expect(passedOn).toContain(kept);
});

test.each([
  "+ mkdir -p out",
  'reading "db-password": not found',
  "+ kubectl label ns a team=b",
  "+ docker login --password-stdin example.com",
  "could not refresh the token: connection refused",
  'cannot read secret: secrets "a" not found',
])("%j is passed on as it is", async (line) => {
  expect((await wrapped(line)).passedOn).toBe(line);
});

test.each([
  "+ kubectl apply -f https://me:canary@example.com/a.yaml?token=canary\nservice/a created",
  "+ kubectl --context https://me:canary@example.com apply -f a.yaml\nservice/a created",
  "+ kubectl set env deploy/a A=canary\ndeployment.apps/a env updated",
  "+ kubectl wait secret/a --for=jsonpath=.data.a=canary\nsecret/a condition met",
  "+ kubectl wait secret/a '--for=jsonpath={.data.a}=canary'\nsecret/a condition met",
  "+ helm install --new-flag a=canary web ./chart\nservice/a created\nError: INSTALLATION FAILED: no",
  "service/a created\nERROR: Job failed: helm install --set a=canary",
])("a report takes no secret from %j", (log) => {
  expect(replayed(`${log}\n`).counts.total).toBeGreaterThan(0);
  expect(recorded(log)).not.toContain("canary");
});

test("a title stops before the first flag, and loses a token", async () => {
  const command = [
    "/bin/sh",
    scratch()("wait", "echo service/a created; read _"),
    "eyJhbGci.canary.c2ln",
    "-x",
    "canary",
  ];
  const url = await servedAt(startCli(["run", "--serve", "0", "--", ...command]));
  const [{ title }] = await vi.waitUntil(
    () => getJson(`${url}/api/runs`).then((runs) => runs.length > 0 && runs),
    SOON,
  );
  expect(title).toBe(`sh ${command[1]} [omitted]`);
});

test.each([
  "a",
  " ",
  "--set ",
  "token=",
  "://a",
  "eyJ",
  ": Forbidden: ",
  "unknown anchor '",
  "cannot decode !!str `",
  'password":"',
  "\\n value: ",
  "- at '': '",
  'cannot parse template "',
  "error calling mustA: '",
  "failed parsing --set-file data: open ",
  "Ignoring non-table value (",
])("a long line of %j takes linear time", async (piece) => {
  const size = Number(process.env.LINE_MIB ?? 1) << 20;
  const started = performance.now();
  const { passedOn } = await wrapped(`${YAML}${piece.repeat((size - 64) / piece.length)}`);
  expect(passedOn).toContain("error parsing");
  expect(performance.now() - started).toBeLessThan(size / 100);
});
