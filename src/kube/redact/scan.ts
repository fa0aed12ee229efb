export const OMITTED = "[omitted]";

/** The first match of a global pattern at or after `from`. */
export function search(pattern: RegExp, text: string, from: number): RegExpExecArray | null {
  pattern.lastIndex = from;
  return pattern.exec(text);
}

/** Omits what each of these global patterns matches, except for its first group. */
export function omitMatches(text: string, patterns: readonly RegExp[]): string {
  return patterns.reduce((kept, pattern) => kept.replace(pattern, `$1${OMITTED}`), text);
}

/** A part of a text, and what takes its place. */
type Cut = [start: number, end: number, replacement: string];

/** As `replace`, where a global pattern finds only the start of something and `cutAt` says how far that reaches. */
export function cutFrom(text: string, opener: RegExp, cutAt: (found: RegExpExecArray) => Cut): string {
  let [kept, from] = ["", 0];
  for (let found = search(opener, text, 0); found; found = search(opener, text, from)) {
    const [start, end, replacement] = cutAt(found);
    kept += text.slice(from, start) + replacement;
    from = end;
  }
  return kept + text.slice(from);
}
