/** What a script's calls go through under `run`. The tools are fakes, and there is no cluster. */
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dump } from "js-yaml";
import { runApplier } from "kube-progress/node";
import { lastValueFrom, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli, SOON } from "../../support/cli.js";
import { withFakeTools } from "../../support/fake-tools.js";
import { summary } from "../../support/reports.js";

/** Shell text that waits for a file, for half a minute at most. */
const until = (name) => `for _ in $(seq 600); do [ -e ${name} ] && break; sleep 0.05; done`;
const creating = (name) => `ACT='echo service/${name} created' kubectl apply -f ${name}.yaml`;
const created = (...names) => names.map((it) => `Create Completed service/${it}`);
const soon = (check) => vi.waitFor(check, SOON);

describe.concurrent("the script cannot tell", () => {
  const COUNTING = `"$NODE" -e '
    let n = 0;
    const limit = setTimeout(() => {}, 30000);
    process.on("SIGTERM", () => ++n === 1 && setTimeout(() => { console.log(n); clearTimeout(limit) }, 500));
    fs.writeFileSync("ready", "")'`;

  test.for([
    [
      "arguments",
      `ACT='printf "[%s]" "$@"' kubectl apply -f 'a b' '' "it's" '"$x" \\' '*' 'one\ntwo' -- -h é`,
      `[apply][-f][a b][][it's]["$x" \\][*][one\ntwo][--][-h][é]`,
    ],
    [
      "the environment",
      `export NODE_OPTIONS='--require ./missing.js' NODE_DEBUG=net NODE_EXTRA_CA_CERTS= LINES='a\n"b" c=d'
       ACT='env | grep -v ^_= | sort' kubectl apply -f a 2>&1`,
      "NODE_OPTIONS=--require ./missing.js",
    ],
    ["the folder and umask", "cd bin; umask 027; ACT='basename $PWD; umask' helm upgrade a b", "bin\n0027"],
    [
      "input that is not the call's",
      "printf 'a\\nb\\n' | while read -r it; do ACT='echo $3' kubectl apply -f $it; done",
      "a\nb",
    ],
    ["input that it reads unasked", "echo hello | ACT=cat kubectl create secret generic a", "hello"],
    ["manifests on input", "seq 300000 | gzip | ACT='gunzip | tail -n 1' kubectl apply -f -", "300000"],
    ["input that it leaves unread", "yes | ACT='exit 4' kubectl apply -f -; echo $?", "4"],
    [
      "large, binary output on each stream",
      `seq 400000 | gzip >blob; ACT='cat blob; cat blob blob >&2' kubectl apply -f a >out 2>err
       cmp blob out && cat blob blob | cmp - err && echo same`,
      "same",
    ],
    ["a slow reader", "ACT='seq -f %0100.0f 3000' kubectl apply -f a | { sleep 1.5; wc -l; }", "3000"],
    [
      "the order of merged streams",
      "ACT='for i in $(seq 200); do echo $i; echo e$i >&2; done' kubectl apply -f a 2>&1 | cat",
      "199\ne199\n200\ne200",
    ],
    [
      "streams that are opened by name",
      "ACT='echo out >/dev/stdout; echo err >/dev/stderr' kubectl apply -f a 2>err | cat; cat err",
      "out\nerr",
    ],
    ["exit codes", `for n in 0 1 127 255; do ACT="exit $n" helm upgrade a b; echo $?; done`, "0\n1\n127\n255"],
    [
      "death by a signal",
      `for it in TERM KILL PIPE; do
         ACT="kill -$it \\$\\$" "$NODE" -p 'child_process.spawnSync("kubectl", ["apply", "-f", "a"]).signal'
       done`,
      "SIGTERM\nSIGKILL\nSIGPIPE",
    ],
    [
      "a signal to the call, which comes once",
      `ACT=$(cat counting) kubectl apply -f a & ${until("ready")}; kill $!; wait $!; echo $?`,
      "1\n0",
    ],
    [
      "a signal to its group, which comes once",
      `trap : TERM; ACT=$(cat counting) setsid kubectl apply -f a & ${until("ready")}; kill -TERM -$!; wait $!; echo $?`,
      "1\n0",
    ],
    [
      "a hangup under nohup",
      `ACT=': >ready; sleep 1; echo alive' nohup kubectl apply -f a & ${until("ready")}; kill -HUP $!; wait $!; echo $?`,
      "alive\n0",
    ],
    [
      "a signal that the script ignores",
      `(trap '' TERM; ACT='kill $$; echo alive' kubectl apply -f a); echo $?`,
      "alive\n0",
    ],
    [
      "kill -9, which ends the real program too",
      `ACT=': >ready; sleep 1; echo alive >>told' kubectl apply -f a & ${until("ready")}
       kill -9 $!; wait $!; echo $?; sleep 1.5`,
      "137",
    ],
    ["a reader that leaves", "{ ACT='exec yes' kubectl apply -f a; echo $? >code; } | head -n 1; cat code", "y\n141"],
    [
      "inherited descriptors",
      "echo in >a; ACT='cat <&3 >&7; [ -e /dev/fd/4 ] || echo closed' kubectl apply -f a 3<a 7>b; cat b",
      "closed\nin",
    ],
    ["process substitution", `ACT='cat $3 $5' bash -c 'kubectl apply -f <(echo a) -f <(echo b)'`, "a\nb"],
    [
      "a closed stream, or a folder that is gone",
      "ACT='echo a' kubectl apply -f a <&- 2>&-; mkdir gone; cd gone; rmdir ../gone; ACT='echo b' kubectl apply -f a",
      "a\nb",
    ],
  ])("%s", async ([, script, part], context) => {
    const { file, bare, wrap, read } = withFakeTools(context);
    file("counting", `exec ${COUNTING}`);
    const whole = `command -v kubectl >which; rm -f ready told; { ${script}\n} >>told`;
    await bare(whole);
    const [told, which] = [read("told"), read("which")];
    expect(told).toContain(part);
    await wrap(whole);
    expect(read("which")).not.toBe(which);
    expect(read("told")).toBe(told);
  });

  test("its own streams can be opened by name", async (context) => {
    const script = `set -e; echo hello >/dev/stderr; ${creating("a")} | tee /dev/stdout >/dev/null`;
    const { code, err } = await withFakeTools(context).wrap(script);
    expect([code, err]).toEqual([0, expect.stringContaining("hello")]);
  });

  test("a program that is not installed gets no stand-in", async (context) => {
    const { file, wrap, read } = withFakeTools(context);
    rmSync(file("bin/helm"));
    symlinkSync("/bin/sh", file("bin/sh"));
    await wrap("for it in kubectl oc helm kpt; do command -v $it; done >found", [], { PATH: file("bin") });
    expect(read("found")).toMatch(/^\S+\/\.kube-progress-\d+\/\w+\/kubectl\n$/);
  });
});

