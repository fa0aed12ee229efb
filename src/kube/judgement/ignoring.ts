import { InputError } from "../../core/limits.js";
import { shortKindOf } from "../names.js";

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
