import type { Identifier, ScopedRef } from "../kube/identity.js";
import type { TemplateContent } from "../kube/template.js";
import type { Action, ActionGroup } from "./event.js";

/** What a run's first event gives away. */
interface RunShape {
  /** Its output has no groups, as kubectl's. */
  unmarked: boolean;
  /** It takes every file that it is given, in order. If not, it reads a kpt package and sorts its objects. */
  appliesFiles: boolean;
  dryRun: boolean;
  destroy: boolean;
}

/** What a run is expected to do, known before it announces its own plan, if it ever does. */
export interface Forecast {
  /** The manifests whose names the server will make up. The `name` of each is its `generateName`. */
  generated?: readonly Identifier[];
  /** Whether it lists everything that the run will do. */
  complete: boolean;
  /** Whether its groups are the same for any run, and can be shown before the first event. */
  fixed: boolean;
  /** The user did not ask for it, so it must not change the verdict. */
  unasked?: true;
  /** Whether all of it has been done elsewhere, as by the calls of a script. */
  isMoot?(): boolean;
  /** All that it expects to be applied. */
  objects(): Identifier[];
  /** The pod template of an object's manifest, if it has one. */
  templateOf?(object: ScopedRef): TemplateContent | undefined;
  /** Names what must hold for kubectl to apply the object, if that is something that its output does not show. */
  conditionOf?(object: Identifier): string | undefined;
  lists(object: Identifier): boolean;
  groups(shape: RunShape): ActionGroup[];
}

export interface Layer {
  action: Action;
  identifiers: Identifier[];
}

/** Lays out a run as cli-utils does. Stages with no name get theirs when they are listed. */
export function layOut(layers: Layer[], { inventory, waits }: { inventory: boolean; waits: boolean }): ActionGroup[] {
  const groups = layers.flatMap(({ action, identifiers }): ActionGroup[] => {
    const group = { name: "", action, identifiers };
    return waits ? [group, { name: "", action: "Wait", identifiers }] : [group];
  });
  if (!inventory) return groups;
  const opening: ActionGroup = { name: "inventory-add-0", action: "Inventory", identifiers: [] };
  const closing: ActionGroup = { name: "", action: "Inventory", identifiers: [] };
  return layers[0]?.action === "Delete" ? [...groups, closing] : [opening, ...groups, closing];
}

export function isAmong(objects: readonly Identifier[], { kind, name }: Identifier): boolean {
  return objects.some((it) => it.name === name && it.kind.toLowerCase() === kind.toLowerCase());
}
