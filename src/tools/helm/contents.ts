import { InputError } from "../../core/limits.js";
import type { Identifier } from "../../kube/identity.js";
import { objectsOf } from "./manifest.js";
import type { Records } from "./record.js";

/** What a release has in the cluster, by its newest revision. */
export interface Contents {
  objects: Identifier[];
  /** Given unless that revision is deployed. */
  trouble?: { failed: boolean; message: string };
}

/** Rejects with an {@link InputError} if there is no such release. */
export async function contentsOf(records: Records, name: string): Promise<Contents> {
  const newest = (await records.revisionsOf(name)).at(-1);
  if (!newest) throw new InputError(`there is no Helm release ${name} in namespace ${records.namespace}`);
  const { info, manifest } = await records.read(newest);
  const message = `release ${name}: revision ${newest.labels.version} is ${info.status}: ${info.description}`;
  return {
    objects: objectsOf(manifest, records.namespace),
    trouble: info.status === "deployed" ? undefined : { failed: info.status === "failed", message },
  };
}
