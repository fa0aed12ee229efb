import { InputError } from "../core/limits.js";
import { ACTION_OF, type ActionGroup, type ApplierEvent, isActionEvent } from "../mapping/event.js";
import { type Forecast, isAmong, type Layer, layOut } from "../mapping/forecast.js";
import type { TraitsOf } from "../mapping/traits.js";

/** The forecast that the events of a dry run show, with the waits that a real run adds. */
export function forecastFromDryRun(events: readonly ApplierEvent[], traitsOf: TraitsOf): Forecast {
  const init = events.find((event) => event.type === "init");
  const layers: Layer[] = init
    ? init.actionGroups.filter(({ action }) => action !== "Wait" && action !== "Inventory")
    : layersIn(events);
  const traits = [...new Set(events.map(({ producer }) => traitsOf(producer)))];
  // A tool that marks its groups, as kpt does, keeps an inventory, and its run ends with writing that.
  const inventory = traits.every(({ marksGroups }) => marksGroups);
  // A tool whose run is a series of commands, as kubectl's is, does not wait, and more commands may follow.
  const byCommands =
    traits.some(({ commands }) => commands) && !traits.some(({ keepsSharedLines }) => keepsSharedLines);
  const groups = events.filter((event) => event.type === "action-group");
  const last = groups.at(-1);
  const ended = !inventory || (last?.action === "Inventory" && last.status === "Finished" && groups.length > 2);
  const broken = events.find((event) => event.type === "error" || event.type === "malformed");
  if (!init && layers.length === 0 && !ended) {
    const cause =
      broken?.type === "error" ? `its dry run failed: ${broken.error}` : "it is neither a dry run's log nor manifests";
    throw new InputError(`the plan lists no objects: ${cause}`);
  }
  const complete = init !== undefined || (ended && !broken && !byCommands);
  return fixedForecast(() => layOut(layers, { inventory, waits: !byCommands }), complete);
}

/** A forecast whose groups are the same for any run. */
export function fixedForecast(groups: () => ActionGroup[], complete: boolean): Forecast {
  const objects: Forecast["objects"] = () => groups().flatMap((it) => (it.action === "Apply" ? it.identifiers : []));
  const lists: Forecast["lists"] = (object) => groups().some((it) => isAmong(it.identifiers, object));
  return { complete, fixed: true, objects, lists, groups };
}

/** For a log that announces no plan: each unbroken series of one action is a layer. */
function layersIn(events: readonly ApplierEvent[]): Layer[] {
  const layers: Layer[] = [];
  let layer: Layer | undefined;
  for (const event of events) {
    if (event.type === "action-group" || event.type === "totals" || event.type === "wait") layer = undefined;
    if (!isActionEvent(event)) continue;
    if (layer?.action !== ACTION_OF[event.type]) {
      layer = { action: ACTION_OF[event.type], identifiers: [] };
      layers.push(layer);
    }
    layer.identifiers.push(event.identifier);
  }
  return layers;
}
