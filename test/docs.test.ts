import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { cli, ROOT, start, startCli } from "./support/cli.js";
import { examples, expectToRun, PAGES, project, readPage } from "./support/docs.js";
import { servedAt } from "./support/http.js";
import { fixturePath, replayed } from "./support/reports.js";

test.each(examples("js"))("an example in $page prints what it says", ({ code }) => expectToRun(code));

test.each(examples("js server"))("the client example in $page prints what it says", async ({ code }) => {
  const url = await servedAt(
    startCli(["replay", fixturePath("recorded/install.jsonl"), "--serve", "0", "--id", "shop"]),
  );
  await expectToRun(code.replace("http://127.0.0.1:7480", url));
});

const commands = examples("sh").filter(({ code }) => code.startsWith("kube-progress"));
const needsMore = ({ code }) => /mqtts?:|watch/.test(code);

test.each(commands.filter((it) => !needsMore(it)))("the commands in $page succeed", async ({ code }) => {
  expect(await start("sh", ["-ec", code], project()).done).toMatchObject({ code: 0 });
});

const COMMANDS = ["run", "status", "replay", "serve", "watch maestro", "watch koupleless"];
const flagsIn = (text) => [...new Set(text.match(/(?<![\w-])--[a-z][a-z-]+/g))];
const helpOf = async (command) => (await cli([...command.split(" "), "--help"])).out;

test.each(commands.filter(needsMore))(
  "the commands in $page that need a broker or a cluster have real flags",
  async ({ code }) => {
    for (const line of code.trimEnd().split("\n")) {
      const help = await helpOf(COMMANDS.find((command) => line.startsWith(`kube-progress ${command} `)));
      expect(flagsIn(help)).toEqual(expect.arrayContaining(flagsIn(line.split(" -- ")[0])));
    }
  },
);

test.each(COMMANDS)("%s --help has examples, and the CLI page has all of its flags", async (command) => {
  const [options, examples] = (await helpOf(command)).split("Examples:");
  expect(examples).toContain(`kube-progress ${command}`);
  expect([...flagsIn(readPage("docs/cli.md")), "--help"]).toEqual(expect.arrayContaining(flagsIn(options)));
});

const rules = [...readPage("docs/report.md").matchAll(/^\| (.*) \| `(.* ⏎ .*)` \| (\w+) \|$/gm)].map((row) =>
  row.slice(1),
);

test.each(rules)("the rule holds: %s", (_, log, outcome) =>
  expect(replayed(log.replaceAll(" ⏎ ", "\n")).outcome).toBe(outcome),
);

test("the sample recording replays", () => expect(replayed(examples("jsonl")[0].code).outcome).toBe("Succeeded"));

test("the README's terminal view is what the CLI draws", async () => {
  const { out } = await cli(["replay", fixturePath("recordings/crash-loop.jsonl"), "-o", "tty"]);
  expect(out).toContain(examples("text")[0].code);
});

test.each(PAGES)("the links in %s lead somewhere", (page) => {
  const anchorsIn = (path) =>
    [...readPage(path).matchAll(/^#+ (.*)/gm)].map(([, it]) =>
      it
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...readPage(page).matchAll(/\]\(([^)#:]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, path)) || (anchor && !anchorsIn(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
