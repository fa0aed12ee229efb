/** What Flux's and Argo CD's controllers wrote, played in virtual time. Some cases edit a recording into a variant. */
import { summarize } from "kube-progress";
import { checkStatus } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test } from "vitest";
import { cli, scratch } from "../../support/cli.js";
import { dumpAt, objectsAt, playedStatus, recording } from "../../support/played.js";

const commitsIn = (events) => {
  const fields = events.map(({ object: { status } }) => JSON.stringify([status?.artifact?.revision, status?.sync]));
  return [...new Set(fields.join().match(/\b[0-9a-f]{40}\b/g))];
};
const UNSEEN = "c0ffee".padEnd(40, "0");

/** Follows a recording's last commit, from the moment at which all its first objects have been listed. */
async function follow(name, { edit = {}, ...options } = {}) {
  const events = recording(name);
  for (const { object, ms } of events) edit[object.kind]?.(object, ms, events);
  const firstOf = (kind) => events.findLast((it, i) => it.object.kind === kind && i === events.findIndex(isSame(it)));
  const isSame = (it) => (other) => other.object.metadata.uid === it.object.metadata.uid;
  const kinds = ["Kustomization", "Application", "GitRepository", "HelmRelease", "HelmChart", "Deployment", "Rollout"];
  const start = Math.max(...kinds.map((kind) => firstOf(kind)?.ms ?? 0));
  const target = name.startsWith("argocd")
    ? { objects: [`application/${name}`], namespace: "argocd" }
    : { objects: ["kustomization/app"], namespace: name };
  const run = await playedStatus(events, { ...target, start, revision: commitsIn(events).at(-1), ...options });
  const summary = summarize(run.report);
  const rows = summary.objects.map((it) => `${"  ".repeat(it.depth ?? 0)}${it.operation.Kind} ${it.state}`);
  const steps = run.reports.map(({ operations }) => /^Awaiting (\w+)/.exec(operations[1]?.message)?.[1]);
  const causes = summary.causes.map(({ title }) => title.replace(/ \S+:/, ":"));
  return { ...run, ...summary, all: summary.causes, causes, rows, steps: [...new Set(steps.filter(Boolean))] };
}

describe("a good commit", () => {
  test.each([
    ["flux-good", 41_629, ["fetch", "build", "apply", "health"]],
    ["flux-depends-on", 59_682, ["fetch", "build", "dependency", "apply", "health"]],
    ["argocd-good", 13_461, ["fetch", "apply", "health"]],
    ["argocd-multi-source", 8339, ["fetch", "apply", "health"]],
  ])("%s succeeds only once it is live, and says which step is awaited", async (name, liveAt, steps) => {
    const run = await follow(name);
    expect([run.outcome, run.warnings, run.steps, run.rows[1]]).toEqual(["Succeeded", [], steps, "  Deployment ready"]);
    expect(run.endedAt).toBeGreaterThan(liveAt);
    expect(run.revisions[0]).toContain(commitsIn(recording(name)).at(-1));
  });

  test("asks once which kinds an API group has, however many of them it needs", async () => {
    const { requests } = await follow("helm-good");
    const groups = requests.filter((it) => /^\/apis\/[^/]+$/.test(it));
    expect(groups).toContain("/apis/source.toolkit.fluxcd.io");
    expect(groups).toEqual([...new Set(groups)]);
  });

  test("is followed through nested owners", async () => {
    const { rows, warnings, endedAt, objects } = await follow("helm-good");
    expect([rows, warnings]).toEqual([["Kustomization ready", "  HelmRelease ready", "    Deployment ready"], []]);
    expect([endedAt > 29_032, objects[2].change]).toEqual([true, "app 1.0 → 1.1, revision 2"]);
  });

  test("that changes no manifest is live with no sync", async () =>
    expect((await follow("argocd-no-change")).outcome).toBe("Succeeded"));

  test.each([
    ["flux-fix-waits", 26_499, 102_079],
    ["argocd-fix-waits", 13_331, 346_756],
  ])("%s waits behind the failure of the commit before it", async (name, start, liveAt) => {
    const { outcome, endedAt, reports } = await follow(name, { start });
    expect([outcome, endedAt > liveAt]).toEqual(["Succeeded", true]);
    expect(reports.flatMap(({ operations }) => operations.filter((it) => it.cause?.reason === "SyncFailed"))).toEqual(
      [],
    );
  });

  test("is known by a short id, and a chart by its version", async () => {
    const short = commitsIn(recording("flux-good")).at(-1).slice(0, 7);
    expect((await follow("flux-good", { revision: short })).endedAt).toBeGreaterThan(41_629);
    const chart = (revision) => follow("helm-version-not-bumped", { objects: ["helmrelease/web"], revision });
    expect([(await chart("1.0.0")).outcome, (await chart("1.0.1")).outcome]).toEqual(["Succeeded", "Failed"]);
  });

  test("is found in an OCI artifact by its digest, or by the commit that it was made from", async () => {
    const digestOf = (revision) =>
      revision.replace(/main@sha1:(\w+)/g, (_, id) => `latest@sha256:${id.repeat(2).slice(-64)}`);
    const asOci = (object) => Object.assign(object, JSON.parse(digestOf(JSON.stringify(object))));
    const edit = {
      GitRepository(it) {
        const metadata = { "org.opencontainers.image.revision": it.status.artifact.revision };
        asOci(it).kind = "OCIRepository";
        Object.assign(it.status.artifact, { metadata });
      },
      Kustomization(it) {
        asOci(it).spec.sourceRef.kind = "OCIRepository";
      },
    };
    const commit = commitsIn(recording("flux-good")).at(-1);
    for (const revision of [commit, digestOf(`main@sha1:${commit}`).slice(7)]) {
      const { outcome, endedAt } = await follow("flux-good", { edit, revision, start: 1035 });
      expect([outcome, endedAt > 41_629]).toEqual(["Succeeded", true]);
    }
  });

  test("warns if a chart from git was not built again", async () => {
    const { outcome, warnings } = await follow("helm-version-not-bumped");
    expect([outcome, warnings]).toEqual(["Succeeded", [expect.stringContaining("the version is still 1.0.0")]]);
  });
});

