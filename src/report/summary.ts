import { groupBy } from "../core/groups.js";
import { ObjectIndex, type ScopedRef } from "../kube/identity.js";
import { contextsOf, isAwaited, isOnObject, isPlaced, planOf, withFields } from "./operation.js";
import { underOwners } from "./owners.js";
import type { RootCause } from "./root-cause.js";
import type { Counts, Operation, Outcome, ProgressReport, Run } from "./schema.js";
import { isSnapshot } from "./snapshot.js";
import { flawOf, intentOf, isAchieved, isDryRun, isJudged, isRemoval, PRUNE, standingFlawOf } from "./standing.js";
import { Story } from "./story.js";
import { type Times, timesOf } from "./times.js";
import { uncheckedIn } from "./vocabulary.js";
import { type ObjectState, someOf, stateOf, subjectOf, taskOf, withNames } from "./words.js";

/** One object of a rollout, however many operations and tries it took. */
export interface ObjectSummary {
  /** `Deployment shop/web`. */
  name: string;
  /** Its context, if the run acted in several. */
  context?: string;
  /** In a word or two: `ready`, `waiting`, `timed out`, `blocked`. */
  state: ObjectState;
  /**
   * The operation that says most about it: a failure that stands, or else the latest to get anywhere. If a later success
   * made up for that one without naming the object, as Helm's does, this is a Completed copy of it.
   */
  operation: Operation;
  /** Whether it failed at first, and a later try made up for that. A wait that ran out and was repeated is no failure. */
  retried: boolean;
  /** For a release that was worked on more than once: the operation of each attempt, in order. */
  attempts?: Operation[];
  /** What went out, if the cluster showed a change: `app 1.0 → 1.1, revision 7`. While it is not live, also what is serving. */
  change?: string;
  /** How many owners it is listed under, if any. It follows the Kustomization, HelmRelease or Application that deploys it. */
  depth?: number;
}

/** What a person wants to know of a report. */
export interface Summary extends Times {
  outcome: Outcome;
  /** Which run it is, if its source was live. `startedAt` and `durationMs` are then the run's. */
  run?: Run;
  /** Whether all of it was only rehearsed. */
  dryRun: boolean;
  /** Given if the run did not wait, so that Succeeded means applied and not live. One of `warnings` says so too. */
  unchecked?: true;
  /** The kubeconfig contexts in which it acted, as far as they are known. */
  contexts?: string[];
  /** The commits, chart versions or digests that Flux or Argo CD deployed, or were to. */
  revisions?: string[];
  objects: ObjectSummary[];
  /** None if the outcome is Succeeded, and at least one if it is Failed. */
  causes: RootCause[];
  /** The objects that have a cause and have not failed: so far, or by the end of a run that was cut short. */
  stuck: RootCause[];
  /** The objects that were running, paused or still to come when their run ended. */
  unfinished: ObjectSummary[];
  /** The report's own, and what the applier refused to do. */
  warnings: string[];
  /** Given if the report was shortened to fit a broker, and so lists only some objects: the counts of the whole. */
  shortened?: Counts;
}

/** The cluster's times are cut to the second, and its clock may be behind. */
const CLOCK_SLACK_MS = 2000;

const SUMMARIES = new WeakMap<ProgressReport, Summary>();

/** As `summarize`, but the outputs of one report share the result, so none may change it. */
export function summaryOf(report: ProgressReport): Readonly<Summary> {
  const summary = SUMMARIES.get(report) ?? summarize(report);
  // A report from elsewhere may yet be edited by its owner.
  if (isSnapshot(report)) SUMMARIES.set(report, summary);
  return summary;
}

/** Sums a report up by object. It reads only plain data, so it works on a report that went through JSON. */
export function summarize(report: ProgressReport): Summary {
  const { outcome } = report;
  const operations = report.operations.filter(isJudged);
  const histories = byObject(operations);
  const afterRetry = retryResolverOf(operations);
  const story = new Story(operations);
  const contexts = contextsOf(operations);
  const objects = histories.map((history) => {
    const object = summarizeObject(history, outcome, afterRetry);
    const change = story.changeOf(object.operation, history);
    if (contexts.length > 1 && object.operation.scope?.context) object.context = object.operation.scope.context;
    if (change) object.change = change;
    return object;
  });
  const revisions = [...new Set(operations.map((it) => !it.owner && it.rollout?.source).filter(Boolean))] as string[];
  const { causes, stuck, warnings } = troublesOf(report, objects, histories, story);
  const isUnfinished = ({ operation: it }: ObjectSummary): boolean =>
    (standingFlawOf(it, outcome) === "Incomplete" && (isOnObject(it) || outcome !== "Failed")) ||
    (it.status === "Canceled" && it.reason === "Paused");

  return {
    outcome,
    ...(report.run && { run: report.run }),
    dryRun: isDryRun(report),
    ...(uncheckedIn(report) && { unchecked: true }),
    ...(contexts.length > 0 && { contexts }),
    ...(revisions.length > 0 && { revisions }),
    objects: underOwners(objects, (_, i) => histories[i] ?? []),
    causes,
    stuck,
    unfinished: objects.filter(isUnfinished),
    warnings,
    ...(report.counts.total > operations.filter(isOnObject).length && { shortened: report.counts }),
    ...timesOf(report, histories),
  };
}

