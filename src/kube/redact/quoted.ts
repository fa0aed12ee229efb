import { OMITTED, omitMatches } from "./scan.js";

/** A string as Go quotes it. One that does not end takes the rest of the line. */
const STRING = String.raw`(?:"(?:[^"\\\n]|\\.){0,65536}"|".*)`;
const SET = `failed parsing --set[a-z-]{0,8} data: `;
const AT = String.raw`- at '[^'\n]{0,512}': `;

/** Each matches a value that Helm quotes, or a piece of one, after a first group that is kept. The key and the rule stay. */
const HELM_QUOTES = [
  // After a comma in a value, Helm takes the rest for the next key.
  String.raw`(${SET}(?:key (?:map )?|error parsing index: strconv\.Atoi: parsing |parse |Get ))${STRING}`,
  `(${SET}unexpected data at end of array index: ).*`,
  String.raw`(${SET}(?:negative|index of) )-?\d{1,20}`,
  // Unless it has an extension, the file's name may be its content.
  String.raw`(${SET}open )(?![\w./~-]{1,256}\.[a-z]{2,5}: ).*?(?=: (?:no such file|file name too long)|$)`,
  String.raw`(failed parsing --set-json data (?:JSON: )?(?:[\w.[\]-]{1,253}=(?!=|$))?).*`,
  "(expected at most two arguments, unexpected arguments: ).*",
  // values.schema.json. The reason why a value does not fit a format quotes that value again.
  String.raw`(${AT})'.*?(?= does not match pattern '| is not valid [\w-]{1,32}(?::|$)|$)`,
  String.raw`(${AT}\[omitted\] is not valid [\w-]{1,32}: ).*`,
  String.raw`(${AT}(?:m|exclusiveM)(?:inimum|aximum|ultipleOf): got )\S{1,512}(?=, want )`,
  // Templates, and the merging of values.
  `(cannot parse template |tpl function execution for )${STRING}`,
  "(range can't iterate over ).*",
  String.raw`(: non-comparable type )\[.*?(?=: \[\]interface|$)`,
  String.raw`(Ignoring non-table value |type mismatch on \S{1,256}: )(?:%!t)?[([].*?(?="?$)`,
].map((source) => new RegExp(source, "gm"));
/** These functions' errors quote their argument, each in its own words. */
const FAILED_CALL = /(error calling (?:must\w{1,32}|urlParse): )(.*)/g;
const ARGUMENT = new RegExp(`${STRING}|\`.*|'.'`, "g");

/** The same for the input that the other tools quote. */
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
  const cutArgument = (_: string, call: string, error: string): string => call + error.replace(ARGUMENT, OMITTED);
  return omitMatches(omitMatches(text, HELM_QUOTES).replace(FAILED_CALL, cutArgument), QUOTES);
}
