/** Deploy scripts made of parts, what kubectl and kpt print for each, and a model of the verdict that they deserve. */
import fc from "fast-check";

const part = fc.record({
  verb: fc.constantFrom("apply", "apply", "apply", "wait", "wait", "teardown", "rollback", "dry run", "label"),
  app: fc.constantFrom("web", "web", "api"),
  namespace: fc.constantFrom("prod", "prod", "staging"),
  ok: fc.constantFrom(true, true, false),
});

export const anyScript = fc.record({
  tool: fc.constantFrom("kubectl", "kpt"),
  prompt: fc.constantFrom(undefined, "+ ", "$ sudo ", "++ timeout 60 /usr/bin/"),
  parts: fc.array(part, { minLength: 1, maxLength: 7 }),
});

const INVALID = (app) => `Deployment.apps "${app}" is invalid: spec.replicas: Invalid value: -1`;

function kubectl({ verb, app, namespace, ok }) {
  const waiting = `Waiting for deployment "${app}" rollout to finish: 0 of 1 updated replicas are available...`;
  const [args, ...output] = {
    apply: [
      `apply -f ${app}.yaml`,
      ok ? `deployment.apps/${app} configured` : `The ${INVALID(app).replace(".apps", "")}`,
    ],
    wait: [
      `rollout status deploy/${app}`,
      waiting,
      ok ? `deployment "${app}" successfully rolled out` : "error: timed out waiting for the condition",
    ],
    teardown: [`delete -f ${app}.yaml`, `deployment.apps "${app}" deleted`],
    rollback: [`rollout undo deploy/${app}`, `deployment.apps/${app} rolled back`],
    "dry run": [`apply -f ${app}.yaml --dry-run=server`, `deployment.apps/${app} configured (server dry run)`],
    label: [`label deploy/${app} a=b`, `deployment.apps/${app} labeled`],
  }[verb];
  return [`kubectl -n ${namespace} ${args}`, ...output];
}

/** kpt waits as part of its apply, and a package stands for an app in a namespace. */
function kpt(it) {
  const { verb, app, namespace, ok } = it;
  if (verb === "rollback" || verb === "label") return kubectl(it);
  const phase = (name, result) => [
    `${name} phase started`,
    `deployment.apps/${app} ${name} ${result}`,
    `${name} phase finished`,
  ];
  const inventory = ["inventory update started", "inventory update finished"];
  const totals = (name, failed) => `${name} result: 1 attempted, ${1 - failed} successful, 0 skipped, ${failed} failed`;
  const folder = `${namespace}/${app}`;
  if (verb === "teardown")
    return [
      `kpt live destroy ${folder}`,
      ...phase("delete", "successful"),
      ...phase("reconcile", "successful"),
      ...inventory,
      totals("delete", 0),
    ];
  if (verb === "dry run")
    return [
      `kpt live apply ${folder} --dry-run`,
      "Dry-run strategy: client",
      ...inventory,
      ...phase("apply", "successful"),
      ...inventory,
      totals("apply", 0),
    ];
  const rejected = verb === "apply" && !ok;
  return [
    `kpt live apply ${folder}`,
    ...inventory,
    ...phase("apply", rejected ? `failed: ${INVALID(app)}` : "successful"),
    ...phase("reconcile", rejected ? "skipped" : ok ? "successful" : "timeout"),
    ...inventory,
    totals("apply", Number(rejected)),
  ];
}

export function logOf({ tool, prompt, parts }) {
  const lines = parts
    .map({ kubectl, kpt }[tool])
    .flatMap(([command, ...output]) => (prompt ? [prompt + command, ...output] : output));
  return `${lines.join("\n")}\n`;
}

/** A failure stands until the same work is seen to succeed, and undoing what the script deployed is one. */
export function verdictOf({ tool, prompt, parts }) {
  const [standing, deployed] = [new Set(), new Set()];
  for (const { verb, app, namespace, ok } of parts) {
    const object = prompt ? `${namespace}/${app}` : app;
    const settle = (work, done) => (done ? standing.delete(`${work} ${object}`) : standing.add(`${work} ${object}`));
    const applied = verb === "apply" ? ok : verb === "wait" && tool === "kpt";
    const waited = verb === "wait" || (applied && tool === "kpt");
    if (verb === "apply" || applied) settle("apply", applied);
    if (applied) settle("rollback", true);
    if (waited && !(ok && standing.has(`rollback ${object}`))) settle("wait", ok);
    if (verb === "rollback" && deployed.has(object)) settle("rollback", false);
    if (verb !== "rollback" && verb !== "dry run") deployed.add(object);
  }
  return standing.size > 0 ? "Failed" : "Succeeded";
}
