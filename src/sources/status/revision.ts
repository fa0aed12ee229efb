/** What `--revision` means here. */

import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../../io/child.js";
import { Clone } from "../../io/git.js";
import { DIGEST, repositoryOf, type Sought, VERSION } from "../../kube/kinds/gitops/revision.js";
import type { Kinship } from "../../kube/surroundings.js";

export interface SoughtRevision {
  sought: Sought;
  /** The clone's `origin`, as `repositoryOf` spells it, or why there is none. */
  repository: string | InputError;
  /** How another commit stands to it. */
  kinshipOf(commit: string): Promise<Kinship>;
}

const NO_CLONE = "this folder is no git clone";

/** Throws an {@link InputError} if it names no commit, and is neither a version nor a digest. */
export async function revisionOf(given: string, options: ChildOptions, signal: AbortSignal): Promise<SoughtRevision> {
  const clone = await Clone.open(options, signal);
  // A job that has no clone, or only a shallow one, can still know a commit by its id.
  const commit = (await clone?.commitOf(given)) ?? (/^[0-9a-f]{7,64}$/i.test(given) ? given.toLowerCase() : undefined);
  if (!commit && !VERSION.test(given) && !DIGEST.test(given))
    throw new InputError(
      `the revision "${given}" is not known, as ${clone ? "this clone has no such commit" : NO_CLONE}: give a commit's id, a chart's version or a digest`,
    );
  const url = await clone?.origin();
  const whyNone = `${clone ? "this clone has no origin" : NO_CLONE}, so name what deploys the revision, such as kustomization/apps`;
  return {
    sought: { given, commit },
    repository: url ? repositoryOf(url) : new InputError(whyNone),
    kinshipOf: async (other) => (commit && clone ? clone.kinshipOf(other, commit) : { unknown: NO_CLONE }),
  };
}
