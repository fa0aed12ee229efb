import { kindOf, ObjectIndex, type Scope, type ScopedRef } from "../../kube/identity.js";
import type { ClaimedWrite } from "../../kube/judgement/evidence.js";
import { isAlwaysReady } from "../../kube/kinds/index.js";
import { isClusterScoped } from "../../kube/names.js";
import type { KubeObject } from "../../kube/objects.js";
import type { TemplateContent } from "../../kube/template.js";
import { diffReports } from "../../report/diff.js";
import { isOnObject, planOf } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { flawOf, intentOf, isAchieved } from "../../report/standing.js";
import { namespaceAt, type Place, type Site } from "./place.js";
import type { WaitedFor } from "./wait.js";

/** Who took a step: the command itself, or one call of a script. */
export interface Actor {
  /** Where it acts, if that is known for sure. */
  place?: Place<Site>;
  /** The `side` of its steps. */
  side?: number;
  /** Interrupts it, and says in a few words what it is. Gives nothing if it must be left alone. */
  interrupt?(): string | undefined;
  /** The pod template that it was given for an object. */
  templateOf?(object: ScopedRef): TemplateContent | undefined;
  /** An object as the API server returned it to this actor. */
  versionOf?(object: ScopedRef): KubeObject | undefined;
  /** Set if its objects come only from a plan, and nothing that it said shows that it wrote them. */
  onTrust?: boolean;
}

/** What a command has done so far, by its reports, and so what is to be waited for. */
export class Work {
  #report: ProgressReport | undefined;
  /** Its operations on objects, by id, in the order of their listing. */
  readonly onObjects = new Map<string, Operation>();
  /** By an operation's id, who began it. */
  readonly actors = new Map<string, Actor | undefined>();
  readonly #failedWaits = new ObjectIndex<ScopedRef>();
  /** The ids of the changes that came after such a wait for their object. */
  readonly #rewrites = new Set<string>();
  /** By plan, the operation of a Helm release. */
  readonly #releases = new Map<number, Operation>();

  constructor(private readonly guess: (scope: Scope | undefined) => Place<Site>) {}

