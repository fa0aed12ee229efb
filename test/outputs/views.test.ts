/** Every output is drawn from one summary, so all must give the same verdict and the same causes. */
import { once } from "node:events";
import { existsSync, lstatSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { summarize, toHtml, toJUnit, toMarkdown } from "kube-progress";
import MarkdownIt from "markdown-it";
import { SaxesParser } from "saxes";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cli, jsonLines, ROOT, SOON, scratch, start, startCli } from "../support/cli.js";
import { apply, applyAndWait, error, group, id, run, timed } from "../support/events.js";
import { asKptJson } from "../support/generated.js";
import { finalOf, fixture, fixturePath, replayed } from "../support/reports.js";

const markdown = new MarkdownIt({ html: true, linkify: true });

/** The elements of a document in order, each with its text. Throws unless it is well-formed. */
function parseXml(text) {
  const [parser, elements] = [new SaxesParser(), []];
  parser.on("opentag", ({ name, attributes }) => elements.push({ tag: name, ...attributes, text: "" }));
  parser.on(
    "text",
    (text) => elements.length > 0 && Object.assign(elements.at(-1), { text: elements.at(-1).text + text }),
  );
  parser.write(text).close();
  return (tag) => elements.filter((it) => it.tag === tag);
}

/** The verdict in a Markdown report's heading, and the titles of its causes. */
function parseMarkdown(text) {
  const inline = markdown.parse(text, {}).filter(({ type }) => type === "inline");
  const bold = inline.filter(({ children }) => children.some(({ type }) => type === "strong_open"));
  const titles = bold.map(({ children }) => children.find(({ type }) => type === "code_inline").content);
  return [/^\S+ (\w+)/.exec(inline[0].content)[1], titles];
}

async function allOutputs(args, { input, env } = {}) {
  const file = scratch();
  const reports = ["md", "json", "xml", "html"].flatMap((it) => ["--report", file(`report.${it}`)]);
  const github = { GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: file("summary"), ...env };
  const result = await cli([args[0], ...reports, ...args.slice(1)], { input, env: github });
  return { ...result, read: (name) => readFileSync(file(name), "utf8"), file };
}

const LOGS = [
  "recorded/install.jsonl",
  "recorded/reconcile-timeout.jsonl",
  "recorded/interrupted.txt",
  "recorded/retry.jsonl",
  "recorded/validation-cycle.txt",
  "recorded/apply-skipped.txt",
  "scripts/rollback.log",
  "scripts/two-ns.log",
  "scripts/two-files-error-cleared.log",
  "scripts/head-cut-off.jsonl",
  "helm/helm4-rolled-back.txt",
  "sources/maestro-refused.log",
];

test.each(LOGS.map((name, i) => [name, i % 2 ? "plain" : "tty"]))(
  "every output of %s agrees, with %s",
  async (name, output) => {
    const { out, read } = await allOutputs(["replay", fixturePath(name), "-o", output]);
    const report = JSON.parse(read("report.json"));
    const { outcome, causes } = summarize(report);
    const titles = causes.map(({ title }) => title);
    const titled = (line) => line.replace(/^error: .*/s, "error");

    const digest = out.slice(out.search(/^(?:Succeeded|Failed|Incomplete)\b/m));
    expect([/^\w+/.exec(digest)[0], [...digest.matchAll(/^✗ (.*)/gm)].map(([, it]) => titled(it))]).toEqual([
      outcome,
      titles,
    ]);
    expect([...out.matchAll(/^::error title=(.*?)::/gm)].map(([, it]) => decodeURIComponent(it))).toEqual(titles);
    expect([parseMarkdown(read("report.md")), parseMarkdown(read("summary"))]).toEqual([
      [outcome, titles],
      [outcome, titles],
    ]);
    const xml = parseXml(read("report.xml"));
    expect([xml("property")[0].value, xml("failure").map(({ message }) => titled(message))]).toEqual([outcome, titles]);
    expect(xml("failure").length + xml("error").length > 0).toBe(outcome !== "Succeeded");
    expect(JSON.parse(/id="report"[^>]*>(.*?)<\/script>/s.exec(read("report.html"))[1]).report).toEqual(report);
  },
);

