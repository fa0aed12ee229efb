/** Deploy scripts as people write them, with the real tools and two clusters. */
import { existsSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { syntax } from "../../src/tools/kubectl/syntax.js";
import { outputOf, SOON } from "../support/cli.js";
import { useCluster } from "./support/cluster.js";
import { configMap } from "./support/objects.js";
import { template, workload } from "./support/observed.js";
import { need } from "./support/processes.js";
import { openSite } from "./support/site.js";

const clusters = { here: useCluster(), there: useCluster() };
const open = (context, helm) => openSite(clusters, context, helm);

function expectGood({ outcome, code, waits, printed }, ...objects) {
  expect([outcome, code, [...new Set(waits)].sort()], printed).toEqual([
    "Succeeded",
    0,
    objects.map((it) => `${it} Completed`),
  ]);
}

function expectBad({ outcome, code, waits, printed }, object = "NS/web") {
  expect([outcome, code, waits], printed).toEqual([
    "Failed",
    1,
    expect.arrayContaining([`${object} InvalidImageName`]),
  ]);
}

const STATUS = `helm status shop -o json | grep -o '"status":"[a-z-]*"' | head -n 1`;
/** Sets `$server`, `$token` and `$ca` to those of the other cluster. */
const LOGIN = `of() { kubectl --kubeconfig "$THERE" config view --raw -o "jsonpath={..$1}"; }
  server=$(of server) token=$(of token) ca=$(of certificate-authority)`;

describe.concurrent("a bad deploy is followed past a healthy namesake", () => {
  test.for([
    ["a pipe", 'cat bad.yaml | kubectl apply -n "$NS2" -f -', "NS2/web"],
    ["a hidden apply", 'kubectl create configmap a; kubectl apply -n "$NS2" -f bad.yaml >/dev/null 2>&1', "NS2/web"],
    ["-o jsonpath", `uid=$(kubectl apply -n "$NS2" -f bad.yaml -o 'jsonpath={.metadata.uid}')`, "NS2/web"],
    ["process substitution", 'kubectl apply -n "$NS2" -f <(cat bad.yaml)', "NS2/web"],
    ["its own kubeconfig", "export KUBECONFIG=$THERE; kubectl apply -f bad.yaml", "NS/web"],
    [
      "a context that it then leaves",
      `export KUBECONFIG=$THERE:$KUBECONFIG
       kubectl apply -f bad.yaml; kubectl config use-context here; kubectl apply -f good.yaml`,
      "NS/web",
    ],
    [
      "files that it removes at once",
      `mkdir tmp; cp bad.yaml "$THERE" tmp; cp "$(${LOGIN}; echo "$ca")" tmp/ca
       kubectl --kubeconfig tmp/there --certificate-authority tmp/ca apply -f tmp/bad.yaml >/dev/null; rm -r tmp`,
      "NS/web",
    ],
    [
      "kubectl's login flags",
      `${LOGIN}; timeout 60 kubectl --server "$server" --token "$token" --certificate-authority "$ca" apply -f bad.yaml`,
      "NS/web",
    ],
    [
      "Helm's login flags",
      `${LOGIN}; helm install shop bad --kube-apiserver "$server" --kube-token "$token" --kube-ca-file "$ca"`,
      "NS/web",
    ],
    [
      "Helm's variables",
      `${LOGIN}; HELM_KUBEAPISERVER=$server HELM_KUBETOKEN=$token HELM_KUBECAFILE=$ca HELM_NAMESPACE=$NS2 helm install shop bad`,
      "NS2/web",
    ],
    ["a name that Helm makes up", 'helm install -g ./bad -n "$NS2" >/dev/null', "NS2/web"],
    ["a flag of Helm's with no value", 'helm install shop bad --server-side -n "$NS2"', "NS2/web"],
    [
      "a Node script",
      [
        process.execPath,
        "-e",
        'child_process.execSync("kubectl apply -n $NS2 -f -", { input: fs.readFileSync("bad.yaml") })',
      ],
      "NS2/web",
    ],
    ["a recipe", ["sh", "-c", 'cd bad && sh -c "kubectl -n $NS2 apply -f templates" | sed "s/^/[web] /"'], "NS2/web"],
  ])("through %s", async ([, script, object], context) => {
    const { sh, run } = await open(context);
    await sh("kubectl apply -f good.yaml");
    const result = await run(script);
    expectBad(result, object);
    expect(result.printed).not.toContain(JSON.parse(clusters.there.kubeconfig(0)).users[0].user.token);
  });

  test.for([
    ["a default", "apply", (options) => ({ defaults: [{ command: "apply", options }] })],
    [
      "the last of several defaults",
      "apply",
      (options) => ({
        defaults: [[{ name: "namespace", default: "default" }], options, [{ name: "overwrite", default: "true" }]].map(
          (options) => ({ command: "apply", options }),
        ),
      }),
    ],
    ["an alias", "ship", (options) => ({ aliases: [{ name: "ship", command: "apply", options }] })],
  ])("through %s in kuberc", async ([, verb, preferences], context) => {
    const { NS2, file, sh, run } = await open(context);
    await sh("kubectl apply -f good.yaml");
    const options = [{ name: "namespace", default: NS2 }];
    file(".kube/kuberc", { apiVersion: "kubectl.config.k8s.io/v1beta1", kind: "Preference", ...preferences(options) });
    expectBad(await run(`kubectl ${verb} -f bad.yaml >/dev/null`), "NS2/web");
  });

  test("though its own flags go against those of run, with a warning", async (context) => {
    const { NS2, env, sh, run } = await open(context);
    await sh('kubectl --kubeconfig "$THERE" -n "$NS2" apply -f good.yaml');
    const result = await run("kubectl --context here apply -f bad.yaml", "--kubeconfig", env.THERE, "-n", NS2);
    expectBad(result);
    expect(result.warnings.join("\n")).toMatch(/not where --kubeconfig says.*as --namespace says/s);
  });
});

describe.concurrent("what was broken before is still awaited", () => {
  const { name, image } = workload("Deployment", "web", "invalid-image").spec.template.spec.containers[0];

  test.for([
    ["a pipe that changes nothing", "kubectl apply -f - <bad.yaml"],
    ["a set image that changes nothing", `kubectl set image deployment/web '${name}=${image}'`],
    ["a wait by name", "kubectl wait --for=condition=Available deployment/web --timeout=170s"],
    ["a wait by selector", "kubectl wait --for=condition=Available deploy -l tier=front --timeout=170s"],
    ["a hidden rollout status", "kubectl rollout status deployment/web >/dev/null"],
  ])("after %s", async ([, script], context) => {
    const { sh, run } = await open(context);
    await sh("kubectl apply -f bad.yaml; kubectl label deployment/web tier=front");
    // Trouble from before the command began gets a minute to mend, so the limit ends this first.
    expectBad(await run(script, "--timeout", "20s"));
  });
});

describe.concurrent("a good deploy succeeds", () => {
  test("with kubectl, a pipe and Helm in two clusters, beside broken namesakes", async (context) => {
    const { file, sh, run } = await open(context, "helm3");
    await sh('kubectl apply -n "$NS2" -f bad.yaml; kubectl --kubeconfig "$THERE" apply -f bad.yaml');
    file("api/api.yaml", workload("Deployment", "api"));
    file("api/kustomization.yaml", { resources: ["api.yaml"] });
    const result = await run(`set -x
      kubectl create namespace "$NS" 2>/dev/null || true
      kubectl create secret generic db --from-literal=a=b --dry-run=client -o yaml | kubectl apply -f -
      kubectl apply -f good.yaml
      kubectl kustomize api | kubectl --kubeconfig "$THERE" apply -f - | tee log
      helm upgrade --install shop good --kubeconfig "$THERE" -n "$NS2" --wait
      kubectl rollout status deployment/web`);
    expectGood(result, "NS/api", "NS/web", "NS2/web");
    expect(result.operations.filter(({ category }) => category === "resource").map(({ name }) => name)).toEqual([
      "db",
      "web",
      "api",
      "web",
    ]);
  });

  test.for([
    ["namespace of a loop", 'for it in "$NS" "$NS2"; do kubectl apply -n $it -f good.yaml; done', "NS2/web"],
    ["of two clusters", 'kubectl apply -f good.yaml; kubectl --kubeconfig "$THERE" apply -f good.yaml', "NS/web"],
  ])("in each %s", async ([, script, second], context) => {
    const result = await (await open(context)).run(script);
    expect([result.outcome, result.waits]).toEqual(["Succeeded", ["NS/web Completed", `${second} Completed`]]);
  });

  test("and reads the same output as with no wrapper", async (context) => {
    const { file, run } = await open(context);
    file("settings.yaml", configMap("settings"));
    const result = await run(`
      same() { [[ $1 == "$2" ]] || { echo "got: $1" >&2; exit 1; }; }
      same "$(kubectl apply -f settings.yaml -o name 2>&1)" configmap/settings
      same "$(helm upgrade --install shop good -o json 2>/dev/null | cut -c 1-14)" '{"name":"shop"'
      head -c 100000 /dev/urandom >blob
      kubectl create configmap blob --from-file=blob=/dev/stdin <blob
      kubectl get configmap blob -o 'jsonpath={.binaryData.blob}' | base64 -d | cmp - blob
      same "$(sed s/1\\"}/2\\"}/ settings.yaml | kubectl diff -f - >/dev/null; echo $?)" 1`);
    expectGood(result, "NS/web");
  });

  test("as the user that it impersonates", async (context) => {
    const { sh, run } = await open(context);
    // Its own user may do nothing else.
    const token = await sh(`{
      kubectl create serviceaccount ci
      kubectl create clusterrole "$NS" --verb=impersonate --resource=users,groups
      kubectl create clusterrolebinding "$NS" --clusterrole="$NS" --serviceaccount="$NS:ci"
    } >&2; kubectl create token ci`);
    const result = await run(`token=${token}
      kubectl --token "$token" --as ops --as-group system:masters apply -f good.yaml
      helm install shop good -n "$NS2" --kube-token "$token" --kube-as-user ops --kube-as-group system:masters`);
    expectGood(result, "NS/web", "NS2/web");
  });

  test("with a patch of a scale, a listing and a reconciliation of rights", async (context) => {
    const { NS, file, sh, run } = await open(context);
    await sh('kubectl apply -f good.yaml; kubectl apply -n "$NS2" -f bad.yaml');
    file("role.yaml", {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "Role",
      metadata: { name: "reader", namespace: NS },
    });
    const result = await run(`kubectl patch deploy web --subresource=scale -p '{"spec":{"replicas":2}}'
      kubectl set env deployment/web -n "$NS2" --list
      kubectl auth can-i get pods
      kubectl auth reconcile -f role.yaml`);
    expectGood(result, "NS/web");
    const changed = result.operations.filter(({ category }) => category === "resource").map(({ Kind }) => Kind);
    expect([changed, result.warnings]).toEqual([["Deployment", "Role"], undefined]);
  });

  test("with a flag's value before its object", async (context) => {
    const { sh, run } = await open(context);
    await sh("kubectl apply -f good.yaml; kubectl create configmap settings --from-literal=a=1");
    expectGood(await run("kubectl set env --prefix SHOP_ --keys a --from cm/settings deploy web"), "NS/web");
  });

  test("after waits with selectors", async (context) => {
    const result = await (await open(context)).run(`kubectl apply -f good.yaml
      kubectl wait --for=condition=Available deployment --all --timeout=100s
      kubectl wait --for=condition=Ready pod -l name=web --timeout=100s
      kubectl wait --for=delete pod -l name=old --timeout=100s`);
    expectGood(result, "NS/web");
  });
});

describe.concurrent("a script that waits for a Job to complete or fail", () => {
  const RACE = `kubectl wait --for=condition=complete job/migrate --timeout=100s & complete=$!
    kubectl wait --for=condition=failed job/migrate --timeout=100s && exit 1 & failed=$!
    wait -n`;
  const asking = (condition) => `kubectl wait --for=condition=${condition} job/migrate --timeout=0`;
  const job = (plays) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "migrate" },
    spec: {
      backoffLimit: 0,
      suspend: true,
      template: {
        metadata: { annotations: { plays } },
        spec: { restartPolicy: "Never", containers: [{ name: "app", image: "example.com/app" }] },
      },
    },
  });
  const RESUME = `kubectl patch job/migrate -p '{"spec": {"suspend": false}}'`;

  test.for([
    ["leaves the loser running", undefined, `${RESUME}; ${RACE}`, "Succeeded"],
    ["kills the loser", undefined, `${RESUME}; ${RACE.replace(" && exit 1", "")}; kill $failed; wait`, "Succeeded"],
    [
      "outlasts the loser",
      undefined,
      `${RESUME}; ${RACE.replace("100s && exit 1", "1s").replace("wait -n", "wait")}`,
      "Succeeded",
    ],
    [
      "asks for each in turn",
      undefined,
      `until ${asking("complete")} 2>/dev/null; do if ${asking("failed")}; then exit 1; fi; ${RESUME}; done`,
      "Succeeded",
    ],
    ["sees it fail, and goes on", "job-fails", `${RESUME}; ${RACE} || true`, "Failed"],
  ])("and %s", async ([, plays, script, outcome], context) => {
    const { file, run } = await open(context);
    file("job.yaml", job(plays));
    const result = await run(`kubectl apply -f job.yaml\n${script}`);
    expect(result.outcome, result.printed).toBe(outcome);
  });
});

