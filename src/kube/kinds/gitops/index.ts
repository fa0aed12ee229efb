import { byConvention } from "../conventions/index.js";
import { always, type Kind } from "../kind.js";
import { application } from "./application.js";
import { helmRelease } from "./helm-release.js";
import { KUSTOMIZATION, kustomization } from "./kustomization.js";

const FLUX: Partial<Kind> = { health: (object) => byConvention(object, ["Ready"]), isListed: always };

/** The kinds that stand for what they deploy. */
export const OWNERS: readonly Kind[] = [
  { ...KUSTOMIZATION, ...FLUX, owner: kustomization },
  { group: "helm.toolkit.fluxcd.io", kind: "HelmRelease", ...FLUX, owner: helmRelease },
  application,
];
