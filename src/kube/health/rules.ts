/** A user's own rules, in the form of Flux's `healthCheckExprs`. */

import { InputError } from "../../core/limits.js";
import { printable } from "../../core/text.js";
import { parseYaml } from "../../core/yaml.js";
import { parseApiVersion } from "../api.js";
import { dig, isFields, textAt } from "../kinds/conventions/fields.js";
import { failed, type Health, type HealthRules, READY, waiting } from "../kinds/kind.js";
import { type GroupKind, kindKey } from "../names.js";
import { isSecret } from "../objects.js";
import { loadCompiler, type Test, type Variables, variablesOf } from "./cel.js";

/**
 * When objects of a kind are healthy, as CEL expressions over their top-level fields, such as `status.phase == "Up"`.
 * `inProgress`, `failed` and `current` are tried in that order, and the first that is true decides. If none is, the
 * object is still on its way.
 */
export interface HealthRule {
  /** Such as `example.com/v1`. Only the group counts. */
  apiVersion: string;
  /** Default: each kind of the group that has no rule of its own. */
  kind?: string;
  /** True while it is on its way. */
  inProgress?: string;
  /** True when waiting longer cannot help. */
  failed?: string;
  /** True when it is ready. */
  current: string;
}

/** In the order in which they are tried. */
const OUTCOMES = {
  inProgress: waiting("Its rule's inProgress expression is true"),
  failed: failed("Its rule's failed expression is true", "RuleFailed"),
  current: READY,
};
const FIELDS = ["apiVersion", "kind", ...Object.keys(OUTCOMES)];

type Check = { field: string; test: Test; outcome: Health };

/**
 * Prepares rules of your own for `healthOf`. CEL is loaded only by this call.
 *
 * @param source Rules, or YAML or JSON text whose documents are rules, lists of them, or Flux Kustomizations.
 * @throws {@link InputError}, as a rejection, naming the rule that is wrong and the place in it.
 */
export async function compileHealthRules(source: string | readonly HealthRule[]): Promise<HealthRules> {
  const rules = typeof source === "string" ? rulesIn(source) : [source].flat();
  const compile = await loadCompiler();
  const byKind = new Map<string, { type: GroupKind; checks: Check[]; spelling: string }>();
  for (const [index, given] of rules.entries()) {
    const name = textAt(given, "kind") || textAt(given, "apiVersion");
    const refuse = (problem: string): never => {
      throw new InputError(printable(`health rule ${index + 1}${name && `, for ${name}`}: ${problem}`));
    };
    const rule = validate(given, refuse);
    const type = { group: parseApiVersion(rule.apiVersion).group, kind: rule.kind ?? "" };
    if (isSecret(type)) refuse("a rule may not read a Secret");
    const checks = Object.entries(OUTCOMES).flatMap(([field, outcome]) => {
      const expression = textAt(rule, field);
      try {
        return expression ? { field, outcome, test: compile(expression) } : [];
      } catch (error) {
        return refuse(`in "${field}", ${(error as Error).message}`);
      }
    });
    // Several Kustomizations may well repeat one rule.
    const spelling = JSON.stringify(rule, Object.keys(OUTCOMES));
    if ((byKind.get(kindKey(type))?.spelling ?? spelling) !== spelling) refuse("an earlier rule is for the same kind");
    byKind.set(kindKey(type), { type, checks, spelling });
  }

  const checksFor = (type: GroupKind): Check[] | undefined =>
    isSecret(type) ? undefined : (byKind.get(kindKey(type)) ?? byKind.get(kindKey({ ...type, kind: "" })))?.checks;
  const types = [...byKind.values()].map(({ type }) => type);
  return {
    kinds: types.filter(({ kind }) => kind),
    groups: types.flatMap(({ group, kind }) => (kind ? [] : group)),
    covers: (type) => checksFor(type) !== undefined,
    judge: (type, object) => run(checksFor(type) ?? [], object),
  };
}

function run(checks: readonly Check[], object: object): Health {
  let variables: Variables | undefined;
  for (const { field, test, outcome } of checks) {
    try {
      variables ??= variablesOf(object);
      if (test(variables)) return outcome;
    } catch (error) {
      // Mostly a field that the controller has yet to write, so this is no failure.
      return waiting(`Its rule's ${field} expression could not be evaluated: ${(error as Error).message}`, "RuleError");
    }
  }
  return waiting("Its rule's current expression is false");
}

/** Other objects are passed over, so that the file which a Kustomization is kept in can be given as it is. */
function rulesIn(text: string): unknown[] {
  const rules = parseYaml(text, "the text of the health rules", { uniqueKeys: true })
    .flatMap((it) => dig(it, "items") ?? it ?? [])
    .flatMap((it) => {
      const held = dig(it, "spec", "healthCheckExprs") ?? dig(it, "healthCheckExprs");
      return held ?? (dig(it, "metadata") || dig(it, "spec") ? [] : [it]);
    });
  if (rules.length > 0) return rules;
  throw new InputError("no health rules were found: give a list, or a Flux Kustomization with spec.healthCheckExprs");
}

function validate(rule: unknown, refuse: (problem: string) => never): HealthRule {
  if (!isFields(rule)) return refuse('it must be an object, with "apiVersion", "kind" and "current"');
  for (const [field, value] of Object.entries(rule)) {
    if (!FIELDS.includes(field)) refuse(`"${field}" is not one of ${FIELDS.join(", ")}`);
    if (typeof (value ?? "") !== "string") refuse(`"${field}" must be a string`);
  }
  const [apiVersion, current] = [textAt(rule, "apiVersion"), textAt(rule, "current")];
  if (!apiVersion || !current) refuse(`"${apiVersion ? "current" : "apiVersion"}" is missing`);
  if (!/^(?:[^/]+\/[^/]+|v1)$/.test(apiVersion))
    refuse('"apiVersion" must be a group and a version, as in example.com/v1');
  if (!/^[A-Za-z\d-]*$/.test(textAt(rule, "kind"))) refuse('"kind" must be one word, as in Deployment');
  return { ...rule, apiVersion, current };
}
