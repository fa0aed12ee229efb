import { isKnown } from "./echo.js";

const MAX_PUSHED = 100;

/** A script's working folder, from where the script began. A folder is `undefined` once it is not known. */
export class Folders {
  #here: string | undefined = ".";
  #before: string | undefined;
  #pushed: (string | undefined)[] = [];

  /** Follows `cd`, `pushd` and `popd`, and ignores any other program. */
  follow(program: string, to: string | undefined): void {
    if (!/^(?:cd|pushd|popd)$/.test(program)) return;
    const here = this.#here;
    if (program === "pushd") this.#pushed = [...this.#pushed.slice(-MAX_PUSHED), here];
    // A trace does not show a subshell's end, so `(cd a; …)` twice looks like going to a/a.
    const again = to !== undefined && to !== ".." && `/${here}`.endsWith(`/${normalize(to)}`);
    if (program === "popd") this.#here = this.#pushed.pop();
    else if (to === "-") this.#here = this.#before;
    else if (!again) this.#here = this.resolve(to);
    this.#before = here;
  }

  /** Undefined for a path that does not say which file it is, such as standard input. */
  resolve(path: string | undefined): string | undefined {
    if (!isKnown(path) || path === "-" || /^\/(?:dev|proc)\//.test(path)) return undefined;
    return /^(?:\/|~|\w+:)/.test(path) ? normalize(path) : this.#here && normalize(`${this.#here}/${path}`);
  }
}

function normalize(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return (path.startsWith("/") ? "/" : "") + parts.join("/") || ".";
}
