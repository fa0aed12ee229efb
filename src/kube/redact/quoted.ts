import { cutHelmValues } from "./helm.js";
import { omitMatches } from "./scan.js";

/** Each matches a piece of the user's input, after a first group that is kept. */
const QUOTES = [
  // The YAML parsers of kubectl, kpt and Helm.
  /(unknown anchor |yaml: anchor )'\S*'/g,
  /(cannot (?:decode|unmarshal) )(?!!!(?:str|int|float|bool|seq|map|null|binary|timestamp) )!\S*/g,
  /(cannot (?:decode|unmarshal) \S{1,64} )`(?:[\s\S]{0,4096}?`(?= as a | into )|[\s\S]*)/g,
  /(invalid map key: |invalid Yaml document separator: |unsupported map key of type: [^,]{0,64}, ).*/g,
  // kubectl, on its arguments.
  /(invalid literal source ).*?(?=, expected key=value|$)/gm,
  /(specified before environment changes: |invalid environment variable: ).*/g,
  // A diff or a YAML block in a string whose line breaks were escaped or flattened.
  /(: Forbidden: (?:(?!: Forbidden: ).){0,1024}?)(?:@@ -\d|\bcore\.\w{1,64}\{).*/g,
  /((?:\\n|") {0,64}(?:data|stringData|binaryData):)\\n.*?(?=\\n[a-z]|$)/gm,
  /(\\n[- ]{1,64}value: ).*?(?=\\n {0,64}(?:- )?[a-z]\w{0,64}:|$)/gm,
];

/** Cuts the input that a parser quotes in its complaint, and keeps the complaint. */
export function cutQuotedInput(text: string): string {
  return omitMatches(cutHelmValues(text), QUOTES);
}