describe.concurrent.each(["helm3", "helm4"])("%s in a script", (helm) => {
  test("is stopped by --fail-fast, and leaves its release failed", async (context) => {
    const { sh, run } = await open(context, helm);
    expectBad(await run("helm upgrade --install shop bad --wait --timeout 20m"));
    expect(await sh(STATUS)).toContain("failed");
  });

  test("is stopped by Ctrl-C, and does not leave its release pending", async (context) => {
    const { file, sh, run } = await open(context, helm);
    const stuck = workload("Deployment", "web");
    stuck.spec.template.metadata.annotations = { "never-ready": "true" };
    file("good/templates/web.yaml", stuck);
    const running = run("helm upgrade --install shop good --wait --timeout 20m; touch went-on");
    await vi.waitFor(() => sh("kubectl get deployment/web"), { ...SOON, timeout: 90_000, interval: 1000 });
    running.child.kill("SIGINT");
    expect((await running).outcome).not.toBe("Succeeded");
    expect([await sh(STATUS), existsSync(file("went-on"))]).toEqual([expect.stringContaining("failed"), false]);
  });

  test("may go back to an earlier version by an upgrade, which is no rollback", async (context) => {
    const { file, sh, run } = await open(context, helm);
    const next = workload("Deployment", "web");
    next.spec.template.metadata.annotations = { version: "2" };
    file("next/Chart.yaml", { apiVersion: "v2", name: "good", version: "2.0.0" });
    file("next/templates/web.yaml", next);
    await sh("helm install shop good --wait");
    expectGood(await run("helm upgrade shop next --wait; helm upgrade shop good --wait"), "NS/web");
  });

  test("fails if a colleague rolls back while its second call waits", async (context) => {
    const { file, sh, run } = await open(context, helm);
    const stuck = workload("Deployment", "web");
    stuck.spec.template.metadata.annotations = { "never-ready": "true" };
    file("next/Chart.yaml", { apiVersion: "v2", name: "good", version: "2.0.0" });
    file("next/templates/web.yaml", stuck);
    // The server's times have whole seconds, and the two revisions must differ in theirs.
    const running = run("helm install shop good --wait; sleep 1; helm upgrade shop next --wait");
    await sh(`until kubectl get pods -o yaml | grep -q never-ready; do sleep 1; done
      sleep 2; kubectl rollout undo deployment/web`);
    const { outcome, operations, printed } = await running;
    expect([outcome, operations.map(({ reason }) => reason)], printed).toEqual([
      "Failed",
      expect.arrayContaining(["RolledBack"]),
    ]);
  });

  test("runs two releases at once, whose output is printed later", async (context) => {
    const { run } = await open(context, helm);
    const result =
      await run(`for it in "$NS" "$NS2"; do helm upgrade --install shop good -n $it --wait >$it.log 2>&1 & done
      wait; cat ./*.log; helm status shop`);
    expectGood(result, "NS/web", "NS2/web");
    expect(result.operations.filter(({ category }) => category === "resource")).toHaveLength(2);
  });
});

