import { attempt } from "../core/attempt.js";

/**
 * Reads a `.krmignore`, and returns whether it excludes a path, given as its segments. kpt's rules are not quite git's:
 * a pattern with no leading slash matches the end of a path at any depth, `**` is only `*`, and `!` wins in any order.
 */
export function readKrmignore(text: string): (path: readonly string[], isFolder: boolean) => boolean {
  const rules = text
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const pattern = line.replace(/^!|^\\(?=#)/, "");
      const globs = pattern.split("/").filter(Boolean).map(globToRegExp);
      return { globs, keeps: line.startsWith("!"), rooted: pattern.startsWith("/"), folder: pattern.endsWith("/") };
    });
  return (path, isFolder) => {
    const matching = rules.filter(({ globs, rooted, folder }) => {
      const tail = rooted ? path : path.slice(-globs.length);
      return (isFolder || !folder) && tail.length === globs.length && tail.every((it, i) => globs[i]?.test(it));
    });
    return matching.length > 0 && !matching.some(({ keeps }) => keeps);
  };
}

/** One segment of a pattern of Go's `filepath.Match`. A malformed one matches nothing. */
function globToRegExp(glob: string): RegExp | undefined {
  const source = glob.replace(/\[[^\]]+\]|\*+|\\?\W/g, (token) => {
    if (token.startsWith("[") && token.length > 1) return token;
    return token.startsWith("*") ? ".*" : token === "?" ? "." : `\\${token.at(-1)}`;
  });
  return attempt(() => new RegExp(`^${source}$`));
}
