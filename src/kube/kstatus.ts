import * as z from "zod";
import { type Condition, conditionOf, conditionSchema, explain, loose } from "./api.js";

const number = loose(z.number());
const text = loose(z.string());

/** All that the rules read of a manifest's spec, and so all that is kept of it. */
export const specSchema = z.object({
  replicas: number,
  progressDeadlineSeconds: number,
  suspend: loose(z.boolean()),
  type: loose(z.literal("LoadBalancer")),
  updateStrategy: loose(z.object({ type: text, rollingUpdate: loose(z.object({ partition: number })) })),
});
export type Spec = z.infer<typeof specSchema>;

const count = z.number().catch(0);
const statusSchema = z.object({
  conditions: z.array(conditionSchema).nullish(),
  observedGeneration: number,
  replicas: count,
  updatedReplicas: count,
  readyReplicas: count,
  availableReplicas: count,
  currentReplicas: count,
  fullyLabeledReplicas: count,
  currentRevision: text,
  updateRevision: text,
  desiredNumberScheduled: number,
  currentNumberScheduled: count,
  updatedNumberScheduled: count,
  numberAvailable: count,
  numberReady: count,
  phase: text,
  containerStatuses: loose(
    z.array(z.object({ state: loose(z.object({ waiting: loose(z.object({ reason: text })) })) })),
  ),
  loadBalancer: loose(z.object({ ingress: loose(z.array(z.unknown())) })),
});
type Status = z.infer<typeof statusSchema>;

export interface Readiness {
  status: "Progressing" | "Completed" | "Failed";
  message: string;
}

/** A live object, put together from its manifest and what its agent says of it. */
export interface Observed {
  group: string;
  kind: string;
  spec: Spec;
  status: unknown;
  generation?: number;
  ageSeconds?: number;
}

interface Facts extends Omit<Observed, "status"> {
  status: Status;
  /** The replicas that it should have. */
  want: number;
  condition(type: string, status?: string): Condition | undefined;
}

const waiting = (message: string): Readiness => ({ status: "Progressing", message });
const failed = (message: string): Readiness => ({ status: "Failed", message });
const READY: Readiness = { status: "Completed", message: "" };

/** The first of some counts that falls short. */
function shortOf(want: number, counts: Record<string, number>): Readiness | undefined {
  const [label, count] = Object.entries(counts).find(([, count]) => count < want) ?? [];
  return label ? waiting(`${label}: ${count}/${want}`) : undefined;
}

function surplusOf({ want, status }: Facts): Readiness | undefined {
  return status.replicas > want ? waiting(`Pending termination: ${status.replicas - want}`) : undefined;
}

const NO_DEADLINE = 2 ** 31 - 1;
const SCHEDULING_SECONDS = 15;

