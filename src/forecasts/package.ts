import { exactKey, type Identifier, refOf } from "../kube/identity.js";
import { type Forecast, isAmong, type Layer, layOut } from "../mapping/forecast.js";
import { forecastFromManifests } from "./manifests.js";

const keyOf = (object: Identifier): string => exactKey(refOf(object));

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

/** kpt orders all the objects as one graph, and removes in the reverse of that order. */
function layersFor(applied: readonly object[], removed: readonly object[], { destroy, namespace }: KptRun): Layer[] {
  const layersOf = (documents: readonly object[]): Identifier[][] =>
    (documents.length > 0 ? forecastFromManifests(documents, { appliesFiles: false, namespace }) : undefined)
      ?.groups({ appliesFiles: false, unmarked: false, dryRun: true, destroy: false })
      .map((it) => it.identifiers) ?? [];
  const doomed = new Set(layersOf(removed).flat().map(keyOf));
  const all = layersOf([...applied, ...removed]);
  const applies = all.map((layer) => layer.filter((it) => !doomed.has(keyOf(it))));
  const removals = all.map((layer) => layer.filter((it) => doomed.has(keyOf(it))).reverse()).reverse();
  return [
    ...applies.map((identifiers): Layer => ({ action: "Apply", identifiers })),
    ...removals.map((identifiers): Layer => ({ action: destroy ? "Delete" : "Prune", identifiers })),
  ].filter((it) => it.identifiers.length > 0);
}
