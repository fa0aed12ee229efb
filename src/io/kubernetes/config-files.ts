/** Finds, reads and merges kubeconfigs, as kubectl does. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { InputError } from "../../core/limits.js";
import { parseYaml } from "../../core/yaml.js";
import { goSlice } from "../../kube/api.js";
import { type Chunk, readText } from "../log/bytes.js";
import { isPerProcess, readShared } from "./files.js";

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
/** Empty counts as absent. */
const text = scalar.nullish().transform((it) => it || undefined);

/** Paths come out absolute. */
function schemasFor(folder: string) {
  const absolute = (it: string): string => resolve(folder, it);
  const path = text.transform((it) => it && absolute(it));
  const context = z.object({ cluster: text, user: text, namespace: text });
  const cluster = z.object({
    server: text,
    "certificate-authority": path,
    "certificate-authority-data": text,
    "insecure-skip-tls-verify": z.boolean().nullish(),
    "tls-server-name": text,
    "proxy-url": text,
    extensions: goSlice(z.object({ name: text, extension: z.unknown().optional() })),
  });
  const exec = z.object({
    command: z.string().transform((it) => (basename(it) === it ? it : absolute(it))),
    apiVersion: text,
    args: goSlice(scalar),
    env: goSlice(z.object({ name: scalar, value: text })),
    provideClusterInfo: z.boolean().nullish(),
  });
  const user = z.object({
    token: text,
    tokenFile: path,
    username: text,
    password: text,
    "client-certificate": path,
    "client-certificate-data": text,
    "client-key": path,
    "client-key-data": text,
    as: text,
    "as-uid": text,
    "as-groups": goSlice(scalar),
    "as-user-extra": z.record(z.string(), goSlice(scalar)).nullish(),
    "auth-provider": z.object({ name: scalar, config: z.record(z.string(), text).nullish() }).nullish(),
    exec: exec.nullish(),
  });
  // In a pod, `@kubernetes/client-node` names the token's file by a provider that only it knows.
  const withTokenFile = user.transform((it): typeof it => {
    const { name, config } = it["auth-provider"] ?? {};
    return name === "tokenFile" ? { ...it, tokenFile: config?.tokenFile, "auth-provider": undefined } : it;
  });
  return { context, cluster, user: withTokenFile };
}

type Schemas = ReturnType<typeof schemasFor>;

/** A context, cluster or user, with its name and the kubeconfig that holds it. */
export type Entry<Kind extends keyof Schemas> = Partial<z.infer<Schemas[Kind]> & { name: string; file: string }>;

const entries = goSlice(z.looseObject({ name: text }));
const fileSchema = z.object({ "current-context": text, contexts: entries, clusters: entries, users: entries });

/** Kubeconfigs, merged. Of entries with one name the first counts, and only those that are asked for need to be valid. */
export class ConfigFiles {
  readonly currentContext: string | undefined;
  readonly contextNames: string[];
  readonly #paths: string[] = [];
  /** One that is held in memory has no `file`, so a renewed token is never saved. */
  readonly #files: (z.infer<typeof fileSchema> & { file?: string })[];

  /** Reads `kubeconfig`, which must exist, or else those of the environment that do. Throws an {@link InputError}. */
  constructor(
    kubeconfig: string | { exportConfig(): string } | undefined,
    private readonly cwd: string,
    env: NodeJS.ProcessEnv,
  ) {
    if (kubeconfig && typeof kubeconfig === "object") this.#files = [contentOf(undefined, kubeconfig.exportConfig())];
    else {
      const usual = env.KUBECONFIG || join(env.HOME || homedir(), ".kube", "config");
      this.#paths = kubeconfig ? pathsMeantBy(kubeconfig, cwd) : pathsIn(usual, cwd);
      this.#files = this.#paths
        .filter((path) => kubeconfig || isPerProcess(path) || existsSync(path))
        .map((file) => ({ file, ...contentOf(file, readShared("kubeconfig", file)) }));
    }
    this.currentContext = this.#files.map((it) => it["current-context"]).find(Boolean);
    this.contextNames = this.#files.flatMap((it) => it.contexts.flatMap(({ name }) => name ?? []));
  }

  find<Kind extends keyof Schemas>(kind: Kind, name: string | undefined): Entry<Kind> | undefined {
    for (const { file, ...lists } of name ? this.#files : []) {
      const entry = lists[`${kind}s`].find((it) => it.name === name);
      if (!entry) continue;
      const schema = schemasFor(file ? dirname(file) : this.cwd)[kind];
      const settings = parsed<object>(file, `its ${kind} ${name}`, () => schema.parse(entry[kind] ?? {}));
      return { ...settings, name, file } as Entry<Kind>;
    }
    return undefined;
  }

  /** The error for something that they lack. If there is no kubeconfig at all, it says where one was looked for. */
  missing(what: string): InputError {
    if (this.#files.length > 0) return new InputError(`the kubeconfig has no ${what}`);
    return new InputError(`there is no kubeconfig at ${this.#paths.join(" or ")}`);
  }
}

function pathsIn(list: string, cwd: string): string[] {
  return list.split(delimiter).flatMap((path) => (path ? resolve(cwd, path) : []));
}

/** A file's name may have colons, as an EKS cluster's ARN has. With no such file, it may be a script's `KUBECONFIG`. */
function pathsMeantBy(kubeconfig: string, cwd: string): string[] {
  const [whole, parts] = [resolve(cwd, kubeconfig), pathsIn(kubeconfig, cwd)];
  return !existsSync(whole) && parts.some(existsSync) ? parts : [whole];
}

function contentOf(file: string | undefined, content: Chunk): z.infer<typeof fileSchema> {
  return parsed(file, "it", () => fileSchema.parse(parseYaml(readText(content), "it")[0] ?? {}));
}

/** A schema's own message would quote the file, which holds credentials. */
function parsed<Value>(file: string | undefined, part: string, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    const cause = error instanceof InputError ? error.message : `${part} is not valid`;
    throw new InputError(`cannot read the kubeconfig ${file ?? "object"}: ${cause}`);
  }
}
