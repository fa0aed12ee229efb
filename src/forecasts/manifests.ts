import { InputError } from "../core/limits.js";
import { type Identifier, ObjectIndex, refOf } from "../kube/identity.js";
import { contentOf } from "../kube/template.js";
import { type Forecast, isAmong, layOut } from "../mapping/forecast.js";
import { fixedForecast } from "./dry-run.js";
import { inApplyOrder, layersOf } from "./order.js";
import { distinct, isForKpt, isLocal, isManifest, keyOf, type Manifest, manifestsIn } from "./read-manifests.js";

/** What a command line says of how manifests will be read. */
export interface Applier {
  /** It takes every file that it is given, in order, as kubectl does. If not, it reads a package as kpt does. */
  appliesFiles: boolean;
  recursive?: boolean;
  /** For objects that name none. */
  namespace?: string;
  /** The folder that it renders with kustomize. */
  kustomization?: string;
}

/**
 * The forecast that an applier would make of these objects. It cannot foretell prunes, so it is never complete. With no
 * `applier`, the run's first event decides which of the objects count.
 */
export function forecastFromManifests(documents: readonly unknown[], applier?: Applier): Forecast {
  if (!documents.some(isManifest)) throw new InputError("the plan lists no objects");
  const manifests = documents.flatMap((it) => manifestsIn(it, applier?.namespace));
  const all = manifests.filter((it) => !it.generated);
  const forKpt = distinct(all.filter(isForKpt));
  const asFiles = distinct(all.filter(({ origin }) => !origin?.nested || applier?.recursive !== false));
  const manifestsFor = (appliesFiles?: boolean): Manifest[] =>
    (applier?.appliesFiles ?? appliesFiles) ? asFiles : forKpt;

  // With only a log, it is not known whether kubectl had `-R`, or whether it was kpt, whose old output looks alike.
  // Objects that depend on that are expected only if one of their sort shows up.
  const conditionOf = (it: Manifest): string | undefined => {
    if (applier) return undefined;
    if (it.origin?.nested) return "recursive";
    return isLocal(it) || (it.origin?.inPackage && !it.origin.forKpt) ? "not kpt" : undefined;
  };
  const conditions = new Map(asFiles.map((it) => [`${it.kind}/${it.metadata.name}`, conditionOf(it)]));
  const withTemplates = new ObjectIndex(
    all.flatMap(({ identifier, template }) => (template ? { ...refOf(identifier), template } : [])),
  );

  return {
    complete: false,
    fixed: false,
    generated: identifiersOf(manifests.filter((it) => it.generated)),
    objects: () => identifiersOf(manifestsFor()),
    templateOf(object) {
      const template = withTemplates.find(object)?.template;
      return template ? contentOf(template) : undefined;
    },
    conditionOf: ({ kind, name }) => conditions.get(`${kind}/${name}`),
    lists: (object) => isAmong(identifiersOf(all), object),
    groups({ appliesFiles, unmarked, dryRun, destroy }) {
      const action = destroy ? "Delete" : "Apply";
      const chosen = manifestsFor(appliesFiles);
      // kubectl goes through the files in order, and does not wait.
      if (unmarked || applier?.appliesFiles)
        return layOut([{ action, identifiers: identifiersOf(chosen) }], { inventory: false, waits: false });
      return layOut(layersOf(action, inApplyOrder(chosen)), { inventory: true, waits: !dryRun });
    },
  };
}

/** The whole forecast of a kpt run that applies some manifests and removes others. It orders both as one graph. */
export function forecastFromPackage(
  applied: readonly object[],
  removed: readonly object[],
  { destroy, namespace }: { destroy: boolean; namespace: string },
): Forecast {
  const read = (documents: readonly object[]) => documents.flatMap((it) => manifestsIn(it, namespace)).filter(isForKpt);
  const leaving = read(removed);
  const keys = new Set(identifiersOf(leaving).map(keyOf));
  const ordered = inApplyOrder(distinct([...read(applied), ...leaving]));
  const applies = ordered.map((group) => group.filter((it) => !keys.has(keyOf(it))));
  const removals = ordered.map((group) => group.filter((it) => keys.has(keyOf(it))));
  const layers = [...layersOf("Apply", applies), ...layersOf(destroy ? "Delete" : "Prune", removals)];
  // A destroy has no opening inventory, even with nothing to delete.
  const skipped = destroy && layers.length === 0 ? 1 : 0;
  return fixedForecast(() => layOut(layers, { inventory: true, waits: true }).slice(skipped), true);
}

/** Those of an inventory's objects that are not among `applied`. `namespace` is that of a custom one that names none. */
export function leftOver(
  inventory: readonly Identifier[],
  applied: readonly Identifier[],
  namespace: string,
): Identifier[] {
  const kept = new Set(applied.flatMap((it) => [it, { ...it, namespace: it.namespace ?? namespace }]).map(keyOf));
  return inventory.filter((it) => !kept.has(keyOf(it)));
}

function identifiersOf(manifests: readonly Manifest[]): Identifier[] {
  return manifests.map((it) => it.identifier);
}