describe.concurrent("the real program runs", () => {
  test("once, behind a kubectl that searches the PATH for the next", async (context) => {
    const { file, env, program, wrap, read } = withFakeTools(context);
    mkdirSync(file("shims"));
    const search =
      'IFS=:; for it in $PATH; do [ -x $it/kubectl ] && ! [ $it/kubectl -ef "$0" ] && exec $it/kubectl "$@"; done';
    program("shims/kubectl", `echo shim >>runs; [ $(wc -l <runs) -lt 9 ] || exit; ${search}`);
    const { report } = await wrap(`${creating("a")} >/dev/null`, [], { PATH: `${file("shims")}:${env.PATH}` });
    expect([read("runs"), summary(report)]).toEqual(["shim\n", created("a")]);
  });

  test("that the script has put on the PATH itself", async (context) => {
    const { file, program, wrap } = withFakeTools(context);
    mkdirSync(file("own"));
    program("own/kubectl", "echo service/own created");
    expect(summary((await wrap(`PATH=$PWD/own:$PATH; ${creating("a")}`)).report)).toEqual(created("own"));
  });

  test("once, under a kube-progress inside another, and both see it", async (context) => {
    const { wrap, read } = withFakeTools(context);
    const inner = `"$NODE" "$CLI" run --no-wait -o json -- sh -c 'kubectl apply -f a >/dev/null' >inner`;
    const { report } = await wrap(`ACT='echo ran >>runs; echo service/a created' ${inner}`);
    expect([read("runs"), summary(report), summary(JSON.parse(read("inner")))]).toEqual([
      "ran\n",
      created("a"),
      created("a"),
    ]);
  });

  test("while the wrapper is stopped, which then catches up", async (context) => {
    const { file, wrap, read } = withFakeTools(context);
    const piped = "echo service/b created | ACT=cat kubectl apply -f -";
    const running = wrap(`: >ready; ${until("go")}; { ${creating("a")}; ${piped}; } >out; : >done`);
    await soon(() => read("ready"));
    running.child.kill("SIGSTOP");
    file("go", "");
    await soon(() => read("done"));
    running.child.kill("SIGCONT");
    expect(read("out")).toBe("service/a created\nservice/b created\n");
    expect(summary((await running).report).sort()).toEqual(created("a", "b"));
  });

  test("for a job in its own session, when the wrapper is killed in the middle of a call", async (context) => {
    const { file, wrap, read } = withFakeTools(context);
    file("job", `ACT=': >ready; ${until("go")}; echo first' kubectl apply -f a; ${creating("b")}; echo $?`);
    const running = wrap("setsid sh job >out 2>&1 & wait");
    await soon(() => read("ready"));
    running.child.kill("SIGKILL");
    await once(running.child, "exit");
    file("go", "");
    await soon(() => expect(read("out")).toBe("first\nservice/b created\n0\n"));
  });

  test("for a background job, after the wrapper has left", async (context) => {
    const { file, wrap, read } = withFakeTools(context);
    const { report } = await wrap(`${creating("a")}; (${until("go")}; ${creating("b")}; echo $?) >out 2>&1 &`);
    expect([report.outcome, summary(report)]).toEqual(["Succeeded", created("a")]);
    file("go", "");
    await soon(() => expect(read("out")).toBe("service/b created\n0\n"));
  });
});

