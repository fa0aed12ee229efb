/** Kubernetes' own kinds that have a health and run no pods, and those that are read only to judge others. */

import { conditionOf, explain } from "../api.js";
import { claimsOf, type KubeObject } from "../objects.js";
import { eventsOf } from "../surroundings.js";
import { always, CLAIM, failed, type Kind, NODE, POD, READY, waiting } from "./kind.js";
import { autoscaler, ingress, SERVICE, selectsNothing } from "./wiring.js";

const STORAGE_CLASS = { group: "storage.k8s.io", kind: "StorageClass" };

const claim: Kind = {
  ...CLAIM,
  served: "v1/persistentvolumeclaims",
  isListed: always,
  health(object, around) {
    const { name, namespace = "" } = object.metadata;
    if (object.status.phase === "Bound") return undefined;
    if (object.status.phase === "Lost") return failed("Its volume is lost", "ClaimLost");
    // Such a claim is bound only when a pod that uses it is scheduled, which for a CronJob may be hours away.
    const pods = around.objects(POD, namespace)?.all;
    const unused = pods?.every((it) => it.metadata.namespace !== namespace || !claimsOf(it).includes(name));
    const isLate = (): boolean =>
      eventsOf(object, around).at(-1)?.reason === "WaitForFirstConsumer" ||
      around.objects(STORAGE_CLASS, "")?.get("", object.spec.storageClassName ?? "")?.volumeBindingMode ===
        "WaitForFirstConsumer";
    return unused && isLate() ? { ...READY, reason: "WaitForFirstConsumer" } : waiting("Not yet bound");
  },
};

const isLoadBalancer = ({ spec }: KubeObject): boolean => spec.type === "LoadBalancer";

const service: Kind = {
  ...SERVICE,
  miswiring: selectsNothing,
  served: "v1/services",
  isListed: isLoadBalancer,
  health: (object) =>
    isLoadBalancer(object) && !object.status.loadBalancer?.ingress?.length
      ? waiting("No load balancer address yet")
      : undefined,
};

const definition: Kind = {
  group: "apiextensions.k8s.io",
  kind: "CustomResourceDefinition",
  served: "v1/customresourcedefinitions",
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
  group: "apiregistration.k8s.io",
  kind: "APIService",
  served: "v1/apiservices",
  health({ status }) {
    const available = conditionOf(status.conditions, "Available");
    if (!available) return waiting("Not yet available");
    return available.status === "True" ? undefined : waiting(explain(available), available.reason);
  },
};

export const INFRASTRUCTURE: readonly Kind[] = [
  claim,
  service,
  ingress,
  autoscaler,
  definition,
  apiService,
  { ...NODE, served: "v1/nodes" },
  { ...STORAGE_CLASS, served: "v1/storageclasses" },
];
