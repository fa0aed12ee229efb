/** CEL, as Flux sets it up for health checks. */

import type { ASTNode, Environment } from "@marcbachmann/cel-js";

/** An object's top-level fields, which are an expression's only variables. */
export type Variables = ReadonlyMap<string, unknown>;
/** Throws an error whose message is one line. */
export type Test = (variables: Variables) => boolean;

/** The library cannot stop an evaluation, so cost is bounded by an expression's size and by how deep its loops go. */
const LIMITS = { maxAstNodes: 1000, maxDepth: 100 };
const MAX_LOOP_DEPTH = 3;
const LOOPS = /^(?:all|exists|exists_one|map|filter)$/;

/** Loads the library. The compiler that it gives throws an error whose message says what is wrong, and where. */
export async function loadCompiler(): Promise<(expression: string) => Test> {
  const { Environment } = await import("@marcbachmann/cel-js");
  const environment = new Environment({
    unlistedVariablesAreDyn: true,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: LIMITS,
  });
  extend(environment);
  return (expression) => {
    const evaluate = located(expression, () => {
      const parsed = environment.parse(expression);
      const { error, type } = parsed.check();
      if (error) throw error;
      if (type !== "bool" && type !== "dyn") throw new Error(`it gives ${type}, not true or false`);
      checkCost(parsed.ast, 0);
      return parsed;
    });
    return (variables) => {
      const result: unknown = located(expression, () => evaluate(variables));
      if (typeof result !== "boolean") throw new Error("it gave neither true nor false");
      return result;
    };
  };
}

/** Objects become Maps, which have no inherited keys to reach. Whole numbers become CEL's `int`, which is a BigInt. */
export function variablesOf(object: object): Variables {
  return new Map(Object.entries(object).map(([key, value]) => [key, toCel(value)]));
}

function toCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toCel);
  // Some YAML parsers and Kubernetes clients make these of timestamps.
  if (value instanceof Date) return value.toJSON();
  if (typeof value === "object" && value) return variablesOf(value);
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** What Flux has of the strings, sets and encoders extensions, and the library lacks. */
function extend(environment: Environment): void {
  class Sets {}
  class Base64 {}
  const contains = (all: unknown[], some: unknown[]): boolean => some.every((it) => all.includes(it));
  environment
    .registerFunction("string.charAt(int): string", (text: string, at: bigint) => [...text][Number(at)] ?? "")
    .registerFunction("string.replace(string, string): string", (text: string, old: string, by: string) =>
      text.replaceAll(old, () => by),
    )
    .registerType("Sets", Sets)
    .registerConstant("sets", "Sets", new Sets())
    .registerFunction("Sets.contains(list, list): bool", (_, a, b) => contains(a, b))
    .registerFunction("Sets.equivalent(list, list): bool", (_, a, b) => contains(a, b) && contains(b, a))
    .registerFunction("Sets.intersects(list, list): bool", (_, a, b) => a.some((it: unknown) => b.includes(it)))
    .registerType("Base64", Base64)
    .registerConstant("base64", "Base64", new Base64())
    .registerFunction("Base64.encode(bytes): string", (_, bytes: Uint8Array) =>
      btoa(Array.from(bytes, (it) => String.fromCharCode(it)).join("")),
    )
    .registerFunction("Base64.decode(string): bytes", (_, text: string) =>
      Uint8Array.from(atob(text), (it) => it.charCodeAt(0)),
    );
}

function checkCost(node: ASTNode, loops: number): void {
  const refuse = (message: string): Error => Object.assign(new Error(message), { range: node.range });
  if (loops > MAX_LOOP_DEPTH) throw refuse(`loops are nested more than ${MAX_LOOP_DEPTH} deep`);
  // Flux has it off too. Each use can double a value, so a few would fill the memory.
  if (node.op === "rcall" && node.args[0] === "bind") throw refuse("cel.bind is not available");
  const body = node.op === "rcall" && LOOPS.test(node.args[0]) ? node.args[2] : [];
  const children = [node.args as unknown].flat(2).filter((it): it is ASTNode => "op" in Object(it));
  for (const child of children) checkCost(child, loops + Number(body.includes(child)));
}

/** The library's messages draw the expression over several lines. This gives a line and a column instead. */
function located<Result>(expression: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    const { message, summary = message, range } = error as Error & { summary?: string; range?: { start: number } };
    const lines = expression.slice(0, range?.start).split("\n");
    const place = range ? ` at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}` : "";
    throw new Error(`${summary}${place}`);
  }
}