describe.concurrent("the stand-ins", () => {
  test("keep a Secret and a token out of every file and output, in a folder that only their user can open", async (context) => {
    const { file, wrap, read } = withFakeTools(context);
    const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {word: canary}}";
    const search = 'cat >/dev/null; grep -rls "can[a]ry" "$TMPDIR" "$STAND_INS" >found; ls -ld "$STAND_INS" >folders';
    file("deploy", `echo '${secret}' | ACT='${search}; echo secret/db created' kubectl --token canary apply -f -`);
    const { report, out, err } = await wrap(`export STAND_INS=$(dirname "\${PATH%%:*}"); . ./deploy`, [
      "--record",
      "recording",
    ]);
    expect([summary(report), read("found"), readdirSync(file("tmp"))]).toEqual([
      ["Create Completed secret/db"],
      "",
      [],
    ]);
    expect(read("folders")).toMatch(/^drwx------.*\n$/);
    expect(out + err + read("recording")).not.toContain("canary");
  });

  test("are left out with --no-intercept", async (context) => {
    const { wrap } = withFakeTools(context);
    const { report } = await wrap(`${creating("a")}; ${creating("b")} >/dev/null`, ["--no-intercept"]);
    expect(summary(report)).toEqual(created("a"));
  });

  test("need no temporary folder", async (context) => {
    const { file, wrap } = withFakeTools(context);
    const { report } = await wrap(`${creating("a")} >/dev/null`, [], { TMPDIR: file("missing") });
    expect([report.outcome, summary(report)]).toEqual(["Succeeded", created("a")]);
  });
});

