/** What `GET /api/runs` says of each run, and how it is searched. */
import { replayLog } from "kube-progress";
import { createReportServer } from "kube-progress/server";
import { concat, NEVER, of } from "rxjs";
import { expect, test } from "vitest";
import { collect, fixture, replayed } from "../support/reports.js";

const crashes = collect(replayLog(fixture("recordings/crash-loop.jsonl")));
const [crashed, installed] = [crashes.at(-1), replayed(fixture("recorded/install.jsonl"))];
const edited = (report, change) => ({ ...report, operations: report.operations.map((it) => ({ ...it, ...change })) });
const on = (context, report = installed) => edited(report, { scope: { context } });
const rehearsed = (report) => edited(report, { dryRun: true });

/** Each run is an id, a report, and perhaps its labels and title. They are given from the oldest. */
function listOf(...runs) {
  const server = createReportServer();
  runs.forEach(([id, report, labels = {}, title = "deploy"], i) => {
    const run = { id, title, labels, commit: `${i}f3c2ab0`, startedAt: new Date(1e12 + i).toISOString() };
    server.add(concat(of({ ...report, run }), report.outcome === "Running" ? NEVER : []), {
      id,
      title,
      startedAt: run.startedAt,
    });
  });
  const get = async (query = "") => (await server.fetch(new Request(`http://localhost/api/runs?${query}`))).json();
  return { get, ids: async (query) => (await get(query)).map(({ id }) => id) };
}

test("an entry says what the run is about, and what it is stuck on before it has failed", async () => {
  const stuck = crashes.findLast(
    (it) => it.outcome === "Running" && it.operations.some((op) => op.cause && op.status === "Progressing"),
  );
  expect(await listOf(["a", stuck, { env: "prod" }]).get()).toMatchObject([
    {
      outcome: "Running",
      labels: { env: "prod" },
      contexts: ["prod"],
      images: expect.arrayContaining([expect.stringMatching(/:1\.1$/)]),
      stuckOn: [expect.stringMatching(/^Deployment shop\/web: \w+: /)],
    },
  ]);
});

test.each([
  ["team=mail", ["b"]],
  ["team", ["b", "a"]],
  ["eu-west", ["b"]],
  [":1.1", ["a"]],
  ["crashloopbackoff", ["a"]],
  ["deploy/web", ["a"]],
  ["dry run", ["c"]],
  ["quota", ["d"]],
  ["1f3c2ab", ["b"]],
  ["team=mail quota", []],
])("a search for %j finds %j", async (words, found) => {
  const { ids } = listOf(
    ["a", crashed, { team: "shop" }],
    ["b", on("eu-west"), { team: "mail" }],
    ["c", rehearsed(installed)],
    ["d", { ...installed, outcome: "Failed", errors: ["exceeded quota"] }],
  );
  expect(await ids(new URLSearchParams({ q: words }))).toEqual(found);
});

test("?latest keeps the newest real run for each set of labels, or title, and contexts", async () => {
  const { ids, get } = listOf(
    ["never-began", { ...installed, outcome: "Failed", errors: ["no kubeconfig"] }, { app: "shop", env: "prod" }],
    ["mended", on("east", crashed), { app: "shop", env: "prod" }],
    ["east", on("east"), { env: "prod", app: "shop" }, "another title"],
    ["west", on("west", crashed), { app: "shop", env: "prod" }],
    ["rehearsal", rehearsed(on("west")), { app: "shop", env: "prod" }],
    ["old-db", installed, {}, "db"],
    ["db", installed, {}, "db"],
    ["mail", installed, {}, "mail"],
  );
  expect(await ids("latest")).toEqual(["mail", "db", "west", "east"]);
  expect(await ids("latest&outcome=Failed")).toEqual(["west"]);
  expect([await ids("latest=false"), await get("latest=maybe")]).toEqual([
    await ids(),
    { error: expect.stringContaining("latest") },
  ]);
});
