import type { KubeEvent, KubeObject } from "../objects.js";

/** What is around an object in its namespace. Where that cannot be seen, the lists are empty. */
export interface Surroundings {
  /** The ReplicaSets or pods that an object owns. */
  ownedBy(owner: KubeObject, kind: "ReplicaSet" | "Pod"): readonly KubeObject[];
  /** Its Warning Events, oldest first. They outlive an object and names repeat, so they are matched by UID. */
  eventsOf(object: KubeObject): readonly KubeEvent[];
  /** Those of a claim, which a pod names without a UID. */
  eventsOfClaim(name: string): readonly KubeEvent[];
  /** How often a container had restarted before the deploy began. */
  earlierRestarts(pod: KubeObject, container: string): number;
  /** In milliseconds. */
  now: number;
}

/** Why an object is stuck. */
export interface Finding {
  /** Kubernetes' own word. */
  reason: string;
  message: string;
  /** Where it was found. */
  source: KubeObject;
  container?: string;
  /** Whether waiting longer cannot help. */
  hopeless?: boolean;
  /** Whether the container has ended, so that its log may say why. */
  crashed?: boolean;
}
