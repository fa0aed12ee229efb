import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { attempt } from "../core/attempt.js";
import { InputError } from "../core/limits.js";
import { parseManifests } from "../core/yaml.js";
import { isPerProcess } from "../io/kubernetes/files.js";
import { readText } from "../io/log/bytes.js";
import type { Identifier } from "../kube/identity.js";
import { forecastFromManifests } from "./manifests.js";
import { isSurelyRead, type Origin, withOrigin } from "./origin.js";

export const KUSTOMIZATION_FILES: readonly string[] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Parsing blocks the process, for some seconds at this size. */
const MAX_FILE_BYTES = 64 << 20;

/** Undefined for anything but a regular file of its own, since reading a pipe would drain it, or wait for ever. */
export function readRegularFile(path: string, maxBytes: number = MAX_FILE_BYTES): string | undefined {
  const stats = statSync(path);
  if (!stats.isFile() || isPerProcess(path)) return undefined;
  if (stats.size > maxBytes) throw new InputError(`${path} is refused: it is larger than ${maxBytes >> 20} MiB`);
  return readText(readFileSync(path));
}

/** The documents of a regular file. */
export function readDocuments(path: string): object[] {
  return parseManifests(readRegularFile(path) ?? "", path).filter((it) => typeof it === "object" && it !== null);
}

/** The files of a folder that kpt or kubectl would read, in their order. Neither follows a link to a folder. */
export function manifestFiles(folder: string, recursive: boolean): { path: string; origin: Origin }[] {
  const inPackage = existsSync(join(folder, "Kptfile"));
  // kpt honours the top folder's only, and for subpackages too.
  const krmignore = join(folder, ".krmignore");
  const ignores = readKrmignore((existsSync(krmignore) && readRegularFile(krmignore)) || "");
  const walk = (parents: string[], parentIgnored: boolean): ReturnType<typeof manifestFiles> =>
    readdirSync(join(folder, ...parents), { withFileTypes: true })
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => {
        const segments = [...parents, entry.name];
        const ignored = parentIgnored || ignores(segments, entry.isDirectory());
        if (entry.isDirectory()) return recursive && entry.name !== ".git" ? walk(segments, ignored) : [];
        if (!/\.(?:ya?ml|json)$/.test(entry.name)) return [];
        const forKpt = !ignored && !entry.name.endsWith(".json");
        const origin = { folder: resolve(folder), inPackage, forKpt, nested: parents.length > 0 };
        return [{ path: join(folder, ...segments), origin }];
      });
  return walk([], false);
}

/**
 * Reads a `.krmignore`, and returns whether it excludes a path, given as its segments. kpt's rules are not quite git's:
 * a pattern with no leading slash matches the end of a path at any depth, `**` is only `*`, and `!` wins in any order.
 */
function readKrmignore(text: string): (path: readonly string[], isFolder: boolean) => boolean {
  const rules = text
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const pattern = line.replace(/^!|^\\(?=#)/, "");
      const globs = pattern.split("/").filter(Boolean).map(globToRegExp);
      return { globs, keeps: line.startsWith("!"), rooted: pattern.startsWith("/"), folder: pattern.endsWith("/") };
    });
  return (path, isFolder) => {
    const matching = rules.filter(({ globs, rooted, folder }) => {
      const tail = rooted ? path : path.slice(-globs.length);
      return (isFolder || !folder) && tail.length === globs.length && tail.every((it, i) => globs[i]?.test(it));
    });
    return matching.length > 0 && !matching.some(({ keeps }) => keeps);
  };
}

/** One segment of a pattern of Go's `filepath.Match`. A malformed one matches nothing. */
function globToRegExp(glob: string): RegExp | undefined {
  const source = glob.replace(/\[[^\]]+\]|\*+|\\?\W/g, (token) => {
    if (token.startsWith("[") && token.length > 1) return token;
    return token.startsWith("*") ? ".*" : token === "?" ? "." : `\\${token.at(-1)}`;
  });
  return attempt(() => new RegExp(`^${source}$`));
}

/** All that any applier might take from a folder, each document with its {@link Origin}. */
export function readFolder(folder: string): object[] {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (!has("Kptfile") && KUSTOMIZATION_FILES.some(has)) {
    const origin = { folder: resolve(folder), inPackage: false, forKpt: false, nested: false };
    const document = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization" };
    return [withOrigin(document, { ...origin, kustomization: true })];
  }
  return manifestFiles(folder, true).flatMap(({ path, origin }) => {
    try {
      return readDocuments(path).map((it) => withOrigin(it, origin));
    } catch (error) {
      if (isSurelyRead(origin)) throw error;
      return [];
    }
  });
}

export interface KptPackage {
  /** All that its files hold. */
  documents: object[];
  /** What `kpt live apply` applies. An object that names no namespace has none here. */
  objects: Identifier[];
  /** Its ResourceGroup. Undefined before `kpt live init`. */
  inventory: { namespace: string; name: string } | undefined;
}

const inventory = z.object({ namespace: z.string(), name: z.string() });

function inventoryIn(document: { kind?: unknown; metadata?: unknown; inventory?: unknown }): KptPackage["inventory"] {
  if (document.kind === "ResourceGroup") return inventory.safeParse(document.metadata).data;
  return document.kind === "Kptfile" ? inventory.safeParse(document.inventory).data : undefined;
}

/** Reads a package as `kpt live` does. Throws if a file that kpt reads cannot be read. */
export function readKptPackage(folder: string): KptPackage {
  const files = manifestFiles(folder, true).flatMap(({ path, origin }) => (origin.forKpt ? path : []));
  const documents = [...files, ...[join(folder, "Kptfile")].filter(existsSync)].flatMap(readDocuments);
  return {
    documents,
    objects: forecastFromManifests(documents, { appliesFiles: false }).objects(),
    inventory: documents.map(inventoryIn).find(Boolean),
  };
}