describe("a bad commit", () => {
  const SOON = 120_000;

  test.each([
    ["flux-crash-no-wait", {}, "Deployment: CrashLoopBackOff", "exit code"],
    ["flux-build-fails", {}, "Kustomization: BuildFailed", "missing.yaml"],
    ["flux-path-missing", {}, "Kustomization: ArtifactFailed", "path not found"],
    ["helm-rolled-back", {}, "HelmRelease: CrashLoopBackOff", "Deployment helm-rolled-back/web"],
    ["argocd-pinned-slow-git", {}, "Deployment: CrashLoopBackOff", "exit code"],
    ["argocd-rejected", {}, "Application: SyncFailed", "immutable"],
    ["argocd-postsync-fails", {}, "Application: BackoffLimitExceeded", "hook Job argocd-postsync-fails/smoke"],
  ])("%s fails early, with the deepest cause and how to undo it", async (name, options, cause, detail) => {
    const { outcome, causes, all, endedAt } = await follow(name, options);
    expect([outcome, causes, endedAt < SOON]).toEqual(["Failed", [cause], true]);
    expect(all[0].message).toContain(detail);
    expect(all[0].undo).toBe(`git revert ${commitsIn(recording(name)).at(-1)} -m 1`);
  });

  test("its owners are held up by a part, and are no causes of their own", async () => {
    const { rows, all } = await follow("flux-crash-no-wait");
    expect([rows, all[0].blocked]).toEqual([
      ["Kustomization blocked", "  Deployment failed"],
      ["Kustomization flux-crash-no-wait/app"],
    ]);
  });

  test("a blocked owner keeps the time that it was waited for", async () => {
    const [owner, part] = (await follow("flux-crash-no-wait")).objects.map(({ operation }) => operation);
    expect(owner.reason).toBe("DependencyFailed");
    expect(Date.parse(owner.startedAt)).toBeLessThan(Date.parse(part.startedAt));
    expect(Date.parse(owner.finishedAt)).toBeGreaterThanOrEqual(Date.parse(part.startedAt));
  });

  test("the pods' cause outlasts Flux's rollback", async () => {
    const { rows, causes, endedAt } = await follow("helm-rolled-back", { failFast: false });
    expect([rows, causes]).toEqual([
      ["Kustomization blocked", "  HelmRelease rolled back"],
      ["HelmRelease: CrashLoopBackOff"],
    ]);
    expect(endedAt).toBeGreaterThan(56_431);
  });

  test.each([
    ["flux-source-fails", { revision: UNSEEN }, "Kustomization: GitOperationFailed"],
    ["argocd-build-fails", { revision: UNSEEN }, "Application: ComparisonError"],
    [
      "helm-chart-missing",
      { objects: ["helmrelease/web"], revision: undefined, start: 9593 },
      "HelmRelease: InvalidChartReference",
    ],
  ])("%s could mend with no new commit, so it fails only at the limit", async (name, options, cause) => {
    const { outcome, causes, endedAt, all } = await follow(name, { timeoutMs: SOON, ...options });
    expect([outcome, causes, endedAt > SOON, all[0].undo]).toEqual(["Failed", [cause], true, undefined]);
  });

  test("a dependency's pod that cannot start is the cause", async () => {
    const waiting = { reason: "InvalidImageName", message: "no such name" };
    const events = recording("flux-depends-on").filter(({ ms }) => ms < 30_000);
    for (const { object, ms } of events)
      if (object.kind === "Pod" && ms > 19_000 && object.spec.containers[0].image.endsWith("db:1.1"))
        object.status = { phase: "Pending", containerStatuses: [{ name: "app", state: { waiting } }] };
    const options = { objects: ["kustomization/app"], namespace: "flux-depends-on", start: 1288 };
    const { report } = await playedStatus(events, { ...options, revision: commitsIn(events).at(-1) });
    expect(summarize(report).causes).toMatchObject([
      {
        title: "Kustomization flux-depends-on/app: InvalidImageName",
        message: expect.stringContaining("Deployment flux-depends-on/db"),
      },
    ]);
  });
});