  /** Takes the report after an actor's step, and returns the operations on objects that it has added or changed. */
  update(report: ProgressReport | undefined, actor: Actor | undefined): Operation[] {
    const changed = report && report !== this.#report ? diffReports(this.#report, report) : [];
    this.#report = report;
    return changed.filter((it) => this.#note(it, actor));
  }

  /** Whether a failure stands, so that readiness cannot change the verdict. */
  get hasFailed(): boolean {
    return !!this.#report?.errors?.length || this.operations.some((it) => flawOf(it) === "Failed" && !it.clearedBy);
  }

  /** Whether something was applied whose readiness no wait of the tool's has shown. */
  get isUnchecked(): boolean {
    const all = [...this.onObjects.values(), ...this.#releases.values()].filter((it) => isAchieved(it) && !it.dryRun);
    const [applied, ready] = ["apply", "readiness"].map((intent) => all.filter((it) => intentOf(it) === intent));
    if (!ready?.length) return !!applied?.length;
    const shown = new ObjectIndex(ready);
    const needsWait = (it: Operation): boolean => isChange(it) && !isAlwaysReady(kindOf(it));
    return !!applied?.some((it) => needsWait(it) && !shown.find(it));
  }

  /** All its operations, as the latest report has them. */
  get operations(): readonly Operation[] {
    return this.#report?.operations ?? [];
  }

  #note(operation: Operation, actor: Actor | undefined): boolean {
    const { id, category, verb, dryRun } = operation;
    if (category === "release" && verb) this.#releases.set(planOf(id), operation);
    if (dryRun || !isOnObject(operation)) return false;
    const isFirst = !this.onObjects.has(id);
    if (isFirst) this.actors.set(id, actor);
    if (isFirst && category === "resource" && this.#failedWaits.find(operation)) this.#rewrites.add(id);
    if (category === "track" && flawOf(operation) === "Failed") this.#failedWaits.add(operation);
    this.onObjects.set(id, operation);
    return true;
  }

  /** The Helm release that an operation is part of. While that is Progressing, Helm says nothing of its objects. */
  releaseOf(id: string): Operation | undefined {
    return this.#releases.get(planOf(id));
  }

  /** The wait for an operation's object. `written`: the deploy has ended, so the cluster must show its write. */
  awaited(operation: Operation, written = false): WaitedFor {
    const { id, scope, startedAt, finishedAt } = operation;
    // Helm does not say when it applies each object, so any change until its end may be its own.
    const release = this.releaseOf(id);
    const end = release?.finishedAt ?? (operation.category === "track" ? startedAt : undefined) ?? finishedAt;
    const noticedAt = release?.startedAt ? Date.parse(release.startedAt) : undefined;
    const actor = this.actors.get(id);
    const { place, onTrust } = actor ?? {};
    const since = (place ?? (onTrust ? this.guess(scope) : undefined))?.began;
    const claims = written && since !== undefined && operation.category === "resource" && !release;
    return {
      onTrust,
      returned: actor?.versionOf?.(operation),
      claim: claims ? { since, wrote: wroteOf(operation), given: actor?.templateOf?.(operation) } : undefined,
      operation,
      absence: /^(?:delete|absence)$/.test(intentOf(operation)),
      place: place ?? this.guess(scope),
      rewritten: this.#rewrites.has(id),
      writtenFrom: noticedAt && (place?.began ?? noticedAt),
      noticedAt,
      writtenAt: written && end ? Date.parse(end) : undefined,
    };
  }

  /** What must be ready or gone at the end: each object by the last that was done to it, unless its wait has failed since. */
  targets(): Operation[] {
    const decided = new ObjectIndex<ScopedRef>();
    const deletedNamespaces: Operation[] = [];
    const targets: Operation[] = [];
    const all = [...this.onObjects.values()];
    const acted = new ObjectIndex(all.filter(isChange));
    for (const operation of all.toReversed()) {
      const { id, category, status, type, reason, verb, clearedBy, Version, iteration, Kind } = operation;
      const isLasting = category === "track" ? reason !== "Interrupted" : reason === "RolledBack";
      const failed = status === "Failed" && !clearedBy && isLasting;
      // What `kubectl rollout status` called ready must last too, even if this command did not apply it.
      const wasReady = type === "TrackReadiness" && !verb && isAchieved(operation);
      const confirmed = wasReady && !acted.find(operation) && !this.releaseOf(id);
      if (!failed && !confirmed && !isChange(operation)) continue;
      // A text log spells objects of one name in different namespaces alike. There, only their `iteration` tells them
      // apart.
      const isNamespaced = !isClusterScoped(operation.Group, Kind);
      const namespace = isNamespaced ? namespaceAt(operation, this.awaited(operation).place) : operation.namespace;
      const object = { ...operation, namespace };
      const partition = Version || object.namespace ? 0 : iteration;
      if (decided.find(object, undefined, partition)) continue;
      decided.add(object, partition);
      if (type === "Delete" && Kind === "Namespace") deletedNamespaces.push(operation);
      const wentWithNamespace = deletedNamespaces.some(
        (it) => it.name === object.namespace && it.scope?.server === object.scope?.server,
      );
      if (!failed && !wentWithNamespace) targets.push(operation);
    }
    return targets.reverse();
  }

  /** `kubectl delete` prints "deleted" at once, and then waits in silence for the object to go. */
  untrackedDeletions(): WaitedFor[] {
    const all = [...this.onObjects.values()];
    const tracked = new ObjectIndex(all.filter(({ type }) => type === "TrackAbsence"));
    return all
      .filter((it) => it.type === "Delete" && isAchieved(it) && !tracked.find(it))
      .map((it) => this.awaited(it));
  }
}

/** Whether it put an object in place, or took one away. A label is no deploy. */
export function isChange(operation: Operation): boolean {
  const { category, type, reason, verb } = operation;
  const touched = isAchieved(operation) && (type !== "NoOp" || reason === "Unchanged");
  return category === "resource" && touched && verb !== "label" && verb !== "annotate";
}

/** kubectl calls a patch, an edit or a `set` that changed nothing unchanged. Of an apply or a scaling it cannot tell. */
function wroteOf({ type, verb = "" }: Operation): ClaimedWrite["wrote"] {
  if (type === "NoOp") return "no";
  const isCertain = type === "Create" || (type === "Update" && /^(?:patch|edit|set |rollout restart)/.test(verb));
  return isCertain ? "surely" : "perhaps";
}