/** A rule that gives nothing means ready. Where they part from kstatus, docs/maestro.md says why. */
const RULES: Record<string, (facts: Facts) => Readiness | undefined> = {
  "apps/Deployment"(facts) {
    const { status, spec, want, condition } = facts;
    const progressing = condition("Progressing");
    if (progressing?.reason === "ProgressDeadlineExceeded") return failed("Progress deadline exceeded");
    const rolledOut =
      spec.progressDeadlineSeconds === NO_DEADLINE ||
      condition("Progressing", "True")?.reason === "NewReplicaSetAvailable";
    return (
      shortOf(want, { Replicas: status.replicas, Updated: status.updatedReplicas }) ??
      surplusOf(facts) ??
      shortOf(status.updatedReplicas, { Available: status.availableReplicas }) ??
      shortOf(want, { Ready: status.readyReplicas }) ??
      (rolledOut && condition("Available", "True") ? undefined : waiting("Not yet available"))
    );
  },
  "apps/StatefulSet"(facts) {
    const { status, spec, want } = facts;
    if (spec.updateStrategy?.type === "OnDelete") return undefined;
    const unready = shortOf(want, { Replicas: status.replicas, Ready: status.readyReplicas }) ?? surplusOf(facts);
    const partition = spec.updateStrategy?.rollingUpdate?.partition;
    if (partition !== undefined) return unready ?? shortOf(want - partition, { Updated: status.updatedReplicas });
    const current = status.currentRevision === status.updateRevision;
    return (
      unready ??
      shortOf(want, { Current: status.currentReplicas }) ??
      (current ? undefined : waiting("Revision not yet current"))
    );
  },
  "apps/DaemonSet"({ status }) {
    const { observedGeneration, desiredNumberScheduled: want } = status;
    if (observedGeneration === undefined || want === undefined) return waiting("Not yet seen by its controller");
    const {
      currentNumberScheduled: Scheduled,
      updatedNumberScheduled: Updated,
      numberAvailable: Available,
      numberReady: Ready,
    } = status;
    return shortOf(want, { Scheduled, Updated, Available, Ready });
  },
  "apps/ReplicaSet"(facts) {
    const failure = facts.condition("ReplicaFailure", "True");
    const { fullyLabeledReplicas: Labelled, availableReplicas: Available, readyReplicas: Ready } = facts.status;
    return failure
      ? waiting(explain(failure))
      : (shortOf(facts.want, { Labelled, Available, Ready }) ?? surplusOf(facts));
  },
  "/Pod"({ status: { phase = "Pending", containerStatuses }, condition, ageSeconds = 0 }) {
    if (phase === "Succeeded" || (phase === "Running" && condition("Ready", "True"))) return undefined;
    if (phase === "Failed") return failed("Pod failed");
    const reasons = containerStatuses?.flatMap(({ state }) => state?.waiting?.reason ?? []) ?? [];
    if (phase === "Running" && reasons.includes("CrashLoopBackOff")) return failed("CrashLoopBackOff");
    const unschedulable = phase === "Pending" && condition("PodScheduled", "False")?.reason === "Unschedulable";
    return unschedulable && ageSeconds >= SCHEDULING_SECONDS ? failed("Unschedulable") : waiting(reasons[0] ?? phase);
  },
  "batch/Job"({ status, spec }) {
    const endings = ["Complete", "Failed", spec.suspend && "Suspended"];
    const ending = status.conditions?.find((it) => it.status === "True" && endings.includes(it.type));
    return !ending ? waiting("Job not yet complete") : ending.type === "Failed" ? failed(explain(ending)) : undefined;
  },
  "/PersistentVolumeClaim": ({ status }) => (status.phase === "Bound" ? undefined : waiting("Not yet bound")),
  "/Service": ({ spec, status }) =>
    spec.type && !status.loadBalancer?.ingress?.length ? waiting("No load balancer address yet") : undefined,
  "apiextensions.k8s.io/CustomResourceDefinition"({ status }) {
    const decisive = status.conditions?.find(({ type, status, reason }) =>
      status === "False"
        ? type === "NamesAccepted" || (type === "Established" && reason !== "Installing")
        : type === "Established" && status === "True",
    );
    return !decisive
      ? waiting("Not yet established")
      : decisive.status === "False"
        ? failed(explain(decisive))
        : undefined;
  },
};
const ALWAYS_READY = new Set(["/ConfigMap", "/Secret", "batch/CronJob", "policy/PodDisruptionBudget"]);

/** Whether an object is ready, by the rules of cli-utils' kstatus. */
export function readinessOf(observed: Observed): Readiness {
  const { data: status } = statusSchema.safeParse(observed.status ?? {});
  if (!status) return waiting("Its status cannot be read");
  const { group, kind, spec, generation } = observed;
  if (generation !== undefined && (status.observedGeneration ?? generation) !== generation) {
    return waiting(`Its controller has seen generation ${status.observedGeneration}, not ${generation}`);
  }
  const flagged = status.conditions?.find(
    (it) => it.status === "True" && (it.type === "Reconciling" || it.type === "Stalled"),
  );
  if (flagged) return (flagged.type === "Stalled" ? failed : waiting)(explain(flagged));

  const condition = (type: string, wanted?: string): Condition | undefined => {
    const found = conditionOf(status.conditions, type);
    return wanted === undefined || found?.status === wanted ? found : undefined;
  };
  const key = `${group === "extensions" ? "apps" : group}/${kind}`;
  // A manifest with no replicas leaves them to an autoscaler.
  const want = spec.replicas ?? (status.replicas || 1);
  const rule = RULES[key];
  if (rule) return rule({ ...observed, status, want, condition }) ?? READY;
  const ready = ALWAYS_READY.has(key) ? undefined : condition("Ready");
  return ready && ready.status !== "True" ? waiting(explain(ready)) : READY;
}