test.each(["recorded", "composed", "scripts", "helm"])(
  "the Markdown of every log in %s agrees with its summary",
  (folder) => {
    for (const [name, { log = name }] of Object.entries(JSON.parse(fixture(`${folder}/expected.json`)))) {
      const report = replayed(fixture(`${folder}/${log}`));
      const { outcome, causes } = summarize(report);
      expect(parseMarkdown(toMarkdown(report)), name).toEqual([outcome, causes.map(({ title }) => title)]);
      expect(causes.length > 0, name).toBe(outcome === "Failed");
    }
  },
);

test("outside text stays text", async () => {
  const hostile =
    "</failure>]]>``` `x` <img src=x> [a](http://e.example) @all \ud800\uffff %0A,\n::set-output name=a::b\n```\n# title";
  const name = 'a`<b>"&|*_[x](y)';
  const input = asKptJson(run(group("Apply", apply(name, "Failed", hostile)))) + asKptJson([error(`${hostile}!`)]);
  const { out, read } = await allOutputs(["replay"], { input });
  const xml = parseXml(read("report.xml"));
  expect([xml("testcase")[0].name, xml("failure")[0].text]).toEqual([
    `Deployment shop/${name}`,
    expect.stringContaining("</failure>]]>"),
  ]);
  const tags = new Set([...markdown.render(read("report.md")).matchAll(/<(\w+)/g)].map(([, tag]) => tag));
  expect([...tags].sort()).toEqual(["code", "details", "h3", "h4", "li", "p", "pre", "strong", "summary", "ul"]);
  expect(out.match(/^\s*::[\w-]+/gm)).toEqual(["::error", "::error"]);
  expect(out).toContain("%250A,%0A::set-output");
});

test("toJUnit and toHtml give the files of --report", async () => {
  const { read } = await allOutputs(["replay", fixturePath("recorded/apply-failed.jsonl"), "--title", "shop"]);
  const report = JSON.parse(read("report.json"));
  expect(toJUnit(report, "shop")).toBe(read("report.xml"));
  expect(parseXml(toJUnit(report))("testsuite")[0].name).toBe("kube-progress");
  const dataOf = (html) => JSON.parse(/id="report"[^>]*>(.*?)<\/script>/s.exec(html)[1]);
  expect(dataOf(read("report.html"))).toMatchObject(dataOf(toHtml(report, "shop")));
  expect(dataOf(toHtml(report))).toEqual({ title: "kube-progress", report });
});

test("Markdown stays under 1 MiB", () => {
  const failures = Array.from({ length: 500 }, (_, i) =>
    apply(`${"界".repeat(400)}${i}`, "Failed", "`界".repeat(3000)),
  );
  expect(Buffer.byteLength(toMarkdown(finalOf(run(group("Apply", ...failures)))))).toBeLessThan(2 ** 20);
});