describe("what cannot be told is Incomplete", () => {
  const manual = { Application: (it) => Object.assign(it.spec.syncPolicy, { automated: { enabled: false } }) };
  const unsynced = {
    Application(it, ms) {
      manual.Application(it);
      if (ms < 4738) return;
      delete it.operation;
      delete it.status.operationState;
      it.status.sync.status = "OutOfSync";
    },
  };
  const remote = (destination) => ({ Application: (it) => Object.assign(it.spec.destination, destination) });

  test.each([
    ["flux-suspended", {}, "is suspended"],
    ["flux-remote-crash", {}, "spec.kubeConfig"],
    ["argocd-canary-paused", {}, "awaits promotion"],
    ["argocd-good", { edit: unsynced }, "synced only by hand"],
    [
      "argocd-good",
      { edit: remote({ server: "https://eu.example.com" }) },
      "https://eu.example.com, for which the kubeconfig has no context",
    ],
  ])("%s: %#", async (name, options, why) => {
    const { outcome, unfinished, endedAt } = await follow(name, options);
    expect([outcome, endedAt < 120_000]).toEqual(["Incomplete", true]);
    expect(unfinished.at(-1).operation).toMatchObject({ reason: "Held", message: expect.stringContaining(why) });
  });

  test("but objects are followed to a cluster that the kubeconfig has", async () => {
    const elsewhere = ({ name }) => ({ key: name, server: "https://eu", context: name, namespace: "default" });
    const edit = remote({ server: undefined, name: "eu" });
    const { outcome, objects } = await follow("argocd-good", { edit, elsewhere });
    expect([outcome, objects.map(({ operation }) => operation.scope.context)]).toEqual(["Succeeded", ["prod", "eu"]]);
  });

  test("with no right to see whether a chart comes from the commit", async () => {
    const { outcome, unfinished } = await follow("helm-good", {
      refusal: (path) => (path.includes("/helmcharts") ? 403 : undefined),
    });
    expect([outcome, unfinished.at(-1).operation.message]).toEqual([
      "Incomplete",
      expect.stringContaining("cannot be seen"),
    ]);
  });

  test.each(["kustomizations", "deployments"])("with no right to list %s", async (kind) => {
    const { outcome, warnings } = await follow("flux-good", {
      refusal: (path) => (path.includes(`/${kind}?`) && 403) || undefined,
    });
    expect([outcome, warnings.join()]).toEqual([
      "Incomplete",
      expect.stringMatching(RegExp(`cannot watch ${kind}`, "i")),
    ]);
  });
});

