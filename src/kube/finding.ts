import { describeObject, type KubeObject } from "./objects.js";
import { cleanMessage, maskSecrets } from "./redact/index.js";

/** Why an object is stuck. */
export interface Finding {
  /** Kubernetes' own word. */
  reason: string;
  message: string;
  /** Where it was found. */
  source: KubeObject;
  container?: string;
  /** Since when it has been so, in milliseconds. 0 is not known. */
  since?: number;
  /** Whether waiting longer cannot help. */
  hopeless?: boolean;
  /** It would be hopeless, but it was so before the deploy began, and the deploy may be its cure. */
  old?: boolean;
  restarts?: number;
  /** How often the container has ended, if it has, so that its log may say why. */
  crashes?: number;
  /** It says only what work is under way, as `Provisioning` does, and not that anything is wrong. */
  benign?: boolean;
}

/** A finding, if there is one, to which the caller has yet to add the pod that it is about. */
export type Found = Omit<Finding, "source"> | undefined;

/** Trouble that waiting cannot mend (`lasting`) is hopeless if it arose since the deploy began (`recent`), and otherwise old. */
export function outlook(lasting: boolean, recent: boolean): Pick<Finding, "hopeless" | "old"> {
  return { hopeless: lasting && recent, old: lasting && !recent };
}

type Complaint = Pick<Finding, "reason" | "message"> & { time?: number };

/** A finding from one of an object's own conditions. `lasting` is as for {@link outlook}, and recent means from `since` on. */
export function causeAt(source: KubeObject, condition: Complaint, lasting = false, since = 0): Finding {
  const { reason, message, time = Infinity } = condition;
  return { reason, message, source, since: time < Infinity ? time : 0, ...outlook(lasting, time >= since) };
}

/** The first of the times that are known, or 0. */
export function earliest(times: readonly (number | undefined)[]): number {
  return times.reduce<number>((first, it) => (it && (!first || it < first) ? it : first), 0);
}

/** A probe often fails only because something else has crashed. Of several crashes, the one with most restarts is told. */
export function mostTelling(findings: readonly Finding[]): Finding | undefined {
  const rank = ({ hopeless, old, benign, reason }: Finding): number =>
    hopeless ? 4 : old ? 3 : benign ? 0 : reason === "Unhealthy" ? 1 : 2;
  return findings.toSorted((a, b) => rank(b) - rank(a) || (b.restarts ?? 0) - (a.restarts ?? 0))[0];
}

type Cause = Pick<Finding, "reason" | "message" | "container" | "restarts"> & { object: string; since?: string };
const MAX_MESSAGE = { head: 2500, tail: 1500 };

/** A finding as a report holds it. A driver's real answer often ends a long message, so that is cut in the middle. */
export function toCause({ reason, message, source, container, restarts, since }: Finding): Cause {
  const line = maskSecrets(cleanMessage(message, 1 << 20).replace(/\s*\n\s*/g, " "));
  const { head, tail } = MAX_MESSAGE;
  return {
    reason: cleanMessage(reason, 200),
    message: line.length > head + tail ? `${line.slice(0, head)} … ${line.slice(-tail)}` : line,
    object: describeObject(source),
    ...(container && { container }),
    ...(restarts !== undefined && { restarts }),
    ...(since && { since: new Date(since).toISOString() }),
  };
}
