import type { Identifier } from "../kube/identity.js";
import { type Forecast, isAmong, type Layer, layOut } from "../mapping/forecast.js";
import { inApplyOrder, layersOf } from "./order.js";
import { distinct, isForKpt, keyOf, manifestsIn } from "./read-manifests.js";

/** Those of an inventory's objects that are not among `applied`. `namespace` is that of a custom one that names none. */
export function leftOver(
  inventory: readonly Identifier[],
  applied: readonly Identifier[],
  namespace: string,
): Identifier[] {
  const kept = new Set(applied.flatMap((it) => [it, { ...it, namespace: it.namespace ?? namespace }]).map(keyOf));
  return inventory.filter((it) => !kept.has(keyOf(it)));
}

interface KptRun {
  destroy: boolean;
  /** For objects that name none. */
  namespace: string;
}

/**
 * The whole forecast of a kpt run that applies some manifests and removes others. It is put in order when first asked
 * for, which is while kpt starts.
 */
export function forecastFromPackage(applied: readonly object[], removed: readonly object[], run: KptRun): Forecast {
  let known: Layer[] | undefined;
  const layers = (): Layer[] => (known ??= layersFor(applied, removed, run));
  const objectsIn = (some: Layer[]): Identifier[] => some.flatMap((it) => it.identifiers);
  return {
    complete: true,
    fixed: true,
    objects: () => objectsIn(layers().filter((it) => it.action === "Apply")),
    lists: (object) => isAmong(objectsIn(layers()), object),
    groups() {
      const groups = layOut(layers(), { inventory: true, waits: true });
      // A destroy has no opening inventory, even with nothing to delete.
      return run.destroy && layers().length === 0 ? groups.slice(1) : groups;
    },
  };
}

/** kpt orders what it applies and what it removes as one graph. */
function layersFor(applied: readonly object[], removed: readonly object[], { destroy, namespace }: KptRun): Layer[] {
  const read = (documents: readonly object[]) => documents.flatMap((it) => manifestsIn(it, namespace)).filter(isForKpt);
  const leaving = read(removed);
  const keys = new Set(leaving.map((it) => keyOf(it.identifier)));
  const groups = inApplyOrder(distinct([...read(applied), ...leaving]));
  const applies = groups.map((group) => group.filter((it) => !keys.has(keyOf(it))));
  const removals = groups.map((group) => group.filter((it) => keys.has(keyOf(it))));
  return [...layersOf("Apply", applies), ...layersOf(destroy ? "Delete" : "Prune", removals)];
}
