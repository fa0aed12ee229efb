import { InputError } from "../../core/limits.js";
import { messageOf } from "../../core/warning.js";
import { hasCode } from "../../io/kubernetes/connection.js";
import type { KubeEvent } from "../../kube/events.js";
import { type GroupKind, pluralOf } from "../../kube/names.js";
import type { KubeObject } from "../../kube/objects.js";
import type { Kinship, Store, Surroundings } from "../../kube/surroundings.js";
import type { Answer } from "./answers.js";
import { type Cluster, secondOf } from "./cluster.js";

/** How long an optional answer, such as Events, is waited for. A final look waits longer, since none follows it. */
const PATIENCE_MS = { usual: 5000, final: 60_000 };

/** One look at a cluster. It answers from what has been seen, asks for what has not, and notes what it had to do without. */
export class Look implements Surroundings {
  readonly since: number;
  readonly now: number;
  /** Whether an answer is still to come, so that what was made of this look cannot be trusted yet. */
  pending = false;
  /** What could not be read, for warnings. */
  readonly troubles: string[] = [];

  constructor(
    readonly cluster: Cluster,
    /** Whether no later look can correct it, as when objects are chosen, or judged with no watch. */
    private readonly isFinal = cluster.settings.once,
  ) {
    this.now = cluster.settings.scheduler.now();
    this.since = secondOf(cluster, cluster.settings.began);
  }

  hasPassed(time: number): boolean {
    return this.#isPast(time - this.cluster.timeOf(0));
  }

  /** Whether something that began at a time of the scheduler's has gone on for this long. */
  hasLasted({ since }: { since: number }, ms: number): boolean {
    return this.#isPast(since + ms);
  }

  objects(kind: GroupKind, namespace: string): Store<KubeObject> | undefined {
    const resource = this.optional(this.cluster.resource(kind), pluralOf(kind.kind));
    return resource ? this.optional(this.cluster.objects(resource, namespace), pluralOf(kind.kind)) : undefined;
  }

  /** The kinds that the user's own rules are for. */
  ruledKinds(): GroupKind[] {
    const { health } = this.cluster.settings;
    const served = health?.groups.flatMap((it) => this.optional(this.cluster.kindsIn(it), `the kinds of ${it}`) ?? []);
    return [...(health?.kinds ?? []), ...(served ?? []).filter((it) => health?.covers(it))];
  }

  events(namespace: string): Store<KubeEvent> | undefined {
    return this.optional(this.cluster.events(namespace), "Events");
  }

  kinshipOf(commit: string): Kinship | undefined {
    const answer = this.cluster.settings.kinshipOf?.(commit);
    return answer && this.optional(answer, "commits");
  }

  log(pod: KubeObject, container: string): string | undefined {
    const answer = this.cluster.log(pod, container);
    if (answer.state !== "refused") return this.optional(answer, "logs");
    this.troubles.push(`cannot read a container's log: ${messageOf(answer.error).replace(pod.metadata.name, "…")}`);
    return undefined;
  }

  /** Reads what is only a bonus, so that no warning says if it cannot be had. */
  quietly<Value>(read: () => Value): Value {
    const { length } = this.troubles;
    const value = read();
    this.troubles.length = length;
    return value;
  }

  /** Why something could not be read. A refusal to log in, or an answer that is not Kubernetes', is not about its kind. */
  complaintAbout({ error }: Answer<unknown>, what: string, needed = false): string {
    if (error instanceof InputError) return `cannot ask the cluster: ${error.message}`;
    if (needed && !hasCode(error, 403)) return `cannot reach the cluster: ${messageOf(error)}`;
    return `cannot ${this.cluster.settings.once ? "list" : "watch"} ${what}: ${messageOf(error)}`;
  }

  /** The value of an answer that a judgement can do without. */
  optional<Value>(answer: Answer<Value>, what: string): Value | undefined {
    if (answer.state === "current") return answer.value;
    if (answer.state !== "asked") this.troubles.push(this.complaintAbout(answer, what));
    else if (!this.hasLasted(answer, PATIENCE_MS[this.isFinal ? "final" : "usual"])) this.pending = true;
    else if (this.isFinal) this.troubles.push(`cannot list ${what}: the API server does not answer`);
    return undefined;
  }

  #isPast(time: number): boolean {
    if (time > this.now) this.cluster.settings.wakeAt(time);
    return time <= this.now;
  }
}