describe.concurrent("other commands", () => {
  test("a Helm plugin is not told to debug", async (context) => {
    const { file, sh, run } = await open(context, "helm3");
    const downloaders = [{ command: "get", protocols: ["vault"] }];
    file("plugins/vault/plugin.yaml", { name: "vault", version: "1.0.0", downloaders });
    file("plugins/vault/get", '#!/bin/sh\necho "$HELM_DEBUG" >"$HOME/debug"; echo "word: canary"');
    const result = await run("chmod +x plugins/vault/get; HELM_PLUGINS=plugins helm install shop good -f vault://shop");
    expectGood(result, "NS/web");
    expect([await sh("cat debug"), result.printed.includes("canary")]).toEqual(["false\n", false]);
  });

  test.for([
    ["good", expectGood],
    ["bad", expectBad],
  ])("kpt applies a %s package", async ([name, expectation], context) => {
    const { sh, run } = await open(context);
    await sh(`mkdir pkg; kpt pkg init pkg; kpt live init pkg --namespace "$NS2"
      kubectl create -f ${name}.yaml -n "$NS2" --dry-run=client -o yaml >pkg/web.yaml
      kpt live install-resource-group || kpt live install-resource-group`);
    expectation(await run("cd pkg; kpt live apply >/dev/null"), "NS2/web");
  });

  test("kubectl as the command is followed to the manifests on its input", async (context) => {
    const { NS2, sh, run } = await open(context);
    await sh("kubectl apply -f good.yaml");
    const running = run([need("kubectl"), "apply", "-f", "-"]);
    running.child.stdin.end(JSON.stringify(workload("Deployment", "web", "invalid-image", { namespace: NS2 })));
    expectBad(await running, "NS2/web");
  });
});

