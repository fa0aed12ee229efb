/** Teaches a run the secrets that Helm is given. What cannot be read teaches nothing: Helm will say what is wrong. */

import { resolve } from "node:path";
import { attempt } from "../../core/attempt.js";
import { parseManifests } from "../../core/yaml.js";
import { readDocuments, readRegularFile } from "../../forecasts/folder.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { Call } from "../contract/driver.js";

/** Learns from a release's manifests and values. Only the documents that may be Secrets are parsed. */
export function learnRelease(secrets: Secrets, manifests: readonly string[], values?: unknown): void {
  attempt(() => secrets.learnSettings(values));
  const documents = manifests.flatMap((it) => it.split(/^---$/m)).filter((it) => /\bSecret\b/.test(it));
  for (const it of documents) attempt(() => secrets.learnManifests(parseManifests(it, "a manifest")));
}

/** Learns the credentials in a call's files, since a chart that fails to render leaves no record. */
export function learnValuesFiles({ line: { args }, cwd = ".", secrets }: Call): void {
  for (const path of args.list("-f", "--values"))
    attempt(() => secrets.learnSettings(readDocuments(resolve(cwd, path))));
  for (const [key = "", path = ""] of args.list("--set-file").map((it) => it.split("=")))
    attempt(() => secrets.learnSettings(readRegularFile(resolve(cwd, path)) ?? "", key));
}
