import jsonPatch from "fast-json-patch";
import { followRun } from "kube-progress/client";
import { expect, test, vi } from "vitest";
import { cli, jsonLines, SOON, startCli } from "../support/cli.js";
import { getJson, listen, servedAt } from "../support/http.js";
import { fixture, fixturePath, observe, replayed } from "../support/reports.js";

const log = fixturePath("recorded/apply-failed.jsonl");

test("--output patches gives every report that jsonl does", async () => {
  const [[first, ...patches], all] = await Promise.all(
    ["patches", "jsonl"].map(async (output) => jsonLines((await cli(["replay", log, "-o", output])).out)),
  );
  let report = first;
  const patched = patches.map((patch) => {
    report = jsonPatch.applyPatch(report, patch, true, false).newDocument;
    return report;
  });
  expect([first, ...patched]).toEqual(all);
});

test("replay --serve stays up until it is interrupted, and exits with the verdict", async () => {
  const running = startCli(["replay", "--serve", "0", log, "--id", "nightly"], {
    env: { KUBE_PROGRESS_TOKEN: "s3cret" },
  });
  const url = `${await servedAt(running)}/api/runs/nightly`;
  await vi.waitFor(() => expect(running.out).toContain("Failed: "), SOON);
  expect((await fetch(url)).status).toBe(401);
  expect(await getJson(url, { headers: { authorization: "Bearer s3cret" } })).toEqual(
    replayed(fixture("recorded/apply-failed.jsonl")),
  );
  running.child.kill("SIGINT");
  expect(await running.done).toMatchObject({ code: 1, err: expect.not.stringContaining("s3cret") });
});

test("run --serve ends with its command, once subscribers have the final report", async () => {
  const running = startCli(["run", "--no-wait", "--serve", "0", "-o", "json", "--", "env", "PASSWORD=canary", "cat"]);
  const url = await servedAt(running);
  const [{ id, title }] = await getJson(`${url}/api/runs`);
  const onConnection = vi.fn();
  const seen = observe(followRun(`${url}/api/runs/${id}`, { onConnection }));
  await vi.waitFor(() => expect(onConnection).toHaveBeenCalledWith(true), SOON);
  running.child.stdin.end(fixture("recorded/install.jsonl"));
  const { code, out } = await running.done;
  await vi.waitFor(() => expect(seen.completed).toBe(true), SOON);
  expect([code, title, seen.values.at(-1)]).toEqual([0, "env", JSON.parse(out)]);
});

test("a port in use is refused before the command starts", async () => {
  const { port } = await listen(() => new Response());
  const result = await cli(["run", "--serve", String(port), "--", "sh", "-c", "echo started >&2"]);
  expect(result).toMatchObject({
    code: 2,
    err: `kube-progress: cannot serve on 127.0.0.1 port ${port}: address already in use\n`,
  });
});

test.each([
  [["--serve", "0", "--host", "0.0.0.0"], "needs a token"],
  [["--serve", "0", "--id", "a/#"], "a run id has"],
  [["--publish", "mqtt://user:canary/x@127.0.0.1"], "the broker's URL must be like"],
  [["--publish", "mqtt://127.0.0.1", "--topic", "a/#"], "a topic may hold only"],
  [["--publsh=mqtt://user:canary@127.0.0.1"], "unknown option"],
])("%j is refused", async (flags, message) => {
  const { code, out, err } = await cli(["replay", log, ...flags]);
  expect([code, out, err]).toEqual([2, "", expect.stringContaining(message)]);
  expect(err).not.toContain("canary");
});