describe.concurrent("what is easily missed", () => {
  const job = (metadata) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata,
    spec: { backoffLimit: 0, template: template("it", "job-fails") },
  });

  test("a Job whose made-up name only the script hears", async (context) => {
    const site = await open(context);
    site.file("job.yaml", job({ generateName: "migrate-" }));
    const { outcome, printed } = await site.run("name=$(kubectl create -f job.yaml -o 'jsonpath={.metadata.name}')");
    expect([outcome, printed]).toEqual(["Failed", expect.stringContaining("BackoffLimitExceeded")]);
  });

  test("a failed Job that the script tidies away", async (context) => {
    const site = await open(context);
    site.file("job.yaml", job({ name: "migrate" }));
    const ended = "until kubectl get job/migrate -o yaml | grep -q 'type: Failed'; do sleep 1; done";
    const { warnings } = await site.run(`kubectl apply -f job.yaml; ${ended}; sleep 1; kubectl delete job/migrate`);
    expect(warnings).toEqual([expect.stringContaining("had failed when it was deleted")]);
  });

  test("a hidden apply in the background, as the last line", async (context) => {
    const site = await open(context);
    expect((await site.run("kubectl apply -f bad.yaml >/dev/null 2>&1 &")).waits).toEqual(["NS/web InvalidImageName"]);
  });

  test("an update that falls back on a create", async (context) => {
    const site = await open(context);
    expect((await site.run("kubectl set image deploy/web app=a:1 || kubectl apply -f good.yaml")).outcome).toBe(
      "Succeeded",
    );
  });
});

