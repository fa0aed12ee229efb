/** Reads the published entries with TypeScript's own checker. */
import { join } from "node:path";
import ts from "typescript";
import { ROOT } from "./cli.js";

const ENTRIES = [".", "node", "server", "client", "mqtt", "maestro", "koupleless"];

const SRC = join(ROOT, "src");
const fileOf = (entry: string): string => join(SRC, "entries", `${entry === "." ? "index" : entry}.ts`);
const program = ts.createProgram(ENTRIES.map(fileOf), {
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  lib: ["lib.es5.d.ts"],
  types: [],
});
const checker = program.getTypeChecker();

const resolved = (symbol: ts.Symbol): ts.Symbol =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
const isOurs = (symbol: ts.Symbol): boolean => !!symbol.declarations?.[0]?.getSourceFile().fileName.startsWith(SRC);

/** What an entry exports, by name. */
export function exportsOf(entry: string): Map<string, ts.Symbol> {
  const module = checker.getSymbolAtLocation(program.getSourceFile(fileOf(entry)));
  return new Map(checker.getExportsOfModule(module).map((symbol) => [symbol.name, resolved(symbol)]));
}

export const isDocumented = (symbol: ts.Symbol): boolean => symbol.getDocumentationComment(checker).length > 0;

/** The package's own types that these exports name in parameters, results and fields, however deep. */
export function typesMentionedBy(exports: Iterable<ts.Symbol>): ts.Symbol[] {
  const found = new Set(exports);
  const scan = (node: ts.Node): void => {
    const named = ts.isTypeReferenceNode(node) && resolved(checker.getSymbolAtLocation(node.typeName));
    if (named && isOurs(named) && !(named.flags & ts.SymbolFlags.TypeParameter)) found.add(named);
    if (!ts.isBlock(node)) node.forEachChild(scan);
  };
  for (const symbol of found) {
    // An interface stands for its fields, inherited ones included. Nobody needs a name for what it extends.
    const hasFields = symbol.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.Class);
    const parts = hasFields ? checker.getDeclaredTypeOfSymbol(symbol).getProperties().filter(isOurs) : [symbol];
    for (const part of parts) part.declarations?.forEach(scan);
  }
  return [...found];
}
