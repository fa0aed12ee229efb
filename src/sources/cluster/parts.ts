/** Follows what owners stand for, to any depth. */
import { messageOf } from "../../core/warning.js";
import { namespaceOf, refOf } from "../../kube/identity.js";
import type { Destination } from "../../kube/kinds/gitops/delivery.js";
import { entryOf, isAlwaysReady } from "../../kube/kinds/index.js";
import { isClusterScoped } from "../../kube/names.js";
import { Followed, type Role } from "./followed.js";
import { type Place, type Site, usualNamespace } from "./place.js";
import { Wait, type WaitedFor } from "./wait.js";

/** The parts of the owners among a run's waits. */
export class Parts {
  #known = new Map<string, Followed>();
  readonly #places = new Map<string, Place<Site> | string>();

  /**
   * Has `update` look at each of `roots` and at all that they now stand for. `all` has each owner before its parts.
   * `dropped` were listed, and are parts no longer.
   */
  follow(
    roots: readonly Followed[],
    update: (wait: Wait, isFinal: boolean) => void,
    now: number,
  ): { all: Followed[]; dropped: Followed[] } {
    const isOwner = ({ wait: { awaited } }: Followed): boolean =>
      !awaited.absence && !!entryOf({ group: awaited.operation.Group, kind: awaited.operation.Kind })?.owner;
    const owners = roots.filter(isOwner);
    const decided =
      owners.length > 0 ? roots.filter(({ role, wait }) => role === "decide" && !wait.awaited.absence) : [];
    const named = new Map(decided.map((it) => [keyOf(it.wait.awaited), it]));
    const [earlier, seen, path] = [this.#known, new Set<Followed>(), new Set<Followed>()];
    this.#known = new Map();

    const partFor = (awaited: WaitedFor, role: Role, revision: string | undefined): Followed => {
      const key = role === "decide" ? keyOf(awaited) : `${keyOf(awaited)} since ${awaited.countsFrom}`;
      const known = named.get(key) ?? this.#known.get(key);
      if (known) return known;
      const part = earlier.get(key) ?? new Followed(new Wait(awaited), role);
      // What a later commit writes is no one else's interference.
      if (part.revision !== revision) Object.assign(part, { wait: new Wait(awaited), revision });
      this.#known.set(key, part);
      return part;
    };
    const visit = (followed: Followed, isFinal: boolean): void => {
      if (seen.has(followed)) return;
      seen.add(followed);
      update(followed.wait, isFinal);
      const { role, objects, obstacle } = this.#partsOf(followed, now);
      path.add(followed);
      const parts = objects.map((it) => partFor(it, role, followed.wait.delivery?.revision?.name));
      // Flux's own Kustomization is in its own inventory.
      followed.parts = [...new Set(parts)].filter((it) => !path.has(it) && !isAbove(it, followed));
      for (const part of followed.parts) {
        if (role === "decide") part.owner ??= followed;
        visit(part, isFinal);
      }
      path.delete(followed);
      followed.sumUp(obstacle);
    };
    for (const it of [...roots, ...earlier.values()]) it.owner = undefined;
    for (const root of [...owners, ...roots]) visit(root, root.role !== "explain");

    const inOrder = (it: Followed): Followed[] => [
      it,
      ...it.parts.filter(({ owner }) => owner === it).flatMap(inOrder),
    ];
    const informing = [...this.#known.values()].filter(({ role }) => role === "inform");
    return {
      all: [...roots.filter(({ owner }) => !owner).flatMap(inOrder), ...informing],
      dropped: [...earlier.values()].filter((it) => it.told && !seen.has(it)),
    };
  }

  #partsOf({ wait, role }: Followed, now: number): { role: Role; objects: WaitedFor[]; obstacle?: string } {
    const { parts, revision, sought } = wait.delivery ?? {};
    const { operation, countsFrom } = wait.awaited;
    const isListed = role === "decide" && parts?.are === "written";
    // Flux goes on once a dependency calls itself ready, whatever its pods do.
    if (!parts || (!isListed && wait.progress?.status === "Completed")) return { role, objects: [] };
    const place = parts.destination ? this.#placeOf(parts.destination, wait.awaited.place) : wait.awaited.place;
    if (typeof place === "string") return { role, objects: [], obstacle: isListed ? place : undefined };

    const scope = parts.destination ? { ...operation.scope, ...place.scope } : operation.scope;
    const track = revision?.track ?? sought?.track;
    const objects = parts.objects
      .filter((it) => isListed || !isAlwaysReady(it))
      .map(
        (it): WaitedFor => ({
          operation: { ...refOf(it), scope, id: "", type: "TrackReadiness", iteration: 0 },
          ...{ absence: false, isPart: isListed, place, writtenAt: isListed ? now : undefined },
          countsFrom: parts.are === "being-written" ? Math.max(parts.since, countsFrom ?? 0) : countsFrom,
          sought: sought && { ...sought, track },
        }),
      );
    return { role: isListed ? "decide" : "inform", objects };
  }

  /** Where an owner sends its objects, or why they cannot be followed there. */
  #placeOf({ server, name }: Destination, { access, began }: Place<Site>): Place<Site> | string {
    const target = server || name;
    if (!target) return "its objects go to another cluster, by spec.kubeConfig, and are not seen from here";
    const reach = (): Place<Site> | string => {
      const there = access instanceof Error ? undefined : access.elsewhere?.({ server, name });
      if (!there) return `its objects go to the cluster ${target}, for which the kubeconfig has no context`;
      const scope = { context: there.context, server: there.server };
      return { access: there, namespaceKnown: true, clusterKnown: true, scope, began };
    };
    try {
      this.#places.set(target, this.#places.get(target) ?? reach());
    } catch (error) {
      this.#places.set(target, `its objects go to the cluster ${target}: ${messageOf(error)}`);
    }
    return this.#places.get(target) as Place<Site> | string;
  }
}

function isAbove(owner: Followed, part: Followed | undefined): boolean {
  return !!part && (part === owner || isAbove(owner, part.owner));
}

function keyOf({ operation, place }: WaitedFor): string {
  const { Group, Kind, name } = operation;
  const namespace = namespaceOf(operation) || (isClusterScoped(Group, Kind) ? "" : usualNamespace(place));
  const server = place.access instanceof Error ? "" : place.access.server;
  return [server, Group, Kind.toLowerCase(), namespace, name].join(" ");
}
