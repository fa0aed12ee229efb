/** Reads an object as the API server returned it to the program that wrote it. */
import { InputError } from "../../core/limits.js";
import type { Identifier } from "../../kube/identity.js";
import { groupOfKind } from "../../kube/names.js";
import { type KubeObject, readObject } from "../../kube/objects.js";

/** `manifest` is its plain JSON. Throws an {@link InputError} if it cannot be told which object it is. */
export function readGiven(item: object): { identifier: Identifier; object: KubeObject; manifest: object } {
  // A client's typed classes hold times as Dates, and the items of a list tell their kind only by their class.
  const plain = Object(JSON.parse(JSON.stringify(item ?? null)));
  const kind = plain.kind ?? /V\d+(?:(?:alpha|beta)\d+)?([A-Z]\w+)$/.exec(item?.constructor?.name ?? "")?.[1];
  const { name, namespace, managedFields } = Object(plain.metadata);
  if (typeof kind !== "string" || typeof name !== "string")
    throw new InputError("an object has no kind or no name: give each as the API server returned it");
  const apiVersion: string | undefined = plain.apiVersion ?? managedFields?.[0]?.apiVersion;
  const [version, named = ""] = apiVersion?.split("/").reverse() ?? [];
  const group = apiVersion ? named : (groupOfKind(kind) ?? "");
  return {
    identifier: { group, version, kind, name, namespace },
    object: readObject(plain, { group, kind }),
    manifest: { ...plain, kind },
  };
}