test("the flags that take a value are those of kubectl's help, for each command that acts", async (context) => {
  const help = (...words) => outputOf(need("kubectl"), words, { atEnd: context.onTestFinished });
  const commands = new Set(
    "options,apply,create,replace,delete,patch,edit,scale,autoscale,label,annotate,expose,run,wait,set,rollout,auth reconcile".split(
      ",",
    ),
  );
  // These take one only after `=`.
  const optional = ["--dry-run", "--cascade", "--validate"];
  const [seen, wrong] = [new Set(), []];
  for (const command of commands) {
    const text = await help(...command.split(" "), ...(command === "options" ? [] : ["--help"]));
    const listed = /^Available Commands:\n(.*?)\n\n/ms.exec(text)?.[1] ?? "";
    for (const [, name] of listed.matchAll(/^ {2}(\S+)/gm)) commands.add(`${command} ${name}`);
    for (const [, short, long, value] of text.matchAll(/^ {4}(?:(-\w), )?(--[\w-]+)=(.*):$/gm)) {
      const takesValue = !/^(?:true|false)$/.test(value) && !optional.includes(long);
      for (const flag of [short ?? [], long].flat()) {
        seen.add(flag);
        if (syntax.valued.has(flag) !== takesValue) wrong.push(`${command} ${flag}`);
      }
    }
  }
  expect([...seen]).toEqual(expect.arrayContaining(["-n", "--docker-server", "--to-revision"]));
  expect(wrong).toEqual([]);
});
