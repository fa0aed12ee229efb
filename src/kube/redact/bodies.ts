import { anyOf, endOfBraces, endOfString } from "../../core/text.js";
import { cutFrom, OMITTED, search } from "./scan.js";

/** Where an object body can start in an error from kubectl, cli-utils or the API server. */
const BODY_STARTS = [
  /(?<patch>(?:applying|creating) patch(?: with)?:(?! \[omitted\]))/,
  /(?<quoted>"(?:map\[|&?\{|\[(?:\{|map\[)))/,
  /(?<field>\b(?:data|stringData|binaryData)(?:\[[^\]\s]{0,253}\]|\.[\w.-]{1,253})?: Invalid value: ")/,
  /(?<scalar>\.(?:data|stringData|binaryData)\.[\w.-]{1,253}: expected \w{1,16}, got )(?=[\w.+-])/,
  /(?<printed>&\{|\bmap\[(?!string\])|\{\\+")/,
  /(?<excerpt>\.\.\.\|)/,
  /\{\s{0,64}"|(?<=\w)\{(?![\d,]{0,16}\})/,
];
const BODY = anyOf(BODY_STARTS, "g");
const AFTER_PATCH = /(?:\n|\\n| )(?:to|for):(?:\n|\\n| )(?:Resource: "|&\{|")/g;
const AFTER_OBJECT = /\n(?:from server )?for: "/g;

/**
 * Cuts patches and object bodies, which can hold Secret data, out of a message and keeps the cause around them. A body
 * whose end cannot be found takes the rest of the message with it. Takes linear time.
 */
export function cutBodies(message: string): string {
  return cutFrom(message, BODY, (found) => [...extent(message, found), found.groups?.patch ? ` ${OMITTED}` : OMITTED]);
}

function extent(text: string, { index, groups = {}, 0: opener }: RegExpExecArray): [start: number, end: number] {
  const inside = index + opener.length;
  if (groups.patch) return [inside, search(AFTER_PATCH, text, inside)?.index ?? text.length];
  if (groups.quoted) return [index, endOfString(text, index)];
  if (groups.field) return [inside - 1, endOfString(text, inside - 1)];
  if (groups.scalar) return [inside, search(/[\s,;]/g, text, inside)?.index ?? text.length];
  if (groups.excerpt) return [index, afterLast(text, inside, "|...")];
  // Go's %v quotes nothing, so a bracket in a value looks like the body's end. Only the last one is safe.
  if (groups.printed) {
    return [index, search(AFTER_OBJECT, text, inside)?.index ?? afterLast(text, inside, opener === "map[" ? "]" : "}")];
  }
  return [index, endOfBraces(text, index)];
}

function afterLast(text: string, from: number, closer: string): number {
  const last = text.lastIndexOf(closer);
  return last < from ? text.length : last + closer.length;
}
