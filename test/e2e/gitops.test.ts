/** A commit from a real git repository, through a real API server. The test plays Flux's two controllers. */
import { load } from "js-yaml";
import { summarize } from "kube-progress";
import { beforeAll, expect, test, vi } from "vitest";
import { SOON, start } from "../support/cli.js";
import { examples, project } from "../support/docs.js";
import { useCluster } from "./support/cluster.js";
import { openSite } from "./support/site.js";

const here = useCluster();
const KINDS = {
  Kustomization: "kustomizations.kustomize.toolkit.fluxcd.io",
  GitRepository: "gitrepositories.source.toolkit.fluxcd.io",
  HelmRelease: "helmreleases.helm.toolkit.fluxcd.io",
  Application: "applications.argoproj.io",
};
const groupOf = (kind) => KINDS[kind].replace(/^\w+\./, "");
const ofPage = (fence) => examples(fence).filter(({ page }) => page === "docs/gitops.md");

beforeAll(() => {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const items = Object.entries(KINDS).map(([kind, name]) => ({
    ...{ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name } },
    spec: {
      ...{ group: groupOf(kind), scope: "Namespaced", names: { kind, plural: name.split(".")[0] } },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
    },
  }));
  here.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  here.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
});

/** A shallow clone in `job`, as CI makes it, whose commit a colleague has pushed over. Only the commit before is live. */
async function open(context) {
  const site = await openSite({ here }, context);
  const { NS, env, file, sh } = site;
  const url = `file://${env.HOME}/origin.git`;
  const commits = await sh(`git init -q --bare -b main origin.git; git clone -q origin.git work 2>/dev/null
    push() { git -C work -c user.name=a -c user.email=a@example.com commit -qm $1 --allow-empty; git -C work push -q origin HEAD:main; git -C work rev-parse HEAD; }
    push first; push ours; git clone -q --depth 1 ${url} job; push later`);
  const [first, ours, later] = commits.trim().split("\n");

  const write = async (kind, spec, status) => {
    file("it.json", { apiVersion: `${groupOf(kind)}/v1`, kind, metadata: { name: "shop" }, spec, status });
    await sh(
      "kubectl apply -f it.json; kubectl patch -f it.json --subresource status --type merge --patch-file it.json",
    );
  };
  const conditions = [{ type: "Ready", status: "True", reason: "Succeeded", observedGeneration: 1 }];
  const flux = async (commit, manifest) => {
    const revision = `main@sha1:${commit}`;
    await write("GitRepository", { url, ref: { branch: "main" } }, { conditions, artifact: { revision } });
    await sh(`kubectl apply -f ${manifest}`);
    const inventory = { entries: [{ id: `${NS}_web_apps_Deployment`, v: "v1" }] };
    const status = { conditions, inventory, lastAttemptedRevision: revision, lastAppliedRevision: revision };
    await write("Kustomization", { sourceRef: { kind: "GitRepository", name: "shop" } }, status);
  };
  const argo = async (revision, manifest) => {
    await sh(`kubectl apply -f ${manifest}`);
    const resources = [{ group: "apps", version: "v1", kind: "Deployment", namespace: NS, name: "web" }];
    const destination = { server: `https://127.0.0.1:${here.port}` };
    const spec = { source: { repoURL: url }, destination, syncPolicy: { automated: {} } };
    await write("Application", spec, {
      resources,
      sync: { status: "Synced", revision },
      health: { status: "Healthy" },
    });
  };

  // The job has only the documented Roles.
  const roles = [...ofPage("yaml"), examples("yaml").find(({ page }) => page === "docs/access.md")];
  file("role.json", { ...load(roles[0].code), rules: roles.flatMap(({ code }) => load(code).rules) });
  await sh(`kubectl create -f role.json; kubectl create rolebinding ci --role kube-progress-gitops --user ci
    sed 's/"token"/"as":"ci","token"/' here >ci`);
  const reader = project({ folder: env.HOME, env: { ...env, KUBECONFIG: `${env.HOME}/ci` } });
  const step = (line) => {
    const command = line.replace(/-n \S+/, `-n ${NS}`).replace(/\/(?:apps|shop)\b/, "/shop");
    const options = { ...reader, cwd: `${env.HOME}/job`, atEnd: context.onTestFinished };
    const running = start("sh", ["-ec", `${command.trim()} --settle 1s -o jsonl`], options);
    const ended = running.done.then(({ code, out }) => ({
      code,
      ...summarize(JSON.parse(out.trim().split("\n").at(-1))),
    }));
    return { ended, shows: (text) => vi.waitFor(() => expect(running.out).toContain(text), SOON) };
  };
  return { ...site, first, ours, later, write, flux, argo, step };
}

