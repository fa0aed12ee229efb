import { readFileSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { dump } from "js-yaml";
import { parseYaml } from "../../core/yaml.js";
import type { Settings, Tokens } from "./oidc-issuer.js";

interface Document {
  users: { name: unknown; user: { "auth-provider": { config: Settings } } }[];
}

/** Changes a user's tokens in a kubeconfig. It is written in place, so that its links, owner and mode stay. */
export function saveTokens(file: string, user: string, tokens: Tokens): void {
  let yaml = readFileSync(file, "utf8");
  for (const [key, value] of Object.entries(tokens)) yaml = withSetting(yaml, user, key, value);
  writeFileSync(file, yaml);
}

/** Edits the text, to keep its comments and layout. If no edit has just that effect, it is written anew, as by kubectl. */
function withSetting(yaml: string, user: string, key: string, value: string): string {
  const wanted = parseYaml(yaml, "the kubeconfig")[0] as Document;
  const config = wanted.users.find((it) => String(it.name) === user)?.user["auth-provider"].config ?? {};
  const edits = editsOf(yaml, key, JSON.stringify(value), key in config);
  config[key] = value;
  return edits.find((it) => reads(it, wanted)) ?? dump(wanted, { lineWidth: -1 });
}

/** One for each place that may be meant. A new key goes before `refresh-token`, in block style or in flow style. */
function editsOf(yaml: string, key: string, value: string, exists: boolean): string[] {
  const splice = (from: number, length: number, text: string) => yaml.slice(0, from) + text + yaml.slice(from + length);
  if (exists)
    return [...yaml.matchAll(new RegExp(`(${key}["']?:[ \\t]*)("[^"]*"|'[^']*'|[^\\s,}]*)`, "g"))].map((it) =>
      splice(it.index, it[0].length, it[1] + value),
    );
  return [...yaml.matchAll(/(\r?\n *)?(?=["']?refresh-token["']?:)/g)].flatMap(({ index, 0: indent }) => [
    splice(index, 0, `${indent}${key}: ${value}`),
    splice(index, 0, `${indent}"${key}": ${value},`),
  ]);
}

function reads(yaml: string, document: unknown): boolean {
  try {
    return isDeepStrictEqual(parseYaml(yaml, "the edit", { uniqueKeys: true })[0], document);
  } catch {
    return false;
  }
}
