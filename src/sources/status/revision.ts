/** What `--revision` means in the git clone that a folder is in. */

import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../../io/child.js";
import { DIGEST, repositoryOf, type Sought, VERSION } from "../../kube/kinds/gitops/revision.js";
import type { Kinship } from "../../kube/surroundings.js";
import { askProgram } from "../../tools/contract/lookups.js";

export interface SoughtRevision {
  sought: Sought;
  /** The clone's `origin`, as `repositoryOf` spells it, or why there is none. */
  repository: string | InputError;
  /** How another commit stands to it. */
  kinshipOf(commit: string): Promise<Kinship>;
}

const NO_CLONE = "this folder is no git clone";
const GIT_LIMIT_MS = 60_000;
const FETCH = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "origin"];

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

/** Asks git. It fetches only from the clone's own `origin`, and never prompts. */
export class Clone {
  private constructor(private readonly options: ChildOptions & { signal: AbortSignal }) {}

  /** Undefined if the folder is in no clone, or there is no git. An abort ends whatever git is doing. */
  static async open({ cwd, env = process.env }: ChildOptions, signal: AbortSignal): Promise<Clone | undefined> {
    const clone = new Clone({ cwd, env: { ...env, GIT_TERMINAL_PROMPT: "0" }, signal });
    return (await clone.#git("rev-parse", "--git-dir")) === undefined ? undefined : clone;
  }

  origin(): Promise<string | undefined> {
    return this.#git("remote", "get-url", "origin");
  }

  /** The id of the commit that a name, such as `HEAD` or a tag, stands for. */
  commitOf(name: string): Promise<string | undefined> {
    return this.#git("rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`);
  }

  /** How `commit` stands to `earlier`. Both are ids. */
  async kinshipOf(commit: string, earlier: string): Promise<Kinship> {
    for (const id of [commit, earlier])
      if (!(await this.#obtain(id))) return { unknown: `neither this clone nor its origin gave ${id.slice(0, 7)}` };
    if ((await this.#git("merge-base", "--is-ancestor", earlier, commit)) !== undefined) return "later";
    if ((await this.#git("merge-base", "--is-ancestor", commit, earlier)) !== undefined) return "other";
    const isShallow = (await this.#git("rev-parse", "--is-shallow-repository")) === "true";
    return isShallow ? { unknown: "this clone is shallow" } : "other";
  }

  /** Fetching by id moves no ref, but some servers give only whole branches. */
  async #obtain(id: string): Promise<boolean> {
    for (const what of [[id], []]) {
      if (await this.commitOf(id)) return true;
      await this.#git(...FETCH, ...what);
    }
    return !!(await this.commitOf(id));
  }

  /** What git printed, or undefined if it failed. */
  async #git(...args: string[]): Promise<string | undefined> {
    return (await askProgram(GIT_LIMIT_MS, ["git", ...args], this.options))?.trim();
  }
}
