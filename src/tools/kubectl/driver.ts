import { pipe } from "rxjs";
import { type Driver, loginIn } from "../contract/driver.js";
import { withNamespaces, withScaled } from "./identities.js";
import { withKuberc } from "./kuberc.js";
import { applierOf, readManifests } from "./manifests.js";
import { namedObjects } from "./operands.js";
import { purposeOf } from "./purpose.js";
import { learnSecretFiles } from "./secret-files.js";
import { HARMLESS } from "./syntax.js";
import { kubectl } from "./tool.js";
import { withAttachedPod, withGenerated, withUnprinted } from "./unprinted.js";

export const kubectlDriver: Driver = {
  tool: kubectl,
  passThrough: [
    ...HARMLESS.map((it) => `${it} `),
    "auth can-i ",
    "auth whoami ",
    "rollout history ",
    "apply view-last-applied ",
    "create token ",
    "create *--dry-run=client ",
  ],
  expand: withKuberc,
  loginOf: loginIn,
  purposeOf,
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
        withUnprinted(call, objects),
        withGenerated(call, whole?.generated),
      ),
    };
  },
};
