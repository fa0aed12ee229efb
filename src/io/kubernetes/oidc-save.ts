import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { parseDocument, stringify } from "yaml";
import { attempt } from "../../core/attempt.js";
import { parseJson } from "../../core/text.js";
import { parseYaml } from "../../core/yaml.js";
import { readText } from "../log/bytes.js";

const LOCK = { tries: 50, pauseMs: 100 };

interface Kubeconfig {
  users: { name: unknown; user: { "auth-provider": { config: object } } }[];
}

/** Works under client-go's lock on a kubeconfig. kubectl fails if it finds the lock taken, so `work` must be brief. */
export async function whileLocked(file: string, work: () => unknown): Promise<unknown> {
  const lock = `${file}.lock`;
  for (let tries = 0; tries < LOCK.tries; tries++) {
    try {
      writeFileSync(lock, "", { flag: "wx" });
    } catch (error) {
      // Where no lock can be made, as in a read-only folder, kubectl does not write either.
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") return work();
      await sleep(LOCK.pauseMs);
      continue;
    }
    try {
      return work();
    } finally {
      rmSync(lock, { force: true });
    }
  }
  throw new Error(`the kubeconfig is locked: remove ${lock} if no other program is writing it`);
}

/** Changes a user's tokens in a kubeconfig. It is written in place, so that its links, owner and mode stay. */
export function saveTokens(file: string, user: string, tokens: Record<string, string>): void {
  const read = (text: string) => parseYaml(text, "the kubeconfig")[0] as Kubeconfig;
  const text = readText(readFileSync(file));
  const wanted = read(text);
  const index = wanted.users.findIndex((it) => String(it.name) === user);
  Object.assign(wanted.users[index]?.user["auth-provider"].config ?? {}, tokens);

  const edited = (): string | undefined => {
    const document = parseDocument(text);
    const indentSeq = document.toString({ lineWidth: 0 }) === text;
    for (const [key, value] of Object.entries(tokens))
      document.setIn(["users", index, "user", "auth-provider", "config", key], value);
    const result = document.toString({ lineWidth: 0, indentSeq });
    return isDeepStrictEqual(read(result), wanted) ? result : undefined;
  };
  // An edit keeps comments, but cannot reach past an alias or a repeated key. Such a file is written anew, as by kubectl.
  const anew = () => stringify(wanted, { lineWidth: 0, version: "1.1" });
  writeFileSync(file, parseJson(text) ? `${JSON.stringify(wanted, null, 2)}\n` : (attempt(edited) ?? anew()));
}