/** What has failed, what is stuck, and what the applier refused to do. `histories` are those of `objects`. */
function troublesOf(
  { outcome, errors, warnings = [], run }: ProgressReport,
  objects: readonly ObjectSummary[],
  histories: readonly Operation[][],
  story: Story,
): Pick<Summary, "causes" | "stuck" | "warnings"> {
  const blocked = objects.filter(({ operation }) => operation.reason === "DependencyFailed");
  const victims = groupBy(blocked, ({ operation }) => [operation.blockedBy]);
  const blockedBy = (id?: string): string[] => [...new Set(victims.get(id)?.map(({ name }) => name))];
  const explain = (object: ObjectSummary, tries: Operation[], history?: Operation[]): RootCause => {
    const last = tries.at(-1) as Operation;
    const names = tries.flatMap(({ id }) => blockedBy(id));
    return { ...causeOf(object, last, names, run), ...(history && story.nextSteps(last, history)) };
  };

  // A release's Error repeats that of its objects, or an entry of `errors`.
  const isCause = (it: Operation): boolean =>
    standingFlawOf(it, outcome) === "Failed" && !(it.category === "release" && it.reason === "Error");
  const [causes, stuck, refusals]: [RootCause[], RootCause[], RootCause[]] = [[], [], []];
  objects.forEach((object, i) => {
    const { operation } = object;
    const history = histories[i] as Operation[];
    // Repeated tries at the same work are one cause.
    const works = history.some(isCause) ? groupBy(history.filter(isCause), (it) => [`${intentOf(it)} ${it.verb}`]) : [];
    for (const tries of works.values()) causes.push(explain(object, tries, history));
    if (operation.cause && (isAwaited(operation) || standingFlawOf(operation, outcome) === "Incomplete"))
      stuck.push(explain(object, [operation], history));
    if (operation.reason === "Refused" || (blocked.length > 0 && !flawOf(operation) && victims.has(operation.id)))
      refusals.push(explain(object, [operation]));
  });

  // kubectl's error that names no object is also that of the planned object which it printed no result for.
  const quotedByCauses = new Set(causes.map(({ operation }) => operation?.message));
  const otherErrors = errors.filter((it) => !quotedByCauses.has(it));
  const undo = otherErrors.length > 0 && story.undoAll(histories);
  for (const message of otherErrors) causes.push({ title: "error", message: withNames(message), blocked: [], ...undo });

  // Old appliers do not say what blocked an object. If there is only one cause, it was that.
  const orphans = blockedBy(undefined);
  const only = causes.length === 1 && causes[0];
  if (only) only.blocked = only.blocked.concat(orphans);
  const unexplained = orphans.length > 0 && !only ? [`blocked by another object: ${someOf(orphans)}`] : [];

  if (outcome !== "Failed" || causes.length > 0)
    return { causes, stuck, warnings: [...warnings, ...refusals.map(inOneLine), ...unexplained] };
  // With no failure, only `strict` can have made the outcome Failed.
  if (refusals.length === 0) refusals.push({ title: "error", message: "the run failed", blocked: [] });
  return { causes: refusals, stuck, warnings: [...warnings, ...unexplained] };
}

function causeOf(object: ObjectSummary, operation: Operation, blocked: string[], run: Run | undefined): RootCause {
  const { cause, reason, message = "" } = operation;
  const failure = reason === "RolledBack" ? stateOf(operation) : `${taskOf(operation)} ${stateOf(operation)}`;
  const began = Date.parse(run?.startedAt ?? operation.startedAt ?? "");
  return {
    title: `${fullNameOf(object)}: ${cause?.reason ?? failure}`,
    message: cause?.message ?? withNames(message),
    object: object.name,
    operation,
    blocked,
    ...(object.change && { change: object.change }),
    ...(cause?.logs && { logs: cause.logs }),
    ...(cause?.since && !(Date.parse(cause.since) > began - CLOCK_SLACK_MS) && { since: cause.since }),
  };
}

