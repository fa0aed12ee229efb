/** Builders of typed applier events. An object is a Deployment in `shop`, given by name. */

export const id = (name) =>
  typeof name === "string" ? { group: "apps", kind: "Deployment", name, namespace: "shop" } : name;

export const apply = (name, operation = "Successful", error) => ({
  type: "apply",
  identifier: id(name),
  operation,
  error,
});
export const prune = (name, operation = "Successful", error) => ({ ...apply(name, operation, error), type: "prune" });
export const remove = (name, operation = "Successful", error) => ({ ...apply(name, operation, error), type: "delete" });
export const wait = (name, operation = "Successful") => ({ type: "wait", identifier: id(name), operation });
export const status = (name, status, message) => ({ type: "status", identifier: id(name), status, message });
export const error = (error, more) => ({ type: "error", error, ...more });
export const started = (action) => ({ type: "action-group", action, status: "Started" });
export const finished = (action) => ({ type: "action-group", action, status: "Finished" });

export const group = (action, ...events) => [started(action), ...events, finished(action)];

/** Groups between an opening and a closing inventory update, as a printer shows them. */
export const run = (...groups) => [group("Inventory"), ...groups, group("Inventory")].flat();

export const applyAndWait = (...names) =>
  run(group("Apply", ...names.map((it) => apply(it))), group("Wait", ...names.map((it) => wait(it))));

/** The same events as a channel sends them: with group names, after an init event. */
export function announced(events) {
  const actionGroups = [];
  const counters = {};
  const named = events.map((event) => {
    if (event.type === "action-group" && event.status === "Started") {
      const inventory = actionGroups.length === 0 ? "inventory-add" : "inventory-set";
      const stem = { Apply: "apply", Wait: "wait", Inventory: inventory }[event.action] ?? "prune";
      counters[stem] = (counters[stem] ?? -1) + 1;
      actionGroups.push({ name: `${stem}-${counters[stem]}`, action: event.action, identifiers: [] });
    }
    const current = actionGroups.at(-1);
    const known = current?.identifiers.some((it) => JSON.stringify(it) === JSON.stringify(event.identifier));
    if (event.identifier && event.type !== "status" && !known) current.identifiers.push(event.identifier);
    return event.type === "error" || event.type === "status" ? event : { ...event, groupName: current.name };
  });
  return [{ type: "init", actionGroups }, ...named];
}

/** Gives the events times one second apart. */
export const timed = (events) => events.map((event, i) => ({ ...event, time: second(i) }));
export const second = (i) => new Date(Date.UTC(2026, 0, 1, 0, 0, i)).toISOString();