describe.each(["ConfigMap", "Secret"])("a commit that changes only a release's values in a %s", (kind) => {
  const [WRITTEN, PASS] = [15_000, 90_000];
  const timeAt = (ms) => new Date(Date.parse("2026-12-30T07:09:35Z") + ms).toISOString().replace(/\.\d+/, "");
  const condition = (type, ms) => ({ type, status: "True", reason: "Succeeded", lastTransitionTime: timeAt(ms) });

  /** The recorded release never changes. `passes` are its later statuses, by the moment at which each is written. */
  async function followValues(passes, options) {
    const events = recording("helm-version-not-bumped");
    const release = events.find(({ object }) => object.kind === "HelmRelease").object;
    const { namespace } = release.metadata;
    release.spec.valuesFrom = [{ kind, name: "values" }];
    const metadata = { name: "values", namespace, uid: "values", managedFields: [{ time: timeAt(WRITTEN) }] };
    events.push({
      ms: WRITTEN,
      type: "ADDED",
      object: { apiVersion: "v1", kind, metadata, data: { a: "aHVudGVyMg==" } },
    });
    for (const [ms, { conditions = [], deployed }] of Object.entries(passes)) {
      const object = structuredClone(release);
      object.metadata.managedFields = [{ subresource: "status", time: timeAt(+ms) }];
      object.status.conditions.push(...conditions);
      if (deployed) object.status.history[0].lastDeployed = timeAt(deployed);
      events.push({ ms: +ms, type: "MODIFIED", object });
    }
    events.sort((a, b) => a.ms - b.ms);
    const target = { objects: ["kustomization/app"], namespace, revision: commitsIn(events).at(-1) };
    const run = await playedStatus(events, { ...target, start: 2000, timeoutMs: 200_000, ...options });
    expect(JSON.stringify(run.reports)).not.toMatch(/aHVudGVyMg|hunter2/);
    return { ...run, ...summarize(run.report) };
  }
  const begun = { conditions: [condition("Reconciling", PASS)] };
  const upgraded = (deployed) => ({ deployed, conditions: [condition("Released", PASS + 20_000)] });

  test.each([
    ["upgraded the release", upgraded(PASS)],
    ["found nothing to do", {}],
  ])("succeeds only once Flux has %s", async (_, ended) => {
    const { outcome, endedAt } = await followValues({ [PASS]: begun, [PASS + 20_000]: ended });
    expect([outcome, endedAt >= PASS + 20_000]).toEqual(["Succeeded", true]);
  });

  test.each([
    ["does not look in time", {}],
    ["only ends an upgrade that began before", { [PASS + 20_000]: upgraded(WRITTEN - 3000) }],
  ])("is Incomplete if Flux %s", async (_, passes) => {
    const { outcome, unfinished } = await followValues(passes);
    expect([outcome, unfinished.at(-1).operation.message]).toEqual([
      "Incomplete",
      expect.stringContaining(`its values in ${kind} helm-version-not-bumped/values`),
    ]);
  });

  test("is awaited with no revision too, if the values were written since the start", async () => {
    const objects = ["helmrelease/web"];
    const passes = { [PASS]: begun, [PASS + 20_000]: upgraded(PASS) };
    const { outcome, endedAt } = await followValues(passes, { objects, revision: undefined, start: WRITTEN });
    expect([outcome, endedAt >= PASS + 20_000]).toEqual(["Succeeded", true]);
  });

  test.each([
    ["no revision is sought", { 1000: {} }, { revision: undefined }],
    ["the release does not show its passes", {}, {}],
  ])("gets only a warning for values from before the start, if %s", async (_, passes, options) => {
    const { outcome, warnings } = await followValues(passes, { ...options, start: WRITTEN + 30_000 });
    expect([outcome, warnings.join()]).toEqual(["Succeeded", expect.stringContaining("has not been upgraded since")]);
  });

  test("is awaited although the commit was applied before the start", async () => {
    const { outcome } = await followValues({ 1000: {} }, { start: WRITTEN + 30_000 });
    expect(outcome).toBe("Incomplete");
  });

  test("gets a warning with no right to see them", async () => {
    const refusal = (path) => (path.includes(`/${kind.toLowerCase()}s`) ? 403 : undefined);
    const { outcome, warnings } = await followValues({}, { refusal });
    expect([outcome, warnings.join()]).toEqual(["Succeeded", expect.stringContaining(`${kind} values cannot be seen`)]);
  });
});

describe("a commit that a later one overtakes", () => {
  const [first, later] = commitsIn(recording("flux-superseded"));

  test("is live in that one, and a warning names it", async () => {
    const { outcome, warnings } = await follow("flux-superseded", {
      revision: UNSEEN,
      history: [first, UNSEEN, later],
    });
    expect([outcome, warnings]).toEqual([
      "Succeeded",
      [expect.stringContaining(`main@${later.slice(0, 7)}, a later commit`)],
    ]);
  });

  test("is not live in one that does not contain it", async () => {
    const { outcome, steps } = await follow("flux-superseded", { revision: UNSEEN, history: [first, later, UNSEEN] });
    expect([outcome, steps]).toEqual(["Failed", ["fetch"]]);
  });

  test("is Incomplete with no clone to ask", async () => {
    const { outcome, unfinished } = await follow("flux-superseded", { revision: UNSEEN });
    expect([outcome, unfinished[0].operation.message]).toEqual(["Incomplete", expect.stringContaining("no git clone")]);
  });

  test("is not failed by a later one that does not build", async () => {
    const history = commitsIn(recording("flux-build-fails"));
    const { outcome, warnings } = await follow("flux-build-fails", { revision: history[0], history, start: 60_000 });
    expect([outcome, warnings]).toEqual(["Succeeded", [expect.stringContaining("has not applied the later")]]);
  });
});