/** The operations of each object, in order. */
function byObject(operations: readonly Operation[]): Operation[][] {
  const index = new ObjectIndex<ScopedRef & { history: Operation[] }>();
  const histories: Operation[][] = [];
  for (const operation of operations) {
    // A text log has no versions or namespaces, so `service/web created` twice in one run is two objects, which differ
    // only in their iteration. Where the version is known, a later iteration is the same object tried again.
    const twin = operation.Version || isPlaced(operation) || !isOnObject(operation) ? 0 : operation.iteration;
    if (index.find(operation, undefined, twin)?.history.push(operation)) continue;
    const { Group, Version, Kind, name, namespace, scope } = operation;
    const history = [operation];
    index.add({ Group, Version, Kind, name, namespace, scope, history }, twin);
    histories.push(history);
  }
  return histories;
}

/** Gives what became of an object whose last operation belongs to a try that a later one made up for. */
function retryResolverOf(operations: readonly Operation[]): (last: Operation) => Operation {
  const cleared = operations.filter(({ clearedBy }) => clearedBy);
  if (cleared.length === 0) return (last) => last;
  const byId = new Map(operations.map((it) => [it.id, it]));
  // A release's success also covers the objects that its failed try never came to.
  const releases = new Map(cleared.filter((it) => !isOnObject(it)).map((it) => [planOf(it.id), it.clearedBy]));
  return (last) => {
    const retryId = last.clearedBy ?? releases.get(planOf(last.id));
    if (!retryId || isAchieved(last) || !isOnObject(last)) return last;
    const retry = byId.get(retryId);
    if (retry && subjectOf(retry) === subjectOf(last) && isAchieved(retry)) return retry;
    const type = last.verb === PRUNE || isRemoval(retry ?? last) ? "Delete" : "Apply";
    const trouble = { reason: undefined, message: undefined, cause: undefined, blockedBy: undefined };
    return withFields(last, { ...trouble, category: "resource", type, status: "Completed" });
  };
}

function summarizeObject(
  history: readonly Operation[],
  outcome: Outcome,
  afterRetry: (last: Operation) => Operation,
): ObjectSummary {
  const real = history.every((it) => it.dryRun) ? history : history.filter((it) => !it.dryRun);
  const isFlawed = history.some((it) => flawOf(it));
  const operation =
    real.findLast((it) => it.status === "Progressing") ??
    (isFlawed ? worstOf(history, outcome) : undefined) ??
    afterRetry(real.findLast(isInformative) ?? (real[0] as Operation));
  const retried =
    isFlawed && history.some((it, i) => flawOf(it) === "Failed" && !standingFlawOf(it, outcome) && !isPoll(history, i));
  const object = { name: subjectOf(operation), state: stateOf(operation), operation, retried };
  return !isOnObject(operation) && history.length > 1 ? { ...object, attempts: [...history] } : object;
}

/** The last failure that stands, by preference not a rollback, or else the first operation that fell short. */
function worstOf(history: readonly Operation[], outcome: Outcome): Operation | undefined {
  const standing = history.filter((it) => standingFlawOf(it, outcome));
  const failures = standing.filter((it) => flawOf(it) === "Failed");
  return failures.findLast((it) => it.reason !== "RolledBack") ?? failures.at(-1) ?? standing[0];
}

/** An object that was applied is not shown as pending or skipped just because its wait is. */
function isInformative({ status, reason, category }: Operation): boolean {
  if (reason === "Paused" || reason === "DependencyFailed") return true;
  return status !== "Pending" && (status !== "Canceled" || (category !== "track" && reason !== "Superseded"));
}

/** Whether the operation at this position is a wait that ran out, after which the object was only waited for again. */
function isPoll(history: readonly Operation[], position: number): boolean {
  const { reason, scope } = history[position] as Operation;
  // Helm's wait is a part of its upgrade, which fails with it.
  return reason === "Timeout" && !scope?.release && history.slice(position).every((it) => it.category === "track");
}

/** `Deployment shop/web`, or with several contexts, `Deployment shop/web on east`. */
export function fullNameOf({ name, context }: Pick<ObjectSummary, "name" | "context">): string {
  return context ? `${name} on ${context}` : name;
}

function inOneLine({ title, message, blocked }: RootCause): string {
  const victims = blocked.length > 3 ? `${blocked.length} objects` : blocked.join(", ");
  return `${title}${message && `: ${message}`}${victims && `; it blocked ${victims}`}`;
}
