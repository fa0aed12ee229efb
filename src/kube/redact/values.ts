import { NAME } from "./credentials.js";
import { OMITTED } from "./scan.js";
import { decoded, spellingsOf } from "./spellings.js";
import { TextSet } from "./text-set.js";

const CREDENTIAL = new RegExp(`${NAME}$`, "i");
/** These hold the name of a Secret, or of one of its keys. */
const REFERENCE =
  /existing|(?:pull|tls|cert|password|token|credentials?|auth)[_.-]?secret$|(?:password|token|ref)[_.-]?key$/i;
/** A path is told from base64 that starts with a slash by its first folder, which is a word. */
const PATH = /^(?:(?:~|\.\.?|\/[a-z_.-]{1,16}|\/Users)\/[\w./@ -]*|[A-Z]:\\.*|[\w./-]+\.(?:json|ya?ml|pem|key|txt))$/;
const SET_FLAG = /^--set(?:-string|-json|-literal)?$/;
/** The server takes no larger Secret. */
const MAX_VALUE_LENGTH = 2 << 20;
const MAX_NAME_LENGTH = 253;

/** The secret values that one run has been shown, in every spelling. They stay in memory, and nothing here gives them out. */
export class Secrets extends TextSet {
  readonly #values = new Set<string>();
  readonly #names = new Set<string>();
  /** While a call is under way, how to learn what it may have made since it began. Each settles soon, and never rejects. */
  readonly lookups: Set<() => Promise<unknown>> = new Set();

  /** Learns a value that is known to be secret, unless it is too short to be told from ordinary text. */
  learn(value: string): void {
    // This placeholder is also a word that many errors need.
    if (/^password$/i.test(value.trim())) return;
    if (this.#values.has(value) || value.length > MAX_VALUE_LENGTH) return;
    this.#values.add(value);
    for (const spelling of spellingsOf(value)) this.add(spelling);
  }

  /** Learns a Secret's literals, and every flag, setting and variable that has a credential's name. */
  learnCommand(words: readonly string[], env: Record<string, string | undefined>): void {
    for (const [name, value = ""] of Object.entries(env)) this.#learnNamed(name, value);
    const makesConfigMap = words.some((word, i) => /^(?:configmap|cm)$/.test(word) && words[i - 1] !== "generic");
    for (const [i, word] of words.entries()) {
      const [name, glued] = pairOf(word);
      const next = words[i + 1] ?? "";
      const value = glued ?? (name.startsWith("--") && !next.startsWith("--") ? next : "");
      const [key, setting = ""] = pairOf(value);
      if (name === "--from-literal" && !makesConfigMap) this.learn(setting);
      else if (SET_FLAG.test(name)) this.#learnSetFlag(name, value);
      else if (name.startsWith("--") && !CREDENTIAL.test(name)) this.#learnNamed(key, setting);
      else this.#learnNamed(name, value);
    }
  }

  /** Learns the values of the Secrets among these objects and Lists, and the names of all. */
  learnManifests(documents: readonly unknown[]): void {
    const all = new Set(documents);
    for (const document of all) {
      const { kind, metadata, items, data, stringData } = Object(document);
      if (Array.isArray(items)) for (const item of items) all.add(item);
      this.spare(metadata?.name, metadata?.namespace);
      if (kind !== "Secret") continue;
      for (const value of scalarsOf(stringData)) this.learn(value);
      for (const value of scalarsOf(data)) this.learn(decoded(value) ?? value);
    }
  }

  /** Learns what has a credential's name in a tree of settings, such as a chart's values. */
  learnSettings(tree: unknown, path = ""): void {
    if (Object(tree) !== tree) this.#learnNamed(path, `${tree}`);
    else for (const [key, it] of Object.entries(Object(tree))) this.learnSettings(it, `.${key}`);
  }

  /** These are objects' names, which stay as they are even if a Secret holds the same word. */
  spare(...names: unknown[]): void {
    for (const name of names) if (typeof name === "string") this.#names.add(name);
  }

  /** The text without the values that have been learnt. */
  mask(text: string): string {
    let kept = "";
    let from = 0;
    for (const [start, end] of this.find(text)) {
      if (this.#isInName(text, start, end)) continue;
      kept += text.slice(from, start) + OMITTED;
      from = end;
    }
    return kept + text.slice(from);
  }

  /** As `mask`, for a message that may have been cut to a length, and so have part of a value beside its `…`. */
  maskAbridged(text: string): string {
    const masked = this.mask(text);
    const cut = masked.endsWith("…") ? /…$/.exec(masked) : / … |…/.exec(masked);
    if (!cut) return masked;
    const [head, tail] = [masked.slice(0, cut.index), masked.slice(cut.index + cut[0].length)];
    return head.slice(0, head.length - this.begunIn(head)) + cut[0] + tail.slice(this.endedIn(tail));
  }

  #learnNamed(name: string, value: string): void {
    if (CREDENTIAL.test(name) && !REFERENCE.test(name) && !PATH.test(value)) this.learn(value);
  }

  /** Helm's `a=1,b=2`, in which a backslash escapes a comma. Its JSON can have credentials at any depth. */
  #learnSetFlag(flag: string, settings: string): void {
    for (const setting of flag === "--set-literal" ? [settings] : settings.split(/(?<!\\),(?=[\w.[\]\\/-]+=)/)) {
      const [key, value = ""] = pairOf(setting);
      for (const it of [value, value.replace(/\\(.)/g, "$1").replace(/^"(.*)"$/s, "$1")]) this.#learnNamed(key, it);
    }
    for (const [, key = "", value = ""] of settings.matchAll(/"([\w.-]+)": ?"((?:[^"\\]|\\.){0,4096})"/g))
      this.#learnNamed(key, value.replace(/\\(["\\])/g, "$1"));
  }

  /** Whether this part of a text lies in an object's name, or in one that is made from it, as a pod's is. */
  #isInName(text: string, start: number, end: number): boolean {
    if (!/^[a-z\d.-]+$/.test(text.slice(start, end))) return false;
    let first = start;
    while (start - first < MAX_NAME_LENGTH && /[\w-]/.test(text.charAt(first - 1))) first--;
    for (let last = end; last - first <= MAX_NAME_LENGTH; last++) {
      const char = text.charAt(last);
      if (!/\w/.test(char) && this.#names.has(text.slice(first, last))) return true;
      if (!/[\w.-]/.test(char)) break;
    }
    return false;
  }
}

function pairOf(word: string): [name: string, value?: string] {
  const at = word.indexOf("=");
  return at < 0 ? [word] : [word.slice(0, at), word.slice(at + 1)];
}

function scalarsOf(map: unknown): string[] {
  return typeof map === "object" ? Object.values(map ?? {}).flatMap((it) => (Object(it) === it ? [] : `${it}`)) : [];
}
