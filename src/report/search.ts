import { nameKey } from "../kube/identity.js";
import { shortKindOf } from "../kube/names.js";

/** In lower case, and without the marks of a line pasted from the terminal: `✗ Deployment shop/web: timed out`. */
export function wordsOf(search: string): string[] {
  const words = search
    .toLowerCase()
    .replace(/^\s*(?:[✗?] |│ (?:log: )?)/, "")
    .split(/\s+/);
  return words.map((word) => word.replace(/[:,;]$/, "")).filter(Boolean);
}

/** Whether a word begins to spell the object as kubectl and kpt do: `deployment.apps/web`, `services/web`, `svc/web`. */
export function isSpelling(
  word: string,
  { Kind, Group, name }: { Kind: string; Group?: string; name: string },
): boolean {
  const [, kind, group = "", start = ""] = /^([^./]+)(?:\.([^/]*))?\/(.*)$/.exec(word) ?? [];
  if (!kind || Group?.startsWith(group) === false || !name.toLowerCase().startsWith(start)) return false;
  return Kind.toLowerCase().startsWith(kind) || nameKey({ Kind: shortKindOf(kind), name }) === nameKey({ Kind, name });
}
