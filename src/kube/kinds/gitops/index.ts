import { byConvention } from "../conventions/index.js";
import { always, type Kind } from "../kind.js";
import { application, applicationHealth, whyNotCompared } from "./application.js";
import { helmRelease } from "./helm-release.js";
import { KUSTOMIZATION, kustomization } from "./kustomization.js";

const FLUX: Partial<Kind> = { health: (object) => byConvention(object, ["Ready"]), isListed: always };

/** The kinds that stand for what they deploy. */
export const OWNERS: readonly Kind[] = [
  { ...KUSTOMIZATION, ...FLUX, owner: kustomization },
  { group: "helm.toolkit.fluxcd.io", kind: "HelmRelease", ...FLUX, owner: helmRelease },
  {
    ...{ group: "argoproj.io", kind: "Application" },
    ...{ health: applicationHealth, stale: whyNotCompared, isListed: always, owner: application },
  },
];
