/** Follows what owners stand for, to any depth. An owner is only as ready as what it deploys. */
import { messageOf } from "../../core/warning.js";
import type { Progress } from "../../engine/model/change.js";
import { mostTelling } from "../../kube/finding.js";
import { kindOf, labelOf } from "../../kube/identity.js";
import type { Destination } from "../../kube/kinds/gitops/delivery.js";
import { entryOf, isAlwaysReady } from "../../kube/kinds/index.js";
import { isClusterScoped } from "../../kube/names.js";
import type { Cause } from "../../report/schema.js";
import { isUndecided } from "../../report/standing.js";
import { someOf } from "../../report/words.js";
import { namespaceAt, type Place, type Site } from "./place.js";
import { Wait, type WaitedFor, waitedFor } from "./wait.js";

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

/** Hangs under each owner among a run's waits the objects that it deploys. The tree is built anew at each look. */
export class WaitTree {
  /** The parts that the last look found, by key. They keep their state for as long as they stay parts. */
  #parts = new Map<string, WaitNode>();
  /** By another cluster's address or name: the way there, or why there is none. */
  readonly #places = new Map<string, Place<Site> | string>();

  /**
   * Has `update` look at each of `roots` and at all that they now stand for. `all` has each owner before its parts.
   * `dropped` were listed, and are parts no longer.
   */
  rebuild(
    roots: readonly WaitNode[],
    update: (wait: Wait, isFinal: boolean) => void,
    now: number,
  ): { all: WaitNode[]; dropped: WaitNode[] } {
    const present = roots.filter(({ wait }) => !wait.awaited.absence);
    const owners = present.filter(({ wait }) => entryOf(kindOf(wait.awaited.operation))?.owner);
    // An object that the deploy named, and that an owner also lists, gets one wait and not two.
    const decided = owners.length > 0 ? present.filter(({ role }) => role === "decide") : [];
    const named = new Map(decided.map((it) => [keyOf(it.wait.awaited), it]));
    const earlier = this.#parts;
    this.#parts = new Map();

    const nodeFor = (awaited: WaitedFor, role: Role, revision: string | undefined): WaitNode => {
      const key = role === "decide" ? keyOf(awaited) : `${keyOf(awaited)} since ${awaited.countsFrom}`;
      const known = named.get(key) ?? this.#parts.get(key);
      if (known) return known;
      const part = earlier.get(key) ?? new WaitNode(new Wait(awaited), role);
      // A new revision starts a new wait, so that its write is not taken for someone else's interference.
      if (part.revision !== revision) Object.assign(part, { wait: new Wait(awaited), revision });
      this.#parts.set(key, part);
      return part;
    };
    const visited = new Set<WaitNode>();
    const visit = (node: WaitNode, isFinal: boolean, above: readonly WaitNode[]): void => {
      if (visited.has(node)) return;
      visited.add(node);
      update(node.wait, isFinal);
      const { role, objects, obstacle } = this.#partsOf(node, now);
      const parts = new Set(objects.map((it) => nodeFor(it, role, node.wait.delivery?.revision?.name)));
      // Flux's own Kustomization is in its own inventory, and the tree must have no circle.
      node.parts = [...parts].filter((it) => !above.includes(it) && !isAtOrAbove(it, node));
      for (const part of node.parts) {
        if (role === "decide") part.owner ??= node;
        visit(part, isFinal, [...above, node]);
      }
      node.sumUp(obstacle);
    };
    for (const it of [...roots, ...earlier.values()]) it.owner = undefined;
    for (const root of [...owners, ...roots]) visit(root, root.role !== "explain", []);

    const informants = [...this.#parts.values()].filter(({ role }) => role === "inform");
    return {
      all: [...roots.filter(({ owner }) => !owner).flatMap(withListedParts), ...informants],
      dropped: [...earlier.values()].filter((it) => it.reported && !visited.has(it)),
    };
  }

  /** Parts are listed and judged once their owner has written them. Until then they only inform it. */
  #partsOf({ wait, role }: WaitNode, now: number): { role: Role; objects: WaitedFor[]; obstacle?: string } {
    const { parts, revision, sought } = wait.delivery ?? {};
    const { operation, countsFrom } = wait.awaited;
    const isListed = role === "decide" && !!parts && !parts.areAwaited && parts.writingSince === undefined;
    // Flux goes on once a dependency calls itself ready, whatever its pods do.
    if (!parts || (!isListed && wait.progress?.status === "Completed")) return { role, objects: [] };
    const place = parts.destination ? this.#placeOf(parts.destination, wait.awaited.place) : wait.awaited.place;
    if (typeof place === "string") return { role, objects: [], obstacle: isListed ? place : undefined };

    const scope = parts.destination ? { ...operation.scope, ...place.scope } : operation.scope;
    const common: Partial<WaitedFor> = {
      isPart: isListed,
      writtenAt: isListed ? now : undefined,
      countsFrom: parts.writingSince === undefined ? countsFrom : Math.max(parts.writingSince, countsFrom ?? 0),
      sought: sought && { ...sought, branch: revision?.branch ?? sought.branch },
    };
    const objects = parts.objects
      .filter((it) => isListed || !isAlwaysReady(it))
      .map((it) => ({ ...waitedFor(it, scope, place), ...common }));
    return { role: isListed ? "decide" : "inform", objects };
  }

  /** Where an owner sends its objects, or why they cannot be followed there. */
  #placeOf(destination: Destination, from: Place<Site>): Place<Site> | string {
    const cluster = destination.server || destination.name;
    if (!cluster) return "its objects go to another cluster, by spec.kubeConfig, and are not seen from here";
    const place = this.#places.get(cluster) ?? reach(destination, from, `its objects go to the cluster ${cluster}`);
    this.#places.set(cluster, place);
    return place;
  }
}

function reach(destination: Destination, { access, began }: Place<Site>, lead: string): Place<Site> | string {
  try {
    const there = access instanceof Error ? undefined : access.elsewhere?.(destination);
    if (!there) return `${lead}, for which the kubeconfig has no context`;
    const scope = { context: there.context, server: there.server };
    return { access: there, namespaceKnown: true, clusterKnown: true, scope, began };
  } catch (error) {
    return `${lead}: ${messageOf(error)}`;
  }
}

function withListedParts(node: WaitNode): WaitNode[] {
  return [node, ...node.parts.filter(({ owner }) => owner === node).flatMap(withListedParts)];
}

function isAtOrAbove(owner: WaitNode, part: WaitNode | undefined): boolean {
  return !!part && (part === owner || isAtOrAbove(owner, part.owner));
}

function keyOf({ operation, place }: WaitedFor): string {
  const { Group, Kind, name } = operation;
  const namespace = isClusterScoped(Group, Kind) ? operation.namespace : namespaceAt(operation, place);
  const server = place.access instanceof Error ? "" : place.access.server;
  return [server, Group, Kind.toLowerCase(), namespace, name].join(" ");
}
