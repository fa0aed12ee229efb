/** Cuts a dump into parts that can be parsed one by one. Parsed whole, it would take ten times its size in memory. */
import type { OperatorFunction } from "rxjs";
import { splitObjects } from "../../core/text.js";
import { transform } from "../../core/transform.js";

/** A part this short is parsed and dropped before the garbage collector has to move it. */
const PART_LENGTH = 1 << 16;
/** What comes before the items of a list. In JSON, an `items` inside another field must not be taken for them. */
const YAML_HEAD = /^items:\r?\n(?=( *- ))/m;
const JSON_HEAD = /^\s*(?:\{(?:[^{}[]|\{[^{}[]{0,512}\}){0,512}?"items":\s*)?\[/;
/** A later item may refer to an anchor, so a document that has one stays whole from there on. */
const YAML_ANCHOR = /[:\-[{,]\s{1,64}&[\w-]{1,128}\s/;

export interface Part {
  text: string;
  /** How many of the dump's lines were cut from before it. Undefined if nothing was. */
  linesBefore: number | undefined;
}

/** Emits each document. The items of a long list come ahead of it, in arrays, and the list keeps only its last ones. */
export function toParts(): OperatorFunction<string, Part> {
  return transform((emit) => {
    let held = "";
    let cutAt = PART_LENGTH;
    let linesBefore: number | undefined;
    const pass = (text: string, linesKept = 0): void => {
      emit({ text, linesBefore: linesKept ? (linesBefore ?? 0) + linesKept : linesBefore });
      linesBefore = (linesBefore ?? 0) + countLines(text);
    };
    const passDocuments = (): void => {
      const documents = splitObjects(held).flatMap(splitAnswers);
      held = documents.pop() ?? "";
      for (const document of documents) pass(document);
    };
    return {
      next(text) {
        held += text;
        if (held.length < cutAt) return;
        passDocuments();
        const list = cutJsonList(held) ?? cutYamlList(held);
        if (list) pass(list.finished, countLines(list.head));
        if (list) held = list.head + list.rest;
        // What cannot be cut is looked at less and less often, which keeps the time linear.
        cutAt = PART_LENGTH + 2 * held.length;
      },
      end(broken) {
        if (broken) return;
        passDocuments();
        pass(held);
      },
    };
  });
}

/** `kubectl get -o yaml >> dump` puts no `---` between two answers, so a top-level key that comes again starts one too. */
function splitAnswers(text: string): string[] {
  const starts = [0];
  const keys = new Set<string>();
  for (const { index, 1: key } of text.matchAll(/^\ufeff?(?:---|(\w{1,64}):)(?=\s)/gm)) {
    if (key ? keys.has(key) : keys.size > 0) {
      starts.push(index);
      keys.clear();
    }
    if (key) keys.add(key);
  }
  return starts.map((start, i) => text.slice(start, starts[i + 1]));
}

/** A list that may not have come whole: the text before its items, an array of all but the last, and what is left. */
interface CutList {
  head: string;
  finished: string;
  rest: string;
}

function cutJsonList(document: string): CutList | undefined {
  const head = JSON_HEAD.exec(document)?.[0];
  if (!head) return undefined;
  const items = splitObjects(document.slice(head.length));
  const rest = items.pop() ?? "";
  return { head, finished: `[${items.join("").replace(/,(?=\s*$)/, "")}]`, rest };
}

function cutYamlList(document: string): CutList | undefined {
  const found = YAML_HEAD.exec(document);
  if (!found || YAML_ANCHOR.test(document)) return undefined;
  const head = document.slice(0, found.index + found[0].length);
  const body = document.slice(head.length);
  const last = body.lastIndexOf(`\n${found[1]}`, /^[^\s#-]/m.exec(body)?.index) + 1;
  return { head, finished: body.slice(0, last), rest: body.slice(last) };
}

const countLines = (text: string): number => text.split("\n").length - 1;