describe("GitHub Actions", () => {
  const failed = fixturePath("recorded/apply-failed.jsonl");

  test("annotations stay out of JSON", async () => {
    const { out, err } = await allOutputs(["replay", failed, "-o", "json"]);
    expect([JSON.parse(out).outcome, err]).toEqual(["Failed", expect.stringMatching(/^::error /)]);
  });

  test("gets ten annotations at most, which name every cause and fit in 4,096 characters", async () => {
    const failures = Array.from({ length: 14 }, (_, i) => apply(`app${i}`, "Failed", `${"no ".repeat(2000)}the end`));
    const { out } = await allOutputs(["replay"], { input: asKptJson(run(group("Apply", ...failures))) });
    const messages = [...out.matchAll(/^::error title=.*?::(.*)/gm)].map(([, it]) => decodeURIComponent(it));
    expect([messages.length, new Set(messages.join().match(/app\d+/g)).size]).toEqual([10, 14]);
    expect(messages.filter(({ length }) => length > 4096)).toEqual([]);
    expect(messages[0]).toMatch(/^Deployment shop\/app0.*the end$/s);
  });

  test.each(["json", "jsonl", "patches"])("finds no command in %s, which still holds the text", async (output) => {
    const message = "no ##[error]a ###[group]b ##vso[task.complete]";
    const input = asKptJson(run(group("Apply", apply("a", "Failed", message))));
    const { out } = await cli(["replay", "-o", output], { input });
    expect(out).not.toMatch(/##(?:vso)?\[/);
    expect(JSON.stringify(jsonLines(out))).toContain(message);
  });

  test("gets a script's own commands as it would bare, on either stream", async () => {
    const lines = "::error::a\n \t::group::b\n::1 localhost\n::add-mask::c\n";
    const { out, err } = await cli(["run", "--", "sh", "-c", 'printf "$0"; printf "$0" >&2', lines]);
    expect(out).toBe(lines);
    expect(err).toContain(`kube-progress: running the command\n${lines}`);
  });

  test("can be turned off", async () => {
    const { out, file } = await allOutputs(["replay", failed, "--no-github"]);
    expect([out.includes("::error"), existsSync(file("summary"))]).toEqual([false, false]);
  });

  test("a summary that is nearly full gets only the verdict", async () => {
    const path = scratch()("summary", "x".repeat(2 ** 20 - 150));
    await allOutputs(["replay", failed], { env: { GITHUB_STEP_SUMMARY: path } });
    expect(readFileSync(path, "utf8").slice(2 ** 20 - 150)).toMatch(/^\n### ❌ Failed.*\n$/);
  });
});

describe("JUnit", () => {
  test("gives namesakes names of their own, and a failure to the one that failed", async () => {
    const status = (context) => `+ kubectl --context ${context} rollout status deployment/web -n shop`;
    const log = [
      ...[status("east"), 'deployment "web" successfully rolled out'],
      ...[status("west"), 'error: deployment "web" exceeded its progress deadline'],
    ];
    const { read } = await allOutputs(["replay"], { input: `${log.join("\n")}\n` });
    expect(read("report.xml").match(/<testcase name="[^"]*"|<failure/g)).toEqual([
      '<testcase name="Deployment shop/web (east)"',
      '<testcase name="Deployment shop/web (west)"',
      "<failure",
    ]);
  });

  test("keeps the namespace of a custom kind that is named like a built-in one of the whole cluster", async () => {
    const input = "+ kubectl apply -n storage -f nodes.yaml\nnode.longhorn.io/a created\nnode/a configured\n";
    const { read } = await allOutputs(["replay"], { input });
    expect(parseXml(read("report.xml"))("testcase").map(({ name }) => name)).toEqual(["node storage/a", "Node a"]);
  });

  test("has a test case even if there was nothing to do, since Jenkins demands one", async () => {
    const { read } = await allOutputs(["replay"], { input: asKptJson(run()) });
    const xml = parseXml(read("report.xml"));
    expect([xml("testcase").map(({ name }) => name), xml("failure"), xml("error")]).toEqual([
      ["nothing to do"],
      [],
      [],
    ]);
  });

  test.each([
    ["reconcile-timeout.txt", "failure", "Deployment smtp: readiness timed out"],
    ["interrupted.txt", "error", "interrupted"],
  ])("says what happened in %s in the text, which is all that GitLab shows", async (log, tag, text) => {
    const { read } = await allOutputs(["replay", fixturePath(`recorded/${log}`)]);
    expect(parseXml(read("report.xml"))(tag)[0].text).toContain(text);
  });
});

describe("--report", () => {
  test("holds no earlier verdict after a SIGKILL", async () => {
    const path = scratch()("report.json", '{"outcome":"Succeeded"}');
    const running = startCli(["replay", "--report", path]);
    running.child.stdin.write("service/a created\n");
    await vi.waitFor(() => expect(running.out).toContain("created"), SOON);
    running.child.kill("SIGKILL");
    await running.done;
    expect(JSON.parse(readFileSync(path, "utf8")).outcome).toBe("Incomplete");
  });

  test.each([
    "run --timeout never --report old.md -- true",
    "run --no-such-flag --report=old.md -- true",
    "run --report old.md",
    "run --report missing/new.md --report old.md -- true",
    "run --report old.md --output patches --schema stages -- true",
    "replay log.json --report old.md --report log.json",
    "replay log.json --report old.md --report log.json --speed fast",
    "replay log.json --report old.md --record log.json",
    "status --from log.json --report log.json --report old.md",
    "run --plan log.json --report log.json --report old.md -- true",
    "run --report old.md --timeout never tool --report log.json",
  ])("holds no earlier verdict after `%s` is refused, and other files are left alone", async (line) => {
    const file = scratch();
    const [old, log] = [file("old.md", "Succeeded"), file("log.json", "{}")];
    const { code } = await cli(line.split(" "), { cwd: file() });
    expect([code, readFileSync(log, "utf8")]).toEqual([2, "{}"]);
    expect(readFileSync(old, "utf8")).toMatch(/^### \S+ Incomplete/);
  });

  test("is written through a link to a file that is not there yet, and not before the end", async () => {
    const file = scratch();
    symlinkSync("target.json", file("link.json"));
    const script = "test ! -e target.json && echo service/a created";
    await cli(["run", "--no-wait", "--report", "link.json", "--", "sh", "-c", script], { cwd: file() });
    expect(lstatSync(file("link.json")).isSymbolicLink()).toBe(true);
    expect(JSON.parse(readFileSync(file("target.json"), "utf8")).outcome).toBe("Succeeded");
  });

  test.each([
    ["missing/report.md", "no such file"],
    ["report.txt", "must end in"],
  ])("refuses %s before the deploy starts", async (name, why) => {
    const file = scratch();
    const { code, err } = await cli(["run", "--report", file(name), "--", "touch", file("started")]);
    expect([code, err, existsSync(file("started"))]).toEqual([2, expect.stringContaining(why), false]);
  });

  test("is written at a signal", async () => {
    const path = scratch()("report.json");
    const running = startCli(["run", "--report", path, "--", "sh", "-c", "echo service/a created; sleep 60"]);
    await vi.waitFor(() => expect(running.out).toContain("created"), SOON);
    running.child.kill("SIGTERM");
    await running.done;
    expect(JSON.parse(readFileSync(path, "utf8")).outcome).toBe("Incomplete");
  });

  test("replaces an earlier run's file even if the command cannot start", async () => {
    const path = scratch()("report.md", "Succeeded");
    await cli(["run", "--report", path, "--", "no-such-program"]);
    expect(readFileSync(path, "utf8")).toMatch(/Incomplete.*cannot run no-such-program/s);
    await cli(["run", "--report", path, "--plan", "no-such-plan", "--", "true"]);
    expect(readFileSync(path, "utf8")).toMatch(/Incomplete.*no-such-plan/s);
  });
});

describe("words for people", () => {
  const printed = async (input) => (await cli(["replay"], { input })).out;
  const headline = (log) =>
    toMarkdown(replayed(log))
      .split("\n")[0]
      .replace(/^### \S+ /, "");

  test.each([
    [fixture("recorded/reconcile-timeout.txt"), "Failed: 2 of 4 objects ready, 1 timed out, 1 blocked"],
    [fixture("recorded/interrupted.txt"), "Incomplete: 1 of 2 objects ready, 1 interrupted"],
    ["service/a created\nerror parsing b: no\n", "Failed: 1 error, 1 of 1 object applied"],
    ["error: no cluster\n", "Failed: 1 error"],
    ["service/a created (dry run)\n", "Succeeded: dry run, so nothing was changed: 1 of 1 object accepted"],
    ['service "a" deleted\n', "Succeeded: 1 of 1 object deleted"],
    [fixture("helm/helm4-upgrade.txt"), "Succeeded: `release shop` deployed"],
    [fixture("helm/helm4-rolled-back.txt") + fixture("helm/helm4-upgrade.txt"), "Succeeded: 1 of 1 object applied"],
    [fixture("helm/helm4-rejected.txt") + fixture("helm/helm4-upgrade.txt"), "Succeeded: 1 of 1 object applied"],
  ])("headline %#", (log, expected) => expect(headline(log)).toBe(expected));

  test("Helm 3 patches what it does not change, so that is not called an update", async () => {
    expect(await printed(fixture("helm/helm3-upgrade.debug.txt"))).toMatch(
      /applied +Secret shop\/db\n.*applied +Deployment/,
    );
  });

  test("a quick redeploy of ten objects takes few lines", async () => {
    const events = applyAndWait(...Array.from({ length: 10 }, (_, i) => `app${i}`));
    expect((await printed(asKptJson(events))).trimEnd().split("\n").length).toBeLessThanOrEqual(25);
    expect((await printed(fixture("recorded/reapply.jsonl"))).trimEnd().split("\n").length).toBeLessThanOrEqual(25);
  });

  test("a long wait has its lines, and a ready Job is not in progress", async () => {
    expect(await printed(fixture("recorded/reconcile-timeout.jsonl"))).toMatch(
      /waiting +Deployment mail\/smtp.*timed out +Deployment mail\/smtp/s,
    );
    expect(await printed(fixture("recorded/install.jsonl"))).not.toMatch(/ready .*Job in progress/);
  });

  test("ninety blocked objects are one line, and no raw id is shown", async () => {
    const why = "dependency apply actuation failed: shop_db_apps_Deployment";
    const blocked = Array.from({ length: 90 }, (_, i) => apply(id(`app${i}`), "Skipped", why));
    const input = asKptJson(run(group("Apply", apply("db", "Failed", "no")), group("Apply", ...blocked)));
    expect((await printed(input)).match(/^.*shop\/app\d.*/gm)).toEqual([
      expect.stringMatching(/└ blocked .* and 87 more$/),
    ]);
    const { out } = await cli(["replay", "-o", "tty"], { input });
    expect([out.includes("shop_db"), out.split("\n").length < 20]).toEqual([false, true]);
  });

  test("no object is among the slowest twice", () => {
    const { slowest } = summarize(finalOf(timed([...applyAndWait("web", "db"), ...applyAndWait("web", "db")])));
    expect(slowest.map(({ name }) => name).sort()).toEqual(["Deployment shop/db", "Deployment shop/web"]);
  });

  test("a wrapped run that waited for nothing says that readiness was not checked", async () =>
    expect((await cli(["run", "--no-wait", "--", "echo", "service/a created"])).err).toContain("not checked"));
});

test("the example bot posts progress, and only the cause that a retry left standing", async () => {
  const posts = [];
  const server = createServer(async (request, response) => response.end(void posts.push((await json(request)).text)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const log = scratch()("log", 'The Service "a" is invalid: no\nThe Service "b" is invalid: no\nservice/a created\n');
  const env = { WEBHOOK: `http://127.0.0.1:${server.address().port}` };
  const { code } = await start(process.execPath, [join(ROOT, "examples/deploy-bot.mjs"), "cat", log], { env }).done;
  expect([code, posts[0], posts.at(-1)]).toEqual([
    1,
    expect.stringContaining("Running"),
    "Needs a look: Service b: apply failed",
  ]);
});
