/** Generated runs, as typed events, and each dialect's spelling of them. */

const KINDS = [
  ["apps", "Deployment"],
  ["", "ConfigMap"],
  ["", "Service"],
];

export function objects(count) {
  return Array.from({ length: count }, (_, i) => {
    const [group, kind] = KINDS[i % KINDS.length];
    return { group, kind, name: `workload-${i}`, namespace: `team-${i % 20}` };
  });
}

const edge = (action, status) => ({ type: "action-group", action, status });
const group = (action, events = []) => [edge(action, "Started"), ...events, edge(action, "Finished")];
const applied = (identifier) => ({ type: "apply", identifier, operation: "Successful" });
export const waited = (identifier, operation) => ({ type: "wait", identifier, operation });
export const status = (identifier, status, message) => ({ type: "status", identifier, status, message });

/** With its apply, five events an object. */
const usualWait = (layer) => [
  ...layer.map((it) => waited(it, "Pending")),
  ...layer.map((it) => status(it, "InProgress", "Available: 0/2")),
  ...layer.flatMap((it) => [status(it, "Current", "Deployment is available. Replicas: 2"), waited(it, "Successful")]),
];

export function run(layers, wait = usualWait) {
  const stages = layers.flatMap((layer) => [
    group("Apply", layer.map(applied)),
    wait ? group("Wait", wait(layer)) : [],
  ]);
  return [group("Inventory"), ...stages, group("Inventory")].flat();
}

/** The clock ticks once in a thousand events. */
const timeAt = (i) => new Date(Date.UTC(2026, 0, 1, 0, 0, Math.floor(i / 1000))).toISOString().replace(".000", "");

/** As one flat string, the way it would come from a file. */
const text = (lines) => Buffer.from(`${lines.join("\n")}\n`).toString();

export function kptJson(events) {
  return text(
    events.map(({ type, identifier: it, operation, status, action, message }, i) => {
      const tail = { status: operation ?? status, timestamp: timeAt(i), type: it ? type : "group" };
      const head = it
        ? { group: it.group, kind: it.kind, message, name: it.name, namespace: it.namespace }
        : { action };
      return JSON.stringify({ ...head, ...tail });
    }),
  );
}

const spelt = ({ group, kind, name }) => `${kind.toLowerCase()}${group && `.${group}`}/${name}`;

export function kptText(events) {
  const phases = { Inventory: "inventory update", Apply: "apply phase", Wait: "reconcile phase" };
  return text(
    events.map(({ type, identifier, operation, status, action, message }) => {
      if (!identifier) return `${phases[action]} ${status.toLowerCase()}`;
      if (type === "status") return `${spelt(identifier)} is ${status}: ${message}`;
      return `${spelt(identifier)} ${type === "wait" ? "reconcile" : type} ${operation.toLowerCase()}`;
    }),
  );
}

/** The same events as a channel sends them: with group names, after an init event. */
export function announced(events) {
  const actionGroups = [];
  const named = events.map((event, i) => {
    const { action, status, type, identifier } = event;
    if (status === "Started") {
      const inventory = i === 0 ? "inventory-add" : "inventory-set";
      const identifiers = action === "Wait" ? [...actionGroups.at(-1).identifiers] : [];
      actionGroups.push({
        name: `${action === "Inventory" ? inventory : action.toLowerCase()}-${actionGroups.length}`,
        action,
        identifiers,
      });
    }
    if (type === "apply") actionGroups.at(-1).identifiers.push(identifier);
    return { ...event, groupName: actionGroups.at(-1).name };
  });
  return [{ type: "init", actionGroups }, ...named];
}

const goId = ({ group, kind, name, namespace }) => ({
  Namespace: namespace,
  Name: name,
  GroupKind: { Group: group, Kind: kind },
});
const objMetadata = ({ group, kind, name, namespace }) => `${namespace}_${name}_${group}_${kind}`;
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

export function goJson(events) {
  return text(
    announced(events).map(
      ({ type, groupName: GroupName, identifier, operation, status, action, message, actionGroups }) => {
        const ActionGroups = actionGroups?.map((it) => ({
          Name: it.name,
          Action: it.action,
          Identifiers: it.identifiers.map(goId),
        }));
        const Identifier = identifier && goId(identifier);
        const [Type, fields] = {
          init: ["Init", { ActionGroups }],
          "action-group": ["ActionGroup", { GroupName, Action: action, Status: status }],
          status: ["Status", { Identifier, PollResourceInfo: { Status: status, Message: message } }],
        }[type] ?? [capitalised(type), { GroupName, Identifier, Status: operation }];
        return JSON.stringify({ Type, [`${Type}Event`]: fields });
      },
    ),
  );
}

const goGroup = ({ name, action, identifiers }) =>
  `ActionGroup{ Name: "${name}", Action: "${action}", Identifiers: [${identifiers.map(objMetadata).join(" ")}] }`;

function goLine({ type, groupName, identifier, operation, status, action, actionGroups }) {
  if (type === "init")
    return `InitEvent{ ActionGroups: [ ${actionGroups.map((it) => `[ ${goGroup(it)} ]`).join(", ")} ] }`;
  if (!identifier) return `ActionGroupEvent{ GroupName: "${groupName}", Action: "${action}", Type: "${status}" }`;
  return `${capitalised(type)}Event{ GroupName: "${groupName}", Status: "${operation ?? status}", Identifier: "${objMetadata(identifier)}" }`;
}

