import { printable } from "../../core/text.js";
import { cutBodies } from "../../kube/redact.js";

/** Other programs' JSON is left alone, unless it looks like an object or a part of one. */
const LOOKS_LIKE_BODY =
  /"(?:data|stringData|binaryData|metadata|spec)\\*":|map\[|&\{|Invalid value|patch|\.\.\.\||, got /;
const YAML_DATA = /^((?:- | ){0,64})(?:data|stringData|binaryData):\s*$/;

/** Makes a command's other output fit to pass on: printable, and without object bodies, in JSON or in YAML. */
export function diagnosticCleaner(): (text: string) => string[] {
  /** The indentation of the YAML key whose values are being left out. */
  let dataIndent: number | undefined;
  return (text) =>
    (LOOKS_LIKE_BODY.test(text) ? cutBodies(text) : text).split("\n").flatMap((line) => {
      if (dataIndent !== undefined && line.length - line.trimStart().length > dataIndent) return [];
      dataIndent = YAML_DATA.exec(line)?.[1]?.length;
      return printable(dataIndent === undefined ? line : `${line} [omitted]`);
    });
}
