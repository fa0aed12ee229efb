import { groupBy } from "../../core/groups.js";
import { timeOn } from "../../core/time.js";
import type { ObserverChange, PlanChange, Progress, Step } from "../../engine/model/change.js";
import { kindOf, labelOf } from "../../kube/identity.js";
import { entryOf } from "../../kube/kinds/index.js";
import type { Operation } from "../../report/schema.js";
import { someOf } from "../../report/words.js";
import { asWarnings, type WatchSettings } from "./news.js";
import { namespaceAt } from "./place.js";
import { Wait, type WaitedFor } from "./wait.js";
import { type Role, WaitNode, WaitTree } from "./wait-tree.js";
import { isChange, type Work } from "./work.js";

/** What one look at all the waits has found. */
export interface Review {
  /** What the report has not been told of the waits yet, and what could not be read. */
  changes: PlanChange[];
  /** Whether the cluster has answered all that was asked. */
  answered: boolean;
  /** Whether each of our own waits has ended, too. */
  over: boolean;
  /** Where waiting longer cannot help: among the tool's waits while the deploy runs, and then among ours. */
  hopeless: WaitedFor[];
}

/** The waits of one run that are being followed in their clusters. */
export class Waits {
  /** The ids of the tool's waits whose objects the cluster has shown to have failed for good. */
  readonly failedForGood = new Set<string>();
  /** The tool's waits by their ids, and ours by their positions. */
  readonly #roots = new Map<string | number, WaitNode>();
  #tree = new WaitTree();
  /** All that the last look followed, parts included. */
  #latest: readonly WaitNode[] = [];
  /** Whether the deploy has ended, and with it the tool's waits. */
  #ended = false;

  constructor(
    private readonly work: Work,
    private readonly settings: WatchSettings,
  ) {}

