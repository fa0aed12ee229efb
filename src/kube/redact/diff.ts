const FIRST = /^\s{0,8}(?:@@ -\d|&?\w{1,32}\.\w{1,64}\{$)/;
/** A log's lines may have lost their indentation, so a line of context is known by how it starts or ends. */
const START = /^(?:\s|@@ |\.\.\. \/\/|["}\])]|\{(?!")|[+-](?:\s\s|\s?["{}\]]|$))/;
const END = /^(?!\+ \S).{0,4096}[,{([]$/;

/** Where a line is. An `announced` one is no part of a diff, but the next may be its `first`. */
export type DiffPlace = "outside" | "announced" | "first" | "inside" | "string";

/**
 * Follows the diff that the API server adds when it forbids a change: a unified diff of JSON, or go-cmp's. It gives the
 * place of a line from that of the line before.
 */
export function placeInDiff(before: DiffPlace, line: string): DiffPlace {
  // go-cmp puts a value of several lines between triple quotes.
  const isQuote = line.endsWith('"""');
  if (before === "string") return isQuote ? "inside" : "string";
  if (isInDiff(before) && (START.test(line) || END.test(line))) return isQuote ? "string" : "inside";
  if (before === "announced" && FIRST.test(line)) return "first";
  return line.includes(": Forbidden: ") ? "announced" : "outside";
}

export const isInDiff = (place: DiffPlace): boolean => place !== "outside" && place !== "announced";
