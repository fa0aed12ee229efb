import { groupBy } from "../core/groups.js";
import { lookCommand, undoCommand } from "./next-steps.js";
import { isOnObject } from "./operation.js";
import { describeRollout } from "./rollout.js";
import type { Operation } from "./schema.js";
import { isAchieved, isRollback } from "./standing.js";

const wasUndone = (it: Operation): boolean => it.reason === "RolledBack" || (isRollback(it) && isAchieved(it));
const releaseKeyOf = ({ scope }: Operation): string[] =>
  scope?.release ? [JSON.stringify([scope.release, scope.namespace, scope.server])] : [];

/** Tells what went out of each object of a report, and what to do about a failure. */
export class Story {
  readonly #releases: Map<string, Operation[]>;
  readonly #owners: Map<string | undefined, Operation>;

  constructor(operations: readonly Operation[]) {
    this.#releases = groupBy(
      operations.filter((it) => !isOnObject(it)),
      releaseKeyOf,
    );
    this.#owners = new Map(operations.flatMap((it) => (it.rollout?.source ? [[it.id, it]] : [])));
  }

  /** `current` is the operation that says most of the object's `history`. */
  changeOf(current: Operation, history: readonly Operation[]): string | undefined {
    const rollout = history.findLast((it) => it.rollout && isOnObject(it))?.rollout;
    if (!rollout || this.#isOver(current, history)) return undefined;
    return describeRollout(rollout, isAchieved(current)) || undefined;
  }

  /** With no `failure`, for an error that names no object. */
  nextSteps(failure: Operation | undefined, history: readonly Operation[] = []): { look?: string; undo?: string } {
    const subject =
      failure ?? [...this.#releases.values()].flat().findLast((it) => it.status === "Failed" && !it.clearedBy);
    if (!subject) return {};
    // A commit stays in git, and is tried again, although a controller has rolled it back.
    const revert = this.#revertOf(subject);
    if (this.#isOver(subject, history)) return revert ? { undo: revert } : {};
    // Helm calls a revision deployed even if its pods never came up, and going back to such a one would mend nothing.
    const releases = subject.rollout?.wasStuck ? [] : this.#releaseOf(subject);
    // If a script upgrades a release twice, the first upgrade knows what was live before them both.
    const undo = revert ?? [subject, ...releases].map(undoCommand).find(Boolean);
    const look = lookCommand(subject);
    return { ...(look && { look }), ...(undo && { undo }) };
  }

  /** The nearest owner that a commit reached knows how to undo it. */
  #revertOf(operation: Operation): string | undefined {
    const chain = new Set<Operation | undefined>([operation]);
    for (const it of chain) chain.add(this.#owners.get(it?.owner));
    return [...chain].map((it) => it?.rollout?.source && undoCommand(it)).find(Boolean) || undefined;
  }

  #releaseOf(operation: Operation): Operation[] {
    return this.#releases.get(releaseKeyOf(operation)[0] ?? "") ?? [];
  }

  /** Whether its deploy has been rolled back, so that its pods and the facts of its rollout are gone. */
  #isOver(operation: Operation, history: readonly Operation[]): boolean {
    return (
      !isAchieved(operation) && [...history, ...this.#releaseOf(operation)].some((it) => wasUndone(it) && !it.clearedBy)
    );
  }
}
