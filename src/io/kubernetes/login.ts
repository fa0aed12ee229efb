/** The two ways of logging in that the official client does not follow as kubectl does: token files and plugins. */
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { defer, type Observable, of } from "rxjs";
import * as z from "zod";
import type { KubeConfig } from "#kube-config";
import { goSlice } from "../../kube/api.js";
import type { ChildOptions } from "../child.js";
import { describeSystemError } from "../system.js";
import { type Credential, fromPlugin } from "./plugin.js";

export interface KubeConfigFile {
  /** Its paths are relative to this. */
  folder: string;
  /** As it was written. The client drops what it does not know. */
  document: unknown;
}

const named = z.array(z.looseObject({ name: z.unknown() })).catch([]);
const text = z.coerce.string();
const userSchema = z.object({
  tokenFile: z.string().nullish(),
  exec: z
    .object({
      command: z.string(),
      apiVersion: z.string().nullish(),
      args: goSlice(text),
      env: goSlice(z.object({ name: z.string(), value: text.nullish() })),
      provideClusterInfo: z.boolean().nullish(),
    })
    .nullish(),
});

/** A kubeconfig's lists are of entries with a name. */
function entryIn(holder: unknown, list: string, name: string): Record<string, unknown> | undefined {
  return named.parse(Object(holder)[list]).find((it) => it.name === name);
}

/** What each request of the current user needs, beyond what `config` gives it. `files` are those that it was made of. */
export function credentialFor(
  config: KubeConfig,
  files: readonly KubeConfigFile[],
  options: ChildOptions,
): Observable<Credential> {
  const [user, cluster] = [config.getCurrentUser(), config.getCurrentCluster()];
  const file = user && files.find((it) => entryIn(it.document, "users", user.name));
  if (!file || !cluster || user.token) return of({});
  const { tokenFile, exec } = userSchema.safeParse(entryIn(file.document, "users", user.name)?.user).data ?? {};
  if (tokenFile) return fromTokenFile(resolve(file.folder, tokenFile));
  // As for kubectl, a plugin is the last resort.
  if (!exec || user.username || user.certData || user.certFile) return of({});
  const written = files.map((it) => entryIn(it.document, "clusters", cluster.name)).find(Boolean);
  const extension = entryIn(written?.cluster, "extensions", "client.authentication.k8s.io/exec")?.extension;
  return fromPlugin(exec, { folder: file.folder, cluster, config: extension }, options);
}

/** The file is read for each request, since such tokens are rotated. */
function fromTokenFile(path: string): Observable<Credential> {
  return defer(() => {
    try {
      return of({ token: readFileSync(path, "utf8").trim() });
    } catch (error) {
      throw new Error(`cannot read the token file ${path}: ${describeSystemError(error)}`);
    }
  });
}
