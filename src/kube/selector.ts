import { InputError } from "../core/limits.js";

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
