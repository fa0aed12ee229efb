/** Objects that point at others. A wrong name there fails nothing, and yet no request arrives, or nothing scales. */

import { explain, parseApiVersion } from "../api.js";
import type { KubeObject } from "../objects.js";
import type { Labels } from "../selector.js";
import { conditionWith, type Kind, POD } from "./kind.js";
import { WORKLOADS } from "./workloads.js";

export const SERVICE = { group: "", kind: "Service" };

/** A Service's selector, as a test and as text. Undefined if it has none that is in use. */
export function selectorOf({ spec }: KubeObject): { selects(labels?: Labels): boolean; text: string } | undefined {
  const wanted = Object.entries(spec.selector ?? {});
  if (wanted.length === 0 || spec.type === "ExternalName") return undefined;
  return {
    selects: (labels = {}) => wanted.every(([key, value]) => labels[key] === value),
    text: wanted.map((it) => it.join("=")).join(","),
  };
}

export const selectsNothing: Kind["miswiring"] = (service, around) => {
  const { namespace = "" } = service.metadata;
  const selector = selectorOf(service);
  if (!selector) return undefined;
  const isSelected = (it: KubeObject): boolean =>
    it.metadata.namespace === namespace &&
    selector.selects((it.kind === POD.kind ? it : it.spec.template)?.metadata?.labels);
  // A kind that cannot be seen may hold the match.
  const kinds = [POD, ...WORKLOADS.filter((it) => it.served && it.owns)];
  const mayMatch = kinds.some((kind) => around.objects(kind, namespace)?.all.some(isSelected) ?? true);
  return mayMatch ? undefined : `selects no pod: none has the labels ${selector.text}`;
};

export const ingress: Kind = {
  group: "networking.k8s.io",
  kind: "Ingress",
  served: "v1/ingresses",
  miswiring({ metadata: { namespace = "" }, spec }, around) {
    const paths = spec.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
    const names = [spec.defaultBackend, ...paths.map(({ backend }) => backend)].flatMap((it) =>
      // With this port, AWS's controller takes the name for that of an action.
      it?.service && it.service.port?.name !== "use-annotation" ? it.service.name : [],
    );
    const services = around.objects(SERVICE, namespace);
    const missing = [...new Set(names)].filter((name) => services && !services.get(namespace, name));
    return missing.length > 0 ? `names a Service that does not exist: ${missing.join(", ")}` : undefined;
  },
};

export const autoscaler: Kind = {
  group: "autoscaling",
  kind: "HorizontalPodAutoscaler",
  served: "v2/horizontalpodautoscalers",
  miswiring(object, around) {
    const { namespace = "" } = object.metadata;
    const { apiVersion = "", kind = "", name = "" } = object.spec.scaleTargetRef ?? {};
    const targets = kind && around.objects({ group: parseApiVersion(apiVersion).group, kind }, namespace);
    if (targets && !targets.get(namespace, name)) return `cannot find its target, ${kind} ${name}`;
    // Its conditions lag: they still miss a target that has just been made, and the metrics of pods that have just started.
    const failure =
      (targets ? undefined : conditionWith(object, "AbleToScale", "False")) ??
      conditionWith(object, "ScalingActive", "False");
    const passing = failure?.reason === "ScalingDisabled" || failure?.message?.includes("pods might be unready");
    return failure && !passing ? `cannot scale: ${explain(failure)}` : undefined;
  },
};
