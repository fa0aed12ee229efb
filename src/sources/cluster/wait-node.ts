/** An owner is only as ready as what it deploys, so its progress sums up that of its parts. */
import type { Progress } from "../../engine/model/change.js";
import { mostTelling } from "../../kube/finding.js";
import { labelOf } from "../../kube/identity.js";
import type { Cause } from "../../report/schema.js";
import { isUndecided } from "../../report/standing.js";
import { someOf } from "../../report/words.js";
import type { Wait } from "./wait.js";

/**
 * - `explain`: a wait of the tool's, to which only a cause is added.
 * - `decide`: a wait of our own, which gives the status too.
 * - `list-if-stuck`: is listed only if it has a cause, as for a deletion that timed out, or what an unknown tool wrote.
 * - `inform`: is never listed. It is a part that may not have been written yet, and it only gives its owner a cause.
 */
export type Role = "explain" | "decide" | "list-if-stuck" | "inform";

/** A wait in the tree of owners and their parts. */
export class WaitNode {
  /** What the report was last told of it, as JSON. Empty until it is listed. */
  reported = "";
  /** Its own wait's progress together with its parts'. */
  progress: Progress | undefined;
  /** The owner that it is listed under. */
  owner: WaitNode | undefined;
  parts: readonly WaitNode[] = [];
  /** The revision under which it became a part. */
  revision: string | undefined;
  /** The cause that was found below it. That outlasts a rollback, which takes the pods away. */
  #deepest: Cause | undefined;

  constructor(
    public wait: Wait,
    readonly role: Role,
  ) {}

  get isOver(): boolean {
    return !this.wait.pending && !!this.progress && this.progress.status !== "Progressing";
  }

  /** Itself, and then all below it that have the role `inform`. */
  get withInformants(): WaitNode[] {
    const all = new Set<WaitNode>([this]);
    for (const { parts } of all) for (const part of parts) if (part.role === "inform") all.add(part);
    return [...all];
  }

  /** Sets `progress`, once its parts have theirs. `obstacle` says why its parts cannot be followed. */
  sumUp(obstacle: string | undefined): void {
    const own = this.wait.progress;
    if (!own || !this.wait.delivery) this.progress = own;
    else if (own.status !== "Completed") this.progress = this.#withDeepestCause(own);
    else if (obstacle) this.progress = { ...own, status: "Failed", reason: "Held", message: obstacle };
    else this.progress = this.#withHealthOfParts(own);
  }

  /** For an owner that its controller does not call ready. */
  #withDeepestCause(own: Progress): Progress {
    const below = this.withInformants.slice(1).map(({ wait }) => wait);
    const held = below.find(({ progress }) => progress?.reason === "Held");
    if (held && !own.cause) return { ...own, status: "Failed", reason: "Held", message: describe(held) };

    // A cause in the owner itself is often only that a part is not ready. One in its source or its hook says more.
    const isOfAnother = own.cause && own.cause.object !== labelOf(own.object ?? this.wait.awaited.operation);
    const ofPart = deepestCauseAmong(below);
    // Once the controller has seen the failure, it may start pods of the earlier revision, whose troubles are not the cause.
    const keepsEarlier = own.cause && this.#deepest && this.#deepest.object !== ofPart?.object;
    if (isOfAnother) this.#deepest = own.cause ?? undefined;
    else if (!keepsEarlier) this.#deepest = ofPart;
    if (!this.#deepest) return own;
    return { ...own, cause: this.#deepest, ...(own.reason === "Unfinished" && { reason: "Error" }) };
  }

  /** For an owner that its controller calls ready, which counts only if its parts are ready too. */
  #withHealthOfParts(own: Progress): Progress {
    this.#deepest = undefined;
    const parts = this.parts.filter((it) => it.owner === this);
    const open = parts.filter((it) => !it.isOver).map(({ wait }) => labelOf(wait.awaited.operation));
    if (open.length > 0) return { ...own, status: "Progressing", message: `Awaiting health: ${someOf(open)}` };
    const failed = parts.filter(({ progress }) => progress?.status === "Failed");
    const worst = failed.find(({ progress }) => !isUndecided(progress?.reason)) ?? failed[0];
    if (!worst) return own;
    const message = `${labelOf(worst.wait.awaited.operation)} is not ready`;
    return { ...own, status: "Failed", reason: worst.progress?.reason, message };
  }
}

/** The cause of a workload says more than that of an owner above it. */
function deepestCauseAmong(waits: readonly Wait[]): Cause | undefined {
  const stuck = waits.filter(({ finding, progress }) => finding && !finding.benign && progress?.cause);
  const leaves = stuck.filter(({ delivery }) => !delivery?.parts);
  const finding = mostTelling((leaves.length > 0 ? leaves : stuck).flatMap((it) => it.finding ?? []));
  const wait = stuck.find((it) => it.finding === finding);
  return wait?.progress?.cause ? { ...wait.progress.cause, message: describe(wait) } : undefined;
}

function describe({ awaited, progress }: Wait): string {
  return `${labelOf(awaited.operation)}: ${progress?.cause?.message ?? progress?.message}`;
}
