import fc from "fast-check";
import { apply, group, prune, run, status, wait } from "./events.js";

export const seeded = (numRuns) => ({ seed: 20261, numRuns });

const WAITS = {
  ready: ["Successful"],
  slow: ["Pending", "Successful"],
  flapping: ["Successful", "Pending", "Failed", "Pending", "Successful"],
  failing: ["Pending", "Failed"],
  late: ["Pending", "Timeout"],
};
const KINDS = [
  { group: "apps", kind: "Deployment" },
  { group: "", kind: "ConfigMap" },
  { group: "example.com", kind: "Widget" },
];

const object = fc.record({
  kind: fc.constantFrom(...KINDS),
  name: fc.constantFrom("web", "db", "café-☃", "cache", "queue"),
  namespace: fc.constantFrom("blue", "green"),
  layer: fc.integer({ min: 0, max: 3 }),
  action: fc.constantFrom("Successful", "Successful", "Successful", "Successful", "Successful", "Skipped", "Failed"),
  wait: fc.constantFrom("ready", "ready", "slow", "slow", "flapping", "flapping", "failing", "late"),
});

/** A whole run of a current kpt, and whether it should succeed. The last layer is pruned. */
export const anyRun = fc
  .uniqueArray(object, { minLength: 1, maxLength: 8, selector: (it) => `${it.kind.kind}/${it.name}/${it.namespace}` })
  .map((objects) => {
    const groups = [0, 1, 2, 3].flatMap((layer) => {
      const members = objects
        .filter((it) => it.layer === layer)
        .map((it) => ({ ...it, id: { ...it.kind, name: it.name, namespace: it.namespace } }));
      if (members.length === 0) return [];
      const act = layer === 3 ? prune : apply;
      const errors = { Failed: "the server said:\nno", Skipped: 'annotation prevents deletion ("on-remove": "keep")' };
      const scripts = members.map((it) => (it.action === "Successful" ? WAITS[it.wait] : ["Skipped"]));
      const rounds = [0, 1, 2, 3, 4].flatMap((round) =>
        members.flatMap(({ id }, i) => {
          const result = scripts[i][round];
          return result ? [...(round > 0 ? [status(id, "InProgress", `round ${round}`)] : []), wait(id, result)] : [];
        }),
      );
      const actions = members.map((it) => act(it.id, it.action, errors[it.action]));
      return [group(layer === 3 ? "Prune" : "Apply", ...actions), group("Wait", ...rounds)];
    });
    const fails = (it) =>
      it.action === "Failed" || (it.action === "Successful" && ["failing", "late"].includes(it.wait));
    return { events: run(...groups), outcome: objects.some(fails) ? "Failed" : "Succeeded" };
  });

export function asKptJson(events) {
  const timestamp = "2026-01-01T00:00:00Z";
  const records = events.map(({ type, identifier, operation, status, action, message, error }) =>
    type === "action-group"
      ? { action, status, timestamp, type: "group" }
      : { error, ...identifier, message, status: operation ?? status, timestamp, type },
  );
  return records.map((record) => `${JSON.stringify(record)}\n`).join("");
}

export function asKptText(events) {
  const lines = events.map(({ type, identifier, operation, status, action, message, error }) => {
    const phase = { Inventory: "inventory update", Wait: "reconcile phase" }[action] ?? `${action} phase`;
    if (type === "action-group") return `${phase} ${status}`.toLowerCase();
    const name = `${[identifier.kind.toLowerCase(), identifier.group].filter(Boolean).join(".")}/${identifier.name}`;
    if (type === "status") return `${name} is ${status}: ${message}`;
    return `${name} ${type === "wait" ? "reconcile" : type} ${operation.toLowerCase()}${error ? `: ${error}` : ""}`;
  });
  return `${lines.join("\n")}\n`;
}
