import { groupBy } from "../core/groups.js";
import { lookCommand, shellLineOf, undoCommands, type Words } from "./next-steps.js";
import { isOnObject, isOnRelease, planOf } from "./operation.js";
import { describeRollout } from "./rollout.js";
import type { NextSteps } from "./root-cause.js";
import type { Operation } from "./schema.js";
import { HELM_VERBS, HOOK, isAchieved, isRollback } from "./standing.js";

const wasUndone = (it: Operation): boolean =>
  !it.clearedBy && (it.reason === "RolledBack" || (isRollback(it) && isAchieved(it)));
const isDeploy = ({ category, verb }: Operation): boolean =>
  verb === HELM_VERBS.upgrade || (category === "resource" && (!verb || verb.startsWith("set ")));
/** A workload that did not change has a `rollout` too, with only what is `running`. */
const tellsChange = ({ rollout }: Operation): boolean => !!rollout && (!rollout.running || !!rollout.revision);
const wasDeletedAfter = (wait: Operation, history: readonly Operation[]): boolean =>
  history.slice(history.indexOf(wait)).some((it) => it.type === "Delete" && isAchieved(it) && !it.dryRun);
const releaseKeyOf = ({ scope }: Operation): string[] =>
  scope?.release ? [JSON.stringify([scope.release, scope.namespace, scope.server])] : [];

/** Tells what went out of each object of a report, and what to do about a failure. */
export class Story {
  readonly #releases: Map<string, Operation[]>;
  readonly #owners: Map<string | undefined, Operation>;

  /** `operations` are those that the verdict goes by. */
  constructor(operations: readonly Operation[]) {
    this.#releases = groupBy(operations.filter(isOnRelease), releaseKeyOf);
    this.#owners = new Map(operations.filter((it) => it.rollout?.source).map((it) => [it.id, it]));
  }

  /** `current` is the operation that says most of the object's `history`. */
  changeOf(current: Operation, history: readonly Operation[]): string | undefined {
    if (isCompletedJob(current, history)) return "completed";
    const rollout = history.findLast((it) => tellsChange(it) && isOnObject(it))?.rollout;
    if (!rollout || (!isAchieved(current) && this.#isRolledBack(current, history))) return undefined;
    return describeRollout(rollout, isAchieved(current)) || undefined;
  }

  /** For an object that has failed or is stuck. */
  nextSteps(subject: Operation, history: readonly Operation[]): NextSteps {
    const look = !this.#isRolledBack(subject, history) && !wasDeletedAfter(subject, history) && lookCommand(subject);
    return { ...(look && { look: shellLineOf([look]) }), ...withUndo(this.#undoOf(subject, history)) };
  }

  /** For an error that names no object, such as a failed smoke test: undoes all that went out, the latest first. */
  undoAll(histories: readonly (readonly Operation[])[]): NextSteps {
    const subjects = histories.map((history) => history.findLast(tellsChange));
    // A release is not taken back to a revision in which one of its workloads was stuck already.
    const stuck = new Set(subjects.flatMap((it) => (it && this.#isStuckBefore(it) ? releaseKeyOf(it) : [])));
    const undoOf = (subject: Operation | undefined, i: number): Words[] =>
      subject && !releaseKeyOf(subject).some((it) => stuck.has(it)) ? this.#undoOf(subject, histories[i] ?? []) : [];
    const commands = subjects.map(undoOf).reverse().flat();
    return withUndo([...new Map(commands.map((it) => [`${it}`, it])).values()]);
  }

  #undoOf(subject: Operation, history: readonly Operation[]): Words[] {
    // A commit stays in git, and is tried again, although a controller has rolled it back.
    const revert = this.#revertOf(subject);
    if (revert || this.#isRolledBack(subject, history) || this.#isStuckBefore(subject)) return revert ?? [];
    // If a script upgrades a release twice, the first upgrade knows what was live before them both.
    return [...this.#triesOf(subject), subject].map(undoCommands).find(Boolean) ?? [];
  }

  /** The nearest owner that a commit reached knows how to undo it. */
  #revertOf(operation: Operation): Words[] | undefined {
    const chain = new Set<Operation | undefined>([operation]);
    for (const it of chain) chain.add(this.#owners.get(it?.owner));
    return [...chain].map((it) => it?.rollout?.source && undoCommands(it)).find(Boolean) || undefined;
  }

  /**
   * Helm calls a revision deployed even if its pods never came up, and going back to that revision would mend nothing.
   * If the release has `wasStuck` too, its `previous` is already an older revision that did serve.
   */
  #isStuckBefore(operation: Operation): boolean {
    const [first] = this.#triesOf(operation);
    return !!operation.rollout?.wasStuck && !!first && !first.rollout?.wasStuck;
  }

  #releaseOf(operation: Operation): Operation[] {
    return this.#releases.get(releaseKeyOf(operation)[0] ?? "") ?? [];
  }

  /** The work on its release since that was last rolled back. */
  #triesOf(operation: Operation): Operation[] {
    const all = this.#releaseOf(operation);
    return all.slice(all.findLastIndex(wasUndone) + 1);
  }

  /** Whether its latest deploy has been rolled back, so that its pods and the facts of its rollout are gone. */
  #isRolledBack(operation: Operation, history: readonly Operation[]): boolean {
    const all = [...history, ...this.#releaseOf(operation)];
    const lastPlan = (test: (it: Operation) => boolean): number =>
      all.reduce((last, it) => (test(it) ? Math.max(last, planOf(it.id)) : last), 0);
    return lastPlan(wasUndone) >= Math.max(1, lastPlan(isDeploy));
  }
}

function withUndo(commands: Words[]): NextSteps {
  return commands.length > 0 ? { undo: shellLineOf(commands), undoArgs: commands } : {};
}

/** Whether the deploy ran a Job to its end. To kpt a Job is ready once it has started, so a met wait is not enough. */
function isCompletedJob(current: Operation, history: readonly Operation[]): boolean {
  if (current.Kind !== "Job" || current.type !== "TrackReadiness" || !isAchieved(current)) return false;
  const isNews = current.owner || history.some((it) => it.category === "resource" && it.type !== "NoOp");
  return history.some(
    ({ verb, message = "" }) =>
      verb === HOOK || verb === "wait --for=condition=complete" || (isNews && /^Job completed/i.test(message)),
  );
}
