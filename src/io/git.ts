/** Asks the git clone that a folder is in. It fetches only from the clone's own `origin`, and never prompts. */
import { catchError, firstValueFrom, of, takeUntil, timeout } from "rxjs";
import { aborted } from "../core/channel.js";
import type { Kinship } from "../kube/surroundings.js";
import { type ChildOptions, outputOf } from "./child.js";

const GIT_LIMIT_MS = 60_000;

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
      await this.#git(
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "origin",
        ...what,
      );
    }
    return !!(await this.commitOf(id));
  }

  /** What git printed, or undefined if it failed. */
  async #git(...args: string[]): Promise<string | undefined> {
    const result = await firstValueFrom(
      outputOf(["git", ...args], this.options).pipe(
        timeout(GIT_LIMIT_MS),
        takeUntil(aborted(this.options.signal)),
        catchError(() => of(undefined)),
      ),
      { defaultValue: undefined },
    );
    return result?.exit.code === 0 ? result.stdout.trim() : undefined;
  }
}
