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