describe.concurrent("a call", () => {
  test.for([
    ["is shown", "CALL"],
    ["is traced", "set -x; CALL"],
    ["goes through tee", "CALL 2>&1 | tee log"],
    ["is captured and echoed", 'out=$(CALL); sleep 0.2; echo "$out"'],
    ["is indented", "CALL | sed 's/^/    /'"],
    ["has no last newline", "ACT='printf \"service/a created\"' kubectl apply -f a"],
    ["is hidden", "CALL >/dev/null 2>&1"],
  ])("counts once if its output %s", async ([, script], context) => {
    const { report } = await withFakeTools(context).wrap(script.replace("CALL", creating("a")));
    expect([report.outcome, summary(report)]).toEqual(["Succeeded", created("a")]);
  });

  test.for(["sh", "bash"])("counts once if %s traces its captured output", async (shell, context) => {
    const { file, wrap } = withFakeTools(context);
    file("deploy", `set -x; out=$(kubectl apply -f a); echo "$out"`);
    const { report } = await wrap(`ACT='printf "service/%s created\\n" a b c' ${shell} deploy`);
    expect(summary(report)).toEqual(created("a", "b", "c"));
  });

  const ROLE = {
    aggregationRule: { clusterRoleSelectors: [] },
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "reader" },
  };
  const SETTINGS = {
    apiVersion: "v1",
    data: { kind: "Decoy", name: "decoy" },
    kind: "ConfigMap",
    metadata: { labels: { name: "decoy" }, name: "1", namespace: "shop", ownerReferences: [{ name: "decoy" }] },
  };
  const LIST = { apiVersion: "v1", items: [SETTINGS, ROLE], kind: "List", metadata: { resourceVersion: "" } };
  const yaml = (it) => dump(it, { noArrayIndent: true, quotingType: '"' });

  test.for([
    ["a YAML list", "yaml", yaml(LIST)],
    ["YAML documents", "yaml", `${yaml(SETTINGS)}---\n${yaml(ROLE)}`],
    ["a JSON list", "json", JSON.stringify(LIST, null, 4)],
    ["JSON objects", "json", [SETTINGS, ROLE].map((it) => JSON.stringify(it, null, 4)).join("\n")],
  ])("that prints %s has applied those objects", async ([, form, text], context) => {
    const { file, wrap } = withFakeTools(context);
    file("printed", text);
    const { operations } = (await wrap(`ACT='cat printed' kubectl apply -f a -o ${form}`)).report;
    expect(operations.flatMap((it) => (it.Kind ? `${it.status} ${it.Kind} ${it.namespace}/${it.name}` : []))).toEqual([
      "Completed ConfigMap shop/1",
      "Completed ClusterRole /reader",
    ]);
  });

  test("that only shows what was applied does not count", async (context) => {
    const ACT = `echo '${JSON.stringify({ apiVersion: "v1", kind: "Service", metadata: { name: "b" } })}'`;
    const script = `${creating("a")}; kubectl apply view-last-applied service/b -o json >/dev/null`;
    expect(summary((await withFakeTools(context).wrap(script, [], { ACT })).report)).toEqual(created("a"));
  });

  test.for([
    ["condition=Failed", "exit 1", "Succeeded"],
    ["condition=Failed", "kill $PPID", "Succeeded"],
    ["jsonpath={.status.failed}=1", "kill $PPID", "Succeeded"],
    ["condition=Complete", "exit 1", "Failed"],
    ["condition=Complete", "kill $PPID", "Incomplete"],
  ])("that waits for %s of the script's own Job, and ends by %s: %s", async ([condition, end, outcome], context) => {
    // As kubectl does, it catches the signal.
    const ACT = `trap "exit 1" TERM; ${end}; ${until("never")}`;
    const script = `ACT='echo job.batch/x created' kubectl create job x; kubectl wait --for='${condition}' job/x; :`;
    expect((await withFakeTools(context).wrap(script, [], { ACT })).report.outcome).toBe(outcome);
  });

  const failing = (error, call) => `ACT='echo "${error.replaceAll('"', '\\"')}" >&2; exit 1' ${call}`;
  const MISSING = 'Error from server (NotFound): jobs.batch "x" not found';
  const ABSENT = 'Error from server (NotFound): deployments.apps "x" not found';
  const INVALID = 'The Service "b" is invalid: spec.ports: Required value';
  const FAULT = 'Error from server (InternalError): error when creating "b.yaml": Internal error occurred: webhook';

  describe.for(["", ">/dev/null 2>&1"])("that fails %s", (hiding) => {
    test.for([
      ["kubectl create namespace x", 'Error from server (AlreadyExists): namespaces "x" already exists', "Succeeded"],
      ["kubectl delete job x", MISSING, "Succeeded"],
      ["kubectl label ns x a=b", "error: 'a' already has a value (c), and --overwrite is false", "Succeeded"],
      ["kubectl patch cm x -p {}", 'Error from server (NotFound): configmaps "x" not found', "Succeeded"],
      ["kubectl rollout restart deploy/x", ABSENT, "Succeeded"],
      ["kubectl apply -f b.yaml --dry-run=server", INVALID, "Succeeded"],
      ["kubectl wait --for=delete pod -l a=b", "error: no matching resources found", "Succeeded"],
      ["helm uninstall x", "Error: uninstall: Release not loaded: x: release: not found", "Succeeded"],
      ["kubectl get job x", MISSING, "Succeeded"],
      ["kubectl create job x", 'error: failed to create job: jobs.batch "x" already exists', "Failed"],
      ["kubectl patch job x -p {}", MISSING, "Failed"],
      ["kubectl apply -f b.yaml", INVALID, "Failed"],
      ["kubectl apply -f b.yaml", FAULT, "Failed"],
      ["kubectl apply -f b.yaml", "error: You must be logged in to the server (Unauthorized)", "Failed"],
      ["kubectl apply -f b.yaml", "", "Failed"],
      ["kubectl apply -f b.yaml", "Segmentation fault", "Failed"],
      ["kubectl set image deploy/x a=b", ABSENT, "Failed"],
      ["kubectl rollout status deploy/x", "error: timed out waiting for the condition", "Failed"],
      ["helm upgrade x chart", "Error: UPGRADE FAILED: context deadline exceeded", "Failed"],
    ])("%s with %j, in a script that goes on: %s", async ([call, error, outcome], context) => {
      const { report } = await withFakeTools(context).wrap(`${failing(error, call)} ${hiding}; ${creating("a")}`);
      expect(report.outcome, JSON.stringify([report.errors, report.warnings])).toBe(outcome);
    });
  });

  test.for([
    ["a fault of the server", failing(FAULT, "kubectl apply -f b.yaml")],
    ["a rejected object", failing(INVALID, "kubectl apply -f b.yaml")],
    ["a refused connection", failing("The connection to the server a:1 was refused", "kubectl apply -f b.yaml")],
    ["a silent failure", failing("", "kubectl apply -f b.yaml")],
    ["being cut off by timeout", "ACT='kill $PPID; exec sleep 9' kubectl apply -f b.yaml"],
  ])("that is retried with success after %s succeeds", async ([, first], context) => {
    const { report } = await withFakeTools(context).wrap(`${first} || ${creating("b")}`);
    expect(report.outcome, JSON.stringify([report.errors, report.warnings])).toBe("Succeeded");
  });

  test.for([
    ["fails after it", `${creating("a")}; exit 7`, "Failed"],
    [
      "fails after a tolerable error",
      `${failing("error: no matching resources found", "kubectl wait pod --all")}`,
      "Failed",
    ],
    ["kills it", `${creating("a")}; ACT='kill -9 $PPID; sleep 9' kubectl apply -f b; :`, "Incomplete"],
    ["ends it", `${creating("a")}; ACT='kill $PPID; exec sleep 9' kubectl apply -f b; :`, "Incomplete"],
    [
      "leaves it to fail",
      `${creating("a")}; ACT=': >ready; sleep 1; exit 1' kubectl apply -f b >/dev/null 2>&1 & ${until("ready")}`,
      "Failed",
    ],
  ])("is no success if the script %s", async ([, script, outcome], context) => {
    expect((await withFakeTools(context).wrap(script)).report.outcome).toBe(outcome);
  });

  const TIMED_OUT = "error: timed out waiting for the condition on";
  test.for([
    [
      "waits in vain for what the script did not deploy",
      `${creating("a")}; ${failing(`${TIMED_OUT} deployments/x`, "kubectl wait --for=condition=FailoverReady deploy/x")}`,
      "Succeeded",
      "in vain for Deployment x",
    ],
    [
      "waits in vain for a pod, which may be the deploy's",
      `${creating("a")}; ${failing(`${TIMED_OUT} pods/x`, "kubectl wait --for=condition=Ready pod -l a=b")}`,
      "Failed",
    ],
    [
      "waits for a failure that comes",
      "ACT='echo job.batch/x condition met' kubectl wait --for=condition=Failed job/x",
      "Failed",
    ],
    [
      "restarts nothing, and is all that the script does",
      failing(ABSENT, "kubectl rollout restart deploy/x"),
      "Incomplete",
      "the script changed nothing",
    ],
    [
      "cannot create a workload, which the script then changes",
      `${failing('error: failed to create deployment: deployments.apps "x" already exists', "kubectl create deployment x")} ||
       ACT='echo deployment.apps/x image updated' kubectl set image deployment/x a=b`,
      "Succeeded",
      "tolerated an error",
    ],
    [
      "is a plugin's, and fails with its output hidden",
      `${creating("a")}; ${failing("no such release", "kubectl ship web")} >/dev/null 2>&1`,
      "Succeeded",
      "the script tolerated an error: kubectl ship exited with code 1",
    ],
    ["is refused", failing(INVALID, "kubectl apply -f b.yaml"), "Failed", "--ignore service/b would let that pass"],
    [
      "is refused, and ignored",
      `${creating("a")}; ${failing(INVALID, "kubectl apply -f b.yaml")}`,
      "Succeeded",
      "ignored as asked: service/b",
      ["--ignore", "service/b"],
    ],
  ])("that %s", async ([, script, outcome, warning = "", flags], context) => {
    const { report } = await withFakeTools(context).wrap(`${script}; :`, flags);
    expect([report.outcome, `${report.warnings}`]).toEqual([outcome, expect.stringContaining(warning)]);
  });

  test("that is killed before it prints fails the command that passes this on", async (context) => {
    const script = "ACT='exec sleep 30' exec timeout 2 kubectl rollout status deploy/x";
    expect((await withFakeTools(context).wrap(script)).report.outcome).toBe("Failed");
  });

  test("that waits for a missing object tells of it once", async (context) => {
    const { report } = await withFakeTools(context).wrap(
      failing(MISSING, "kubectl wait --for=condition=Complete job/x"),
    );
    expect([report.outcome, report.errors, summary(report).length]).toEqual(["Failed", [MISSING], 1]);
  });

  test("may overlap others, and the recording replays to the same report", async (context) => {
    const { file, wrap } = withFakeTools(context);
    const act = `echo service/$3-1 created; : >$3.on; ${until("a.on -a -e b.on -a -e c.on")}; echo service/$3-2 created`;
    const script = `for it in a b c; do ACT='${act}' kubectl apply -f $it & done; wait`;
    const { report } = await wrap(script, ["--record", "recording"]);
    expect([report.outcome, summary(report).sort()]).toEqual([
      "Succeeded",
      created("a-1", "a-2", "b-1", "b-2", "c-1", "c-2"),
    ]);
    const replayed = await cli(["replay", file("recording"), "-o", "json"], { atEnd: context.onTestFinished });
    expect(JSON.parse(replayed.out)).toEqual(report);
  });
});

