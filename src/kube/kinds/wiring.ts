/** Objects that point at others. A wrong name there fails nothing, and yet no request arrives, or nothing scales. */

import { explain, parseApiVersion } from "../api.js";
import type { Labels } from "../selector.js";
import { conditionWith, type Kind, POD } from "./kind.js";
import { WORKLOADS } from "./workloads.js";

export const SERVICE = { group: "", kind: "Service" };

export const selectsNothing: Kind["miswiring"] = ({ metadata: { namespace = "" }, spec }, around) => {
  const wanted = Object.entries(spec.selector ?? {});
  if (wanted.length === 0 || spec.type === "ExternalName") return undefined;
  const matches = (labels: Labels = {}): boolean => wanted.every(([key, value]) => labels[key] === value);
  // A kind that cannot be seen may hold the match.
  const mayMatch = [POD, ...WORKLOADS.filter((it) => it.served && it.owns)].some(
    (kind) =>
      around
        .objects(kind, namespace)
        ?.all.some(
          (it) =>
            it.metadata.namespace === namespace && matches((kind === POD ? it : it.spec.template)?.metadata?.labels),
        ) ?? true,
  );
  return mayMatch ? undefined : `selects no pod: none has the labels ${wanted.map((it) => it.join("=")).join(",")}`;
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