describe("with no names", () => {
  const history = commitsIn(recording("flux-depends-on"));

  test.each(["git@git.example.com:flux-depends-on", "ssh://ci:pw@GIT.example.com:22/flux-depends-on.git/"])(
    "all that deploy from %s are meant",
    async (origin) => {
      const { rows } = await follow("flux-depends-on", { objects: [], history, origin });
      expect(rows).toEqual(["Kustomization ready", "  Deployment ready", "Kustomization ready", "  Deployment ready"]);
    },
  );

  test("none from this origin is Incomplete, and says so without its password", async () => {
    const { outcome, warnings } = await follow("flux-depends-on", {
      objects: [],
      history,
      origin: "https://ci:pw@git.example.com/other",
    });
    expect([outcome, warnings]).toEqual([
      "Incomplete",
      [expect.stringMatching(/deploys from git.example.com\/other$/)],
    ]);
  });

  test("an object that is listed anyway is shown once, under its owner, as is an owner in its own inventory", async () => {
    const edit = {
      Kustomization: (it) =>
        it.status.inventory.entries.push({ id: "helm-good_app_kustomize.toolkit.fluxcd.io_Kustomization" }),
    };
    const { rows, outcome } = await follow("helm-good", { objects: [], revision: undefined, start: 60_000, edit });
    expect([outcome, rows.slice(0, 3)]).toEqual([
      "Succeeded",
      ["Kustomization ready", "  HelmRelease ready", "    Deployment ready"],
    ]);
    expect(rows.filter((it) => it.includes("Deployment"))).toHaveLength(1);
  });
});

test.each([
  [{ revision: "HEAD" }, 'the revision "HEAD" is not known, as this folder is no git clone'],
  [{ revision: "nope", history: [] }, "this clone has no such commit"],
  [{ objects: [] }, "this folder is no git clone, so name what deploys the revision"],
  [{ objects: ["deployment/web"] }, "a revision needs the Kustomization, HelmRelease or Application"],
  [{ objects: ["certificate/web"] }, "the controller for cert-manager.io is not installed"],
])("%j is refused", (options, message) => expect(follow("flux-good", options)).rejects.toThrow(message));

describe("a dump", () => {
  const check = async (text, options) => {
    const report = await lastValueFrom(checkStatus({ from: scratch()("dump.json", text), ...options }));
    return summarize(report);
  };
  const ownersIn = (name) => ({ objects: [name.startsWith("argocd") ? "applications" : "kustomizations"] });

  test.each([
    ["flux-good", Infinity, "Succeeded", undefined],
    ["flux-good", 15_000, "Incomplete", undefined],
    ["flux-build-fails", Infinity, "Failed", "BuildFailed"],
    ["flux-crash-no-wait", Infinity, "Failed", "CrashLoopBackOff"],
    ["flux-suspended", Infinity, "Incomplete", undefined],
    ["helm-rolled-back", 49_000, "Failed", "CrashLoopBackOff"],
    ["helm-rolled-back", Infinity, "Failed", "UpgradeFailed"],
    ["argocd-good", Infinity, "Succeeded", undefined],
    ["argocd-postsync-fails", Infinity, "Failed", "BackoffLimitExceeded"],
  ])("of %s at %d ms is judged alike: %s", async (name, moment, outcome, reason) => {
    const events = recording(name);
    const summary = await check(dumpAt(events, moment), { ...ownersIn(name), revision: commitsIn(events).at(-1) });
    expect([summary.outcome, summary.causes.map(({ operation }) => operation.cause.reason)]).toEqual([
      outcome,
      reason ? [reason] : [],
    ]);
  });

  test("that leaves out what an owner deploys cannot show that it is live", async () => {
    const items = objectsAt(recording("flux-good")).filter(({ kind }) => kind === "Kustomization");
    const { outcome, objects } = await check(JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    expect([outcome, objects[1].operation.message]).toEqual(["Incomplete", "not checked: it is not in the dump"]);
  });

  test("the terminal shows each object under its owner, and the digest names the revision", async () => {
    const events = recording("flux-crash-no-wait");
    const [commit, from] = [commitsIn(events).at(-1), scratch()("dump.json", dumpAt(events))];
    const { out } = await cli(["status", "kustomization/app", "--from", from, "--revision", commit, "-o", "tty"]);
    expect(out).toMatch(/blocked Kustomization \S+\n.*failed {4}Deployment/);
    expect(out).toContain(` for main@${commit.slice(0, 7)}: 0 of 2 objects ready`);
  });
});
