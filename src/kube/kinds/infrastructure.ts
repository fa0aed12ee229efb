/**
 * Kubernetes' own kinds that run no pods, and those that are read only to judge others. Some point at other objects. A
 * wrong name there fails nothing, and yet no request arrives, or nothing scales.
 */

import { conditionOf, explain, parseApiVersion } from "../api.js";
import { claimsOf, conditionWith, type KubeObject } from "../objects.js";
import type { Labels } from "../selector.js";
import { eventsOf, lookUp } from "../surroundings.js";
import { always, CLAIM, failed, type Kind, NODE, POD, READY, served, waiting } from "./kind.js";
import { WORKLOADS } from "./workloads.js";

export const SERVICE = served("", "Service");
const STORAGE_CLASS = served("storage.k8s.io", "StorageClass");

const claim: Kind = {
  ...CLAIM,
  isListed: always,
  health(object, around) {
    const { name, namespace } = object.metadata;
    if (object.status.phase === "Bound") return undefined;
    if (object.status.phase === "Lost") return failed("Its volume is lost", "ClaimLost");
    // Such a claim is bound only when a pod that uses it is scheduled, which for a CronJob may be hours away.
    const pods = around.objects(POD, namespace)?.all;
    const unused = pods?.every((it) => it.metadata.namespace !== namespace || !claimsOf(it).includes(name));
    const storageClass = { ...STORAGE_CLASS, name: object.spec.storageClassName ?? "" };
    const isLate = (): boolean =>
      eventsOf(object, around).at(-1)?.reason === "WaitForFirstConsumer" ||
      lookUp(storageClass, around)?.volumeBindingMode === "WaitForFirstConsumer";
    return unused && isLate() ? { ...READY, reason: "WaitForFirstConsumer" } : waiting("Not yet bound");
  },
};

/** A Service's selector, as a test and as text. Undefined if it has none that is in use. */
export function selectorOf({ spec }: KubeObject): { selects(labels?: Labels): boolean; text: string } | undefined {
  const wanted = Object.entries(spec.selector ?? {});
  if (wanted.length === 0 || spec.type === "ExternalName") return undefined;
  return {
    selects: (labels = {}) => wanted.every(([key, value]) => labels[key] === value),
    text: wanted.map((it) => it.join("=")).join(","),
  };
}

const isLoadBalancer = ({ spec }: KubeObject): boolean => spec.type === "LoadBalancer";

const service: Kind = {
  ...SERVICE,
  isListed: isLoadBalancer,
  health: (object) =>
    isLoadBalancer(object) && !object.status.loadBalancer?.ingress?.length
      ? waiting("No load balancer address yet")
      : undefined,
  miswiring(object, around) {
    const { namespace } = object.metadata;
    const selector = selectorOf(object);
    if (!selector) return undefined;
    const isSelected = (it: KubeObject): boolean =>
      it.metadata.namespace === namespace &&
      selector.selects((it.kind === POD.kind ? it : it.spec.template)?.metadata?.labels);
    // A kind that cannot be seen may hold the match.
    const kinds = [POD, ...WORKLOADS.filter((it) => it.served && it.owns)];
    const mayMatch = kinds.some((kind) => around.objects(kind, namespace)?.all.some(isSelected) ?? true);
    return mayMatch ? undefined : `selects no pod: none has the labels ${selector.text}`;
  },
};

const ingress: Kind = {
  ...served("networking.k8s.io", "Ingress"),
  miswiring({ metadata: { namespace }, spec }, around) {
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

const autoscaler: Kind = {
  ...served("autoscaling", "HorizontalPodAutoscaler", "v2"),
  miswiring(object, around) {
    const { namespace } = object.metadata;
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

const definition: Kind = {
  ...served("apiextensions.k8s.io", "CustomResourceDefinition"),
  health({ status }) {
    const decisive = status.conditions?.find(({ type, status, reason }) =>
      status === "False"
        ? type === "NamesAccepted" || (type === "Established" && reason !== "Installing")
        : type === "Established" && status === "True",
    );
    if (!decisive) return waiting("Not yet established");
    return decisive.status === "False" ? failed(explain(decisive), decisive.reason) : undefined;
  },
};

const apiService: Kind = {
  ...served("apiregistration.k8s.io", "APIService"),
  health({ status }) {
    const available = conditionOf(status.conditions, "Available");
    if (!available) return waiting("Not yet available");
    return available.status === "True" ? undefined : waiting(explain(available), available.reason);
  },
};

export const INFRASTRUCTURE = [claim, service, ingress, autoscaler, definition, apiService, NODE, STORAGE_CLASS];
