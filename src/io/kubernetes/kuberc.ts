/** Finds kubectl's file of preferences, and follows its policy on credential plugins. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import * as z from "zod";
import { attempt } from "../../core/attempt.js";
import { parseYaml } from "../../core/yaml.js";
import type { ChildOptions } from "../child.js";
import { readText } from "../log/bytes.js";
import { findProgram } from "../system.js";
import { readShared } from "./files.js";

const policySchema = z.object({
  credentialPluginPolicy: z.unknown().optional(),
  // kubectl 1.35 says `name`, and later ones `command`.
  credentialPluginAllowlist: z.array(z.object({ name: z.string(), command: z.string() }).partial()).catch([]),
});

/** The preferences at `path`, or else in the usual place. Undefined if they are turned off or cannot be read. */
export function readKuberc(path: string | undefined, { cwd = ".", env = process.env }: ChildOptions): unknown {
  if (env.KUBERC === "off" || env.KUBECTL_KUBERC === "false") return undefined;
  const file = resolve(cwd, path || join(env.HOME || homedir(), ".kube", "kuberc"));
  const documents = attempt(() => parseYaml(readText(readShared("kuberc", file)), file));
  return documents?.find((it) => Object(it).kind === "Preference");
}

/** Whether the user lets this credential plugin run. As for kubectl, a policy that is not understood allows none. */
export function allowsPlugin(plugin: string, flag: string | undefined, options: Required<ChildOptions>): boolean {
  const { credentialPluginPolicy: policy, credentialPluginAllowlist: allowlist } = policySchema.parse(
    readKuberc(flag || options.env.KUBERC, options) ?? {},
  );
  if (policy !== "Allowlist") return !policy || policy === "AllowAll";
  const locate = (program: string): string => findProgram(program, options) ?? program;
  return allowlist.some(({ name = "", command = name }) => locate(command) === locate(plugin));
}
