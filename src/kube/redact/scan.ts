export const OMITTED = "[omitted]";

/** The first match of a global pattern at or after `from`. */
export function search(pattern: RegExp, text: string, from: number): RegExpExecArray | null {
  pattern.lastIndex = from;
  return pattern.exec(text);
}