  /** Takes the operations that a running deploy has just changed, and follows those of its waits that want a cause. */
  explain(operations: readonly Operation[]): void {
    for (const operation of this.#ended ? [] : operations) {
      const { id, category, status, reason, cause, Kind } = operation;
      if (this.settings.waits && isChange(operation)) this.#startWatching(this.work.awaited(operation));
      if (category !== "track") continue;
      // A wait can fail before the cluster has answered, and still wants its cause. A failed Job keeps being followed,
      // since `BackoffLimitExceeded` comes after its pod's exit, and so does a pod: Helm may delete either, if it is a hook.
      const unexplained =
        status === "Failed" &&
        reason !== "Interrupted" &&
        (!cause || Kind === "Job" || (Kind === "Pod" && this.work.releaseOf(id)));
      const provisional = status === "Completed" && this.#roots.has(id) && this.#givesStatus(id);
      if (status !== "Progressing" && !unexplained && !provisional) this.#roots.delete(id);
      else if (!this.#roots.has(id)) this.#add(id, this.work.awaited(operation), "explain");
    }
  }

  /** Once the deploy has ended, follows these in place of any earlier ones, and of the tool's waits only the failed. */
  follow(objects: readonly WaitedFor[], role: "decide" | "list-if-stuck"): void {
    this.#ended = true;
    this.#tree = new WaitTree();
    for (const key of this.#roots.keys())
      if (typeof key === "number" || this.work.onObjects.get(key)?.status !== "Failed") this.#roots.delete(key);
    for (const [i, it] of objects.entries()) this.#add(i, it, role);
  }

  /** Finds out what went out of the workloads that the tool saw ready, so that a script that then failed can be undone. */
  explainMetWaits(): void {
    for (const it of this.work.operations) {
      const isWorkload = !!entryOf(kindOf(it))?.historyOf;
      const isMet = it.type === "TrackReadiness" && it.status === "Completed";
      if (isMet && isWorkload && this.work.releaseOf(it.id)?.status !== "Progressing")
        this.#add(it.id, this.work.awaited(it), "explain");
    }
  }

  /** Looks at every wait again. `isLastLook`: time is up, so what was only being given time is taken as it is. */
  review(isLastLook: boolean): Review {
    const { clusters, judging, scheduler } = this.settings;
    const troubles = new Set<string>();
    const update = (wait: Wait, final: boolean): void => {
      const look = clusters.lookAt(wait.awaited.place.access);
      wait.update(look, { final, ...judging, ...(isLastLook && { isLastLook }) });
      for (const it of look.troubles) troubles.add(it);
    };
    const { all, dropped } = this.#tree.rebuild([...this.#roots.values()], update, scheduler.now());
    this.#latest = all;
    for (const { wait, role } of all)
      if (role === "explain" && wait.progress?.reason === "Error") this.failedForGood.add(wait.awaited.operation.id);
    for (const it of dropped)
      if (it.progress?.status !== "Completed") it.progress = { status: "Canceled", reason: "Superseded", cause: null };

    // Our waits are listed in the order of their objects, so none is until all have had an answer.
    const ours = all.filter(({ role }) => role === "decide");
    const listed = ours.every(({ progress }) => progress) ? all : all.filter(({ role }) => role !== "decide");
    const changes = [...dropped, ...listed].flatMap((it) => this.#changesOf(it));
    const answered = all.every(({ wait }) => !wait.pending);
    const hopeless = this.#hopelessAmong(all, update);
    const over = answered && ours.every((it) => it.isOver);
    return { changes: [...changes, ...asWarnings([...troubles])], answered, over, hopeless };
  }

  /** Crashes do not count while another object is on its way, since that may be what the crashing pod needs. */
  #hopelessAmong(all: readonly WaitNode[], update: (wait: Wait, final: boolean) => void): WaitedFor[] {
    const isOpen = ({ role, wait }: WaitNode): boolean =>
      this.#ended ? role === "decide" : this.work.onObjects.get(wait.awaited.operation.id)?.status === "Progressing";
    const open = all.filter((it) => it.reported && isOpen(it));
    // An owner that has parts is no more on its way than they are.
    const leaves = open.flatMap((it) => it.withInformants).flatMap(({ wait, parts }) => (parts.length > 0 ? [] : wait));
    // While the deploy runs, what it has applied and does not wait for may be on its way too.
    const asksOthers = !this.#ended && this.settings.failFast && leaves.some((it) => it.crashes > 0);
    const others = asksOthers ? this.work.targets().map((it) => new Wait(this.work.awaited(it))) : [];
    for (const it of others) update(it, false);
    if ([...leaves, ...others].some((it) => it.isOnItsWay)) for (const it of leaves) it.excuseCrashes();
    return open.filter((it) => it.withInformants.some(({ wait }) => wait.isHopeless)).map(({ wait }) => wait.awaited);
  }

  /** Interrupts the calls that these waits are of, where that may be done, and gives the steps that fail the waits. */
  interrupt(hopeless: readonly WaitedFor[]): Step[] {
    const byActor = groupBy(hopeless, ({ operation }) => [this.work.actors.get(operation.id)]);
    return [...byActor].flatMap(([actor, waits]): Step[] => {
      const stopped = actor?.interrupt?.();
      if (!stopped) return [];
      const changes: PlanChange[] = [
        { kind: "give-up", message: "a wait was hopeless", culprits: waits.map(({ operation }) => operation.id) },
        { kind: "warning", message: `${stopped} was stopped by --fail-fast` },
      ];
      return [{ time: timeOn(this.settings.scheduler), changes, side: actor?.side }];
    });
  }

  /** What our own waits leave unsaid, with one warning for all that were passed over in the same way. */
  closingWarnings(): (string | false)[] {
    const waits = this.#latest.flatMap(({ wait, role }) => (role === "decide" ? wait : []));
    const objectsOf = (accept: (wait: Wait) => boolean) =>
      waits.filter(accept).map(({ progress, awaited }) => progress?.object ?? awaited.operation);
    const unchecked = objectsOf((it) => it.unchecked).map(labelOf);
    const ignored = objectsOf((it) => it.progress?.status === "Canceled").map(labelOf);
    const kinds = [...new Set(objectsOf((it) => it.progress?.reason === "Unchecked").map(({ Kind }) => Kind))];
    return [
      ...waits.flatMap((it) => it.warnings),
      unchecked.length > 0 && `readiness could not be checked for ${someOf(unchecked)}`,
      ignored.length > 0 && `not waited for, as asked: ${someOf(ignored, 10)}`,
      kinds.length > 0 &&
        `readiness was not checked for ${someOf(kinds, 10)}, whose status is not understood: give a rule with --health`,
    ];
  }

  #add(key: string | number, awaited: WaitedFor, role: Role): void {
    if (this.settings.observes === false) return;
    this.#roots.set(key, new WaitNode(new Wait(awaited), role));
    this.settings.clusters.changed.next();
  }

  /** Starts watching an object that will be waited for, to see what becomes of it meanwhile. */
  #startWatching({ operation, place }: WaitedFor): void {
    const [kind, namespace] = [kindOf(operation), namespaceAt(operation, place)];
    if (namespace && entryOf(kind)?.podsOf) this.settings.clusters.lookAt(place.access).objects(kind, namespace);
  }

  /**
   * Helm is silent while it waits, so the cluster says which of its objects are ready. That can be taken back: Helm
   * may not have applied one yet, and its old version is ready.
   */
  #givesStatus(id: string): boolean {
    const { status, Kind } = this.work.onObjects.get(id) ?? {};
    return this.work.releaseOf(id)?.status === "Progressing" && status !== "Failed" && Kind !== "Job";
  }

  /** What the report has not been told of a wait yet. */
  #changesOf(node: WaitNode): ObserverChange[] {
    const { operation, absence } = node.wait.awaited;
    const owner = node.owner?.wait.awaited.operation;
    const progress = this.#toReport(node);
    if (!progress) return [];
    const { cause, rollout, running, gone, status } = progress;
    const json = JSON.stringify([progress, owner?.name]);
    if (json === node.reported || !(node.reported || cause || rollout || running || gone || status)) return [];
    node.reported = json;
    if (node.role === "explain") return [{ kind: "explain", id: operation.id, progress }];
    return [{ kind: "observe", object: operation, absence, progress, owner }];
  }

  /** As much of a wait's progress as its role lets it report. */
  #toReport({ wait: { awaited }, role, progress }: WaitNode): Progress | undefined {
    if (!progress || role === "inform") return undefined;
    if (role === "decide") return progress;
    const { object, cause = null, status, rollout, running, gone, scope } = progress;
    const facts = { object, cause, rollout, running, gone };
    if (role === "list-if-stuck")
      return cause ? { ...facts, status: "Failed", reason: awaited.absence ? "Timeout" : "Error" } : undefined;
    if (!this.#givesStatus(awaited.operation.id)) return { ...facts, scope };
    return { ...facts, scope, status: status === "Completed" ? status : "Progressing" };
  }
}
