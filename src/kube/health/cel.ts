/** CEL, as Flux sets it up for health checks. */

import type { ASTNode, Environment, Optional } from "@marcbachmann/cel-js";

/** An object's top-level fields, which are an expression's only variables. */
export type Variables = ReadonlyMap<string, unknown>;
/** Throws an error whose message is one line. */
export type Test = (variables: Variables) => boolean;

/** What the library hands to a macro. It declares no types for these. */
interface Scope {
  forkWithVariable(name: string, type: unknown): Scope;
  reuse(outer: Scope): Scope;
  setIterValue(value: unknown, evaluator: Evaluator): Scope;
}
type Checker = { check(node: ASTNode, scope: Scope): unknown; getType(name: string): unknown };
type Evaluator = { run(node: ASTNode, scope: Scope): unknown };

/** The library cannot stop an evaluation, so cost is bounded by an expression's size and by how deep its loops go. */
const LIMITS = { maxAstNodes: 1000, maxDepth: 100 };
const MAX_LOOP_DEPTH = 3;
const LOOPS = /^(?:all|exists|exists_one|map|filter|optMap|optFlatMap)$/;

/** Loads the library. The compiler that it gives throws an error whose message says what is wrong, and where. */
export async function loadCompiler(): Promise<(expression: string) => Test> {
  const [{ Environment, Optional }, { RE2JS }] = await Promise.all([import("@marcbachmann/cel-js"), import("re2js")]);
  const environment = new Environment({
    unlistedVariablesAreDyn: true,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: LIMITS,
  });
  extend(environment);
  addOptionals(environment, Optional);
  const matches = (text: string, pattern: string): boolean => RE2JS.compile(pattern).matcher(text).find();
  environment
    .registerFunction("matches(string, string): bool", matches)
    .registerFunction("string.matchesRe2(string): bool", matches);
  return (expression) => {
    const evaluate = located(expression, () => {
      const parsed = environment.parse(expression);
      adapt(parsed.ast, environment);
      const { error, type } = parsed.check();
      if (error) throw error;
      if (type !== "bool" && type !== "dyn") throw new Error(`it gives ${type}, not true or false`);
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

/** What Flux has of optional types, and the library lacks. */
function addOptionals(environment: Environment, optional: typeof Optional): void {
  const isEmpty = (it: unknown): boolean =>
    !it || (typeof it === "object" && (Object(it).length ?? Object(it).size) === 0);
  const equal = environment.parse("a == b");
  environment
    .registerFunction("list.first(): optional<dyn>", (list: unknown[]) => optional.of(list[0]))
    .registerFunction("list.last(): optional<dyn>", (list: unknown[]) => optional.of(list.at(-1)))
    .registerFunction("OptionalNamespace.ofNonZeroValue(dyn): optional<dyn>", (_, it) =>
      isEmpty(it) ? optional.none() : optional.of(it),
    )
    .registerOperator("optional == optional", (a: Optional, b: Optional) =>
      a.hasValue() && b.hasValue() ? equal({ a: a.value(), b: b.value() }) : a.hasValue() === b.hasValue(),
    );
  for (const [name, wrap] of Object.entries({ optMap: optional.of, optFlatMap: (it: unknown) => it }))
    environment.registerFunction(`optional.${name}(ast, ast): dyn`, ({ receiver, args: [variable, body] }) => ({
      async: false,
      typeCheck(checker: Checker, macro: { scope?: Scope }, scope: Scope) {
        checker.check(receiver, scope);
        macro.scope = scope.forkWithVariable(variable.args, checker.getType("dyn"));
        checker.check(body, macro.scope);
        return checker.getType("optional<dyn>");
      },
      evaluate(evaluator: Evaluator, macro: { scope: Scope }, scope: Scope) {
        const given = evaluator.run(receiver, scope);
        if (!(given instanceof optional)) throw new Error(`${name} needs an optional value`);
        if (!given.hasValue()) return given;
        return wrap(evaluator.run(body, macro.scope.reuse(scope).setIterValue(given.value(), evaluator)));
      },
    }));
}

/** Refuses what could cost too much, and rewrites what the library would read otherwise than Flux does. */
function adapt(node: ASTNode, environment: Environment, loops = 0): void {
  const refuse = (message: string): Error => Object.assign(new Error(message), { range: node.range });
  if (loops > MAX_LOOP_DEPTH) throw refuse(`loops are nested more than ${MAX_LOOP_DEPTH} deep`);
  // Flux has it off too. Each use can double a value, so a few would fill the memory.
  if (node.op === "rcall" && node.args[0] === "bind") throw refuse("cel.bind is not available");
  const body = node.op === "rcall" && LOOPS.test(node.args[0]) ? node.args[2] : [];
  const children = [node.args as unknown].flat(2).filter((it): it is ASTNode => "op" in Object(it));
  for (const child of children) adapt(child, environment, loops + Number(body.includes(child)));
  // The library's own method takes JavaScript's patterns, and cannot be replaced.
  if (node.op === "rcall" && node.args[0] === "matches") node.args[0] = "matchesRe2";
  if (node.op !== "==" && node.op !== "!=" && node.op !== "?:") return;
  // Flux checks no types, so it compares and chooses between any two values. The library does that only for `dyn`.
  for (const [index, operand] of node.args.entries()) {
    const { ast: call } = environment.parse("dyn()");
    if (call.op === "call") call.args[1].push(operand);
    node.args[index] = Object.assign(call, { start: operand.start, end: operand.end });
  }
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
