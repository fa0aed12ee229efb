import { pipe } from "rxjs";
import type { CommandLine } from "../contract/command-line.js";
import { type Driver, loginIn, type Purpose } from "../contract/driver.js";
import { COMPLAINTS, subjectOf } from "./errors.js";
import { namedObjects, withAttachedPod, withNamespaces, withScaled, withUnprinted } from "./followers.js";
import { withKuberc } from "./kuberc.js";
import { applierOf, learnSecretFiles, readManifests } from "./manifests.js";
import { HARMLESS } from "./syntax.js";
import { kubectl } from "./tool.js";

const PURPOSES: [verbs: RegExp, purpose: Purpose][] = [
  [/^(?:wait|rollout status)$/, "waits"],
  [/^delete$/, "removes"],
  [/^(?:scale|rollout restart)$/, "nudges"],
  [/^(?:label|annotate)$/, "marks"],
  [/^(?:create|expose|autoscale|run)$/, "creates"],
  [/^(?:patch|edit|set \w+)$/, "amends"],
];
/** kubectl's own commands that act in some of their forms. A command that is neither among them nor harmless is a plugin's. */
const OWN =
  /^(?:apply|create|replace|delete|patch|edit|scale|autoscale|label|annotate|expose|run|wait|set|rollout|auth)$/;
/** The forms of those commands that only read or print. */
const READING = ["auth can-i", "auth whoami", "rollout history", "apply view-last-applied", "create token"];

function purposeOf({ verb, args, acts, dryRun, awaits }: CommandLine): Purpose | undefined {
  const [first] = args.operands;
  if (!first || HARMLESS.has(first)) return undefined;
  if (!OWN.test(first) || args.get("--raw") !== undefined) return "unknown";
  if (!acts) return undefined;
  if (dryRun) return "rehearses";
  if (awaits === "failure") return "awaits-failure";
  if (verb === "run" && (args.isOn("-i", "--stdin") || args.isOn("--attach"))) return "attaches";
  return PURPOSES.find(([verbs]) => verbs.test(verb))?.[1] ?? "deploys";
}

export const kubectlDriver: Driver = {
  tool: kubectl,
  passThrough: [...HARMLESS, ...READING, "create *--dry-run=client"].map((it) => `${it} `),
  expand: withKuberc,
  loginOf: loginIn,
  purposeOf,
  complaints: COMPLAINTS,
  subjectOf,
  readsInput: ({ files }) => files.includes("-"),
  applierOf,
  async prepare(call) {
    const { verb, files, operands, args, scope } = call.line;
    learnSecretFiles(call);
    if (purposeOf(call.line) === "attaches") return { follow: withAttachedPod(call) };
    const manifests = files.length > 0 ? await readManifests(call) : undefined;
    // A selector leaves out some of the manifests.
    const whole = args.get("-l", "--selector") ? undefined : manifests;
    const objects = files.length > 0 ? whole?.objects() : await namedObjects(call);
    const mayGoAnywhere = args.isOn("-A", "--all-namespaces") || (files.length > 0 && !manifests && !scope.namespace);
    return {
      forecast: call.wantsForecast && verb === "apply" && operands.length === 0 && objects?.length ? whole : undefined,
      objects,
      templateOf: /^(?:apply|create|replace)$/.test(verb) ? manifests?.templateOf : undefined,
      mayGoAnywhere,
      follow: pipe(
        withScaled(objects),
        withNamespaces(manifests?.objects() ?? objects ?? [], mayGoAnywhere ? undefined : call.namespace),
        withUnprinted(call, objects, whole?.generated),
      ),
    };
  },
};