describe.concurrent("the default time limit", () => {
  const MINUTE = 60_000;
  const ACT = `case $1 in
    get) echo '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}' ;;
    *) : >ready; ${until("go")}; printf "$RESULT" ;;
  esac`;
  const RESULTS = {
    kubectl: "deployment.apps/web created\n",
    helm: "NAME: shop\nNAMESPACE: default\nSTATUS: deployed\nREVISION: 1\n",
  };

  /** Starts a command that runs until `finish`, against a cluster that has no Helm records and answers nothing else. */
  async function begin(command, context, options = {}) {
    const { file, env, read } = withFakeTools(context);
    const server = createServer(({ url }, response) => {
      if (url.includes("/secrets") && !url.includes("watch=")) response.end('{"metadata": {}, "items": []}');
    }).listen(0, "127.0.0.1");
    context.onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const kubeconfig = `{current-context: a, contexts: [{name: a, context: {cluster: a}}],
      clusters: [{name: a, cluster: {server: "http://127.0.0.1:${server.address().port}"}}]}`;

    const scheduler = new VirtualTimeScheduler();
    const exits = [];
    const RESULT = RESULTS[command[0]] ?? RESULTS.kubectl;
    const final = lastValueFrom(
      runApplier(command, {
        ...{ scheduler, cwd: file(), onExit: (it) => exits.push(it), onDiagnostic() {} },
        env: { ...env, ACT, RESULT, KUBECONFIG: file("kubeconfig", kubeconfig) },
        ...options,
      }),
    );
    await soon(() => read("ready"));
    const pass = (ms) => {
      scheduler.maxFrames = scheduler.frame + ms;
      scheduler.schedule(() => {}, ms);
      scheduler.flush();
    };
    /** Lets the clock run on until the verdict. */
    const ending = () => {
      const ticking = setInterval(() => pass(10_000), 20);
      return final.finally(() => clearInterval(ticking));
    };
    return { ending, exits, scheduler, pass, finish: () => file("go", "") };
  }

  test.for([
    [["sh", "-c", "kubectl apply -f a"]],
    [["helm", "upgrade", "--install", "shop", "chart"]],
    [["kubectl", "apply", "-f", "a"]],
  ])("does not stop %j, and counts from its end", async ([command], context) => {
    const { ending, exits, scheduler, pass, finish } = await begin(command, context);
    pass(60 * MINUTE);
    finish();
    const final = await ending();
    expect(scheduler.frame).toBeGreaterThanOrEqual(70 * MINUTE);
    expect([exits, final.warnings]).toEqual([
      [{ code: 0, signal: null }],
      expect.arrayContaining(["the wait was ended by the default --timeout of 10m00s"]),
    ]);
    expect(final.outcome).not.toBe("Succeeded");
  });

  test.for([
    [["kubectl", "apply", "-f", "a"], { timeoutMs: 10 * MINUTE }, "--timeout of 10m00s"],
    [["sh", "-c", "kubectl apply -f a"], { timeoutMs: 10 * MINUTE }, "--timeout of 10m00s"],
  ])("stops %j with %j, and says so", async ([command, options, limit], context) => {
    const { ending, pass } = await begin(command, context, options);
    pass(10 * MINUTE);
    expect(await ending()).toMatchObject({
      outcome: "Failed",
      warnings: expect.arrayContaining([`the command was stopped by ${limit}`]),
    });
  });
});
