/** An owner is only as ready as what it deploys, so its account sums up those of its parts. */
import type { Progress } from "../../engine/model/change.js";
import { mostTelling } from "../../kube/finding.js";
import { labelOf } from "../../kube/identity.js";
import type { Cause } from "../../report/schema.js";
import { isUndecided } from "../../report/standing.js";
import { someOf } from "../../report/words.js";
import type { Wait } from "./wait.js";

/**
 * `explain` only adds a cause to a wait of the tool's. `decide` is a wait of our own, which gives the status too.
 * `if-held` is listed only if it has a cause: a deletion that timed out, or what an unknown tool wrote before it failed.
 * `inform` is never listed. It is a part that may not have been written yet, and it only gives its owner a cause.
 */
export type Role = "explain" | "decide" | "if-held" | "inform";

/** A wait in its place among owners and parts. */
export class Followed {
  /** What the report has been told. */
  told = "";
  /** Its own account together with its parts'. */
  progress: Progress | undefined;
  /** The owner that it is listed under. */
  owner: Followed | undefined;
  parts: readonly Followed[] = [];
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

  /** Itself, and all below it that only inform it. */
  get informants(): Followed[] {
    const all = new Set<Followed>([this]);
    for (const { parts } of all) for (const part of parts) if (part.role === "inform") all.add(part);
    return [...all];
  }

  /** Sets `progress`. `obstacle` says why its parts cannot be followed. */
  sumUp(obstacle: string | undefined): void {
    const own = this.wait.progress;
    if (!own || !this.wait.delivery) this.progress = own;
    else if (own.status !== "Completed") this.progress = this.#withDeepestCause(own);
    else if (obstacle) this.progress = { ...own, status: "Failed", reason: "Held", message: obstacle };
    else this.progress = this.#onceLive(own);
  }

  #withDeepestCause(own: Progress): Progress {
    const below = this.informants.slice(1).map(({ wait }) => wait);
    const held = below.find(({ progress }) => progress?.reason === "Held");
    if (held && !own.cause) return { ...own, status: "Failed", reason: "Held", message: accountOf(held) };

    // An owner's own cause is often only that a part is not ready.
    const causes = below.filter(({ finding, progress }) => finding && !finding.benign && progress?.cause);
    const leaves = causes.filter(({ delivery }) => !delivery?.parts);
    const finding = mostTelling((leaves.length > 0 ? leaves : causes).flatMap((it) => it.finding ?? []));
    const stuck = causes.find((it) => it.finding === finding);
    const ofPart = stuck?.progress?.cause && { ...stuck.progress.cause, message: accountOf(stuck) };
    const now =
      own.cause && own.cause.object !== labelOf(own.object ?? this.wait.awaited.operation) ? own.cause : ofPart;
    // Once the controller has seen the failure, it may start pods of the earlier revision, whose troubles are not the cause.
    const isOutlasting = own.cause && this.#deepest && this.#deepest.object !== now?.object && (!now || now === ofPart);
    if (!isOutlasting) this.#deepest = now ?? undefined;
    if (!this.#deepest) return own;
    return { ...own, cause: this.#deepest, ...(own.reason === "Unfinished" && { reason: "Error" }) };
  }

  /** Its controller's word is needed, and is not enough. */
  #onceLive(own: Progress): Progress {
    this.#deepest = undefined;
    const parts = this.parts.filter((it) => it.owner === this);
    const open = parts.filter((it) => !it.isOver).map(({ wait }) => labelOf(wait.awaited.operation));
    if (open.length > 0) return { ...own, status: "Progressing", message: `Awaiting health: ${someOf(open)}` };
    const flawed = parts.filter(({ progress }) => progress?.status === "Failed");
    const worst = flawed.find(({ progress }) => !isUndecided(progress?.reason)) ?? flawed[0];
    if (!worst) return own;
    const message = `${labelOf(worst.wait.awaited.operation)} is not ready`;
    return { ...own, status: "Failed", reason: worst.progress?.reason, message };
  }
}

function accountOf({ awaited, progress }: Wait): string {
  const [label, { cause, message } = {}] = [labelOf(awaited.operation), progress];
  return `${label}: ${cause?.message ?? message}`;
}