const [FLUX, ARGO, ALL] = ofPage("sh gitops").map(({ code }) => code);

test.concurrent.for([
  ["flux", FLUX],
  ["argo", ARGO],
  ["flux", ALL],
])("%s: a later commit that only the origin has counts: %s", async ([tool, line], context) => {
  const site = await open(context);
  await site[tool](site.first, "good.yaml");
  const { ended, shows } = site.step(line);
  await shows("Awaiting fetch");
  await site[tool](site.later, "good.yaml");
  const { code, warnings, objects } = await ended;
  expect([code, objects.map(({ depth }) => depth)]).toEqual([0, [undefined, 1]]);
  expect(warnings).toEqual([
    expect.stringContaining(`${site.later.slice(0, 7)}, a later commit that contains ${site.ours.slice(0, 7)}`),
  ]);
  expect((await site.sh("git -C job rev-parse HEAD origin/main")).trim().split("\n")).toEqual([site.ours, site.ours]);
});

test.concurrent("a pod's cause fails a commit that Flux calls Ready, under status and run alike", async (context) => {
  const site = await open(context);
  await site.flux(site.first, "good.yaml");
  const { ended, shows } = site.step(FLUX);
  await shows("Awaiting fetch");
  await site.flux(site.ours, "bad.yaml");
  const { code, causes } = await ended;
  const title = `Deployment ${site.NS}/web: InvalidImageName`;
  expect([code, causes]).toMatchObject([1, [{ title, undo: `git revert ${site.ours} -m 1` }]]);

  const { report } = await site.run("kubectl apply -f it.json", "--timeout=5s");
  expect(summarize(report).causes).toMatchObject([{ title, blocked: [`Kustomization ${site.NS}/shop`] }]);
});

test.concurrent("run does not call a release live whose values the command has changed", async (context) => {
  const site = await open(context);
  const applying = (password) => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "values" }, stringData: { password } };
    site.file("values.json", secret);
    return "kubectl apply --server-side -f values.json -f it.json";
  };
  const spec = { valuesFrom: [{ kind: "Secret", name: "values" }] };
  const upgrade = () => {
    const lastTransitionTime = new Date().toISOString();
    const conditions = ["Ready", "Released"].map((type) => ({ type, status: "True", lastTransitionTime }));
    const history = [{ chartVersion: "1.0.0", lastDeployed: lastTransitionTime }];
    return site.write("HelmRelease", spec, { conditions, history, lastAttemptedRevision: "1.0.0" });
  };
  await upgrade();
  // The server's times are cut to the second.
  await site.sh(`${applying("the-first-password")}; sleep 1`);

  const command = applying("the-second-password");
  const { report } = await site.run(command, "--timeout=5s");
  expect(summarize(report).outcome).toBe("Incomplete");
  expect(JSON.stringify(report)).toContain(`its values in Secret ${site.NS}/values were written`);
  expect(JSON.stringify(report)).not.toContain("-password");

  await upgrade();
  expect(summarize((await site.run(command)).report)).toMatchObject({ outcome: "Succeeded", warnings: [] });
});
