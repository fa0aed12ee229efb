/** The two ways in which a user picks objects: by their labels, and by patterns for their kinds and names. */
import { InputError } from "../core/limits.js";
import { shortKindOf } from "./names.js";

export type Labels = Readonly<Record<string, string>>;

const KEY = String.raw`(?<key>[\w./-]+)`;
const REQUIREMENT = new RegExp(
  String.raw`^(?:(?<absent>!)\s*)?${KEY}\s*(?:(?<operator>==?|!=)\s*(?<value>[\w.-]*)|\s(?<set>in|notin)\s*\((?<values>[\w.,\s-]*)\))?$`,
);

/** Reads a label selector as `kubectl -l` takes it: `app=web,tier in (a,b),!canary`. Throws an {@link InputError}. */
export function parseSelector(text: string): (labels?: Labels) => boolean {
  const tests = (text.trim() ? text.split(/,(?![^(]*\))/) : []).map((requirement) => {
    const { absent, key, operator, value, set, values } = REQUIREMENT.exec(requirement.trim())?.groups ?? {};
    const wanted = (value ?? values)?.split(",").map((it) => it.trim());
    if (!key || (absent && wanted)) throw new InputError(`the selector cannot be read at "${requirement.trim()}"`);
    const negated = !!absent || operator === "!=" || set === "notin";
    return (labels: Labels) =>
      negated !== (Object.hasOwn(labels, key) && (wanted?.includes(labels[key] ?? "") ?? true));
  });
  return (labels = {}) => tests.every((test) => test(labels));
}

export type Ignoring = (object: { Kind: string; name: string }) => boolean;

/** Reads patterns such as `deployment/batch-*`. Throws an {@link InputError}. */
export function parseIgnored(patterns: readonly string[] = []): Ignoring {
  const tests = patterns.map((pattern): Ignoring => {
    const [, kind, name] = /^([\w.*-]+)\/([^/]+)$/.exec(pattern) ?? [];
    if (!kind || !name) throw new InputError(`cannot ignore "${pattern}": give KIND/NAME, such as deployment/batch-*`);
    const [kinds, names] = [globOf(shortKindOf(kind)), globOf(name)];
    return (it) => kinds.test(shortKindOf(it.Kind)) && names.test(it.name);
  });
  return (object) => tests.some((test) => test(object));
}

function globOf(pattern: string): RegExp {
  return new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`);
}