export const goString = (events) => text(announced(events).map(goLine));

/** At default verbosity: the plan, the groups, and the closing lines. */
export function configSync(events) {
  const [{ actionGroups }, ...rest] = announced(events);
  const all = actionGroups.filter(({ action }) => action === "Apply").flatMap(({ identifiers }) => identifiers);
  const succeeded = `Succeeded (${all.length}): [${all.map((it) => `${it.group}/namespaces/${it.namespace}/${it.kind}/${it.name}`).join(", ")}]`;
  const results = `(Total: ${all.length}):\\nSkipped (0),\\n${succeeded},\\nFailed (0)`;
  const lines = [
    ...actionGroups.map((it) => `InitEvent${goGroup(it)}`),
    ...rest.filter(({ identifier }) => !identifier).map(goLine),
    `Apply Actuations ${results}`,
    `Apply Reconciles ${results},\\nTimeout (0)`,
    "Delete Actuations (Total: 0)",
    "Delete Reconciles (Total: 0)",
  ];
  return text(lines.map((line) => `I0312 09:00:00.000123       1 applier.go:500] ${line}`));
}

export const kubectl = (all) =>
  text([
    ...all.map((it) => `${spelt(it)} created`),
    ...all.filter(({ group }) => group).map(({ name }) => `deployment "${name}" successfully rolled out`),
  ]);

const published = (name, leaf, payload) => ({
  topic: `v1/edge/${name}/${leaf}`,
  payload: JSON.stringify({ resourceGenerationID: 1, ...payload }),
});
export const asked = (name, metadata) =>
  published(name, "content", { content: { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata } } });
const answered = (name, type) =>
  published(name, "status", { reconcileStatus: { conditions: [{ type, status: "True" }] } });

export const maestro = (all) => [
  ...all.map(({ name }) => asked(name)),
  ...all.map(({ name }) => answered(name, "Reconciled")),
];

/** Maestro's messages for an object that is applied and then deleted. */
export const comeAndGone = (name) => [
  asked(name),
  answered(name, "Reconciled"),
  asked(name, { deletionTimestamp: timeAt(0) }),
  answered(name, "Deleted"),
];

/** One release, with each of its Modules going through its phases. */
export function koupleless(all) {
  const apiVersion = "koupleless.io/v1alpha1";
  const spec = { module: { name: "cart", version: "1" } };
  const releaseStatus = {
    progress: "Completed",
    batchProgress: "Executing",
    realBatchCount: 1,
    originalDeltaReplicas: all.length,
  };
  const labels = { "koupleless.io/module-deployment": "cart" };
  return [
    {
      apiVersion,
      kind: "ModuleDeployment",
      metadata: { name: "cart" },
      spec: { replicas: all.length, template: { spec } },
      status: { releaseStatus },
    },
    ...["Upgrading", "Available"].flatMap((status) =>
      all.map(({ name }) => ({ apiVersion, kind: "Module", metadata: { name, labels }, spec, status: { status } })),
    ),
  ];
}

export function helm(all) {
  const debug = (message, fields = "") => `level=DEBUG msg="${message}" ${fields}\n`;
  const named = ({ namespace, name }) => `namespace=${namespace} name=${name}`;
  return [
    debug("preparing upgrade", "name=shop"),
    ...all.map((it) => debug("Patched resource", `${named(it)} gvk="apps/v1, Kind=Deployment"`)),
    debug("waiting for resources"),
    ...all.map((it) => debug("waiting for resource", `${named(it)} kind=Deployment expectedStatus=Current`)),
    debug("all resources achieved desired status", "desiredStatus=Current"),
    "NAME: shop\nNAMESPACE: shop\nSTATUS: deployed\nREVISION: 2\n",
  ].join("");
}

const NOISE = [
  (i) => `npm http fetch GET 200 https://packages.example/left-pad/-/left-pad-1.${i}.tgz 41ms (cache miss)`,
  (i) => `#12 ${i % 90}.204 Unpacking libexample${i}:amd64 (2.36-9+deb12u4) over (2.36-9+deb12u3) ...`,
  (i) => `--- PASS: TestCheckout/keeps_the_basket_of_customer_${i} (0.01s)`,
  (i) => `ok  \texample.com/shop/internal/package${i}\t0.412s\tcoverage: 81.2% of statements`,
  (i) => `[INFO] Compiling ${i} source files with javac [debug target 17] to target/classes`,
  (i) => ` \x1b[32m✓\x1b[39m src/components/basket-${i}.test.ts (12 tests) 38ms`,
  (i) => `    at Object.<anonymous> (/home/runner/work/shop/src/basket.js:${i}:17)`,
  (i) => `Downloading example.com/shop/module-${i} v1.4.2 with 14 of its dependencies`,
  (i) => `tests/unit/test_basket.py::test_total[case${i}] PASSED                    [ 41%]`,
  (i) => `${i.toString(16).padStart(12, "a")}: Pull complete`,
];

/** A GitHub Actions job of this many bytes: a build and its tests, and at the end a small deploy. */
export function ciJob(bytes) {
  const stamped = (line, i) => `2026-01-01T00:00:00.${String(i).padStart(7, "0")}Z ${line}`;
  const build = text(Array.from({ length: 10_000 }, (_, i) => stamped(NOISE[i % NOISE.length](i), i)));
  return (
    build.repeat(Math.ceil(bytes / build.length)) + kptText(run([objects(20)])).replace(/^(?=.)/gm, stamped("", 0))
  );
}
