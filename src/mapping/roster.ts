import type { Key } from "../engine/model/change.js";
import { type Identifier, type ObjectRef, refOf } from "../kube/identity.js";
import type { Status } from "../report/schema.js";

/** What a run knows of one object. */
export class Member {
  /** Whether it is pruned or deleted rather than applied. Unknown while only status events have named it. */
  removal: boolean | undefined = undefined;
  /** Its apply, prune or delete, and its wait, once they are planned. */
  actionKey: Key | undefined = undefined;
  trackKey: Key | undefined = undefined;
  /** How its action went, once it has. */
  result: "Done" | "Unchanged" | "Skipped" | "Failed" | undefined = undefined;
  /** The stage in which it was acted on, and the wait group that awaits it. */
  actedIn: object | undefined = undefined;
  awaitedIn: object | undefined = undefined;
  waitStatus: Status = "Pending";
  /** Its latest status since its action, and the latest status message. */
  status: string | undefined = undefined;
  message: string | undefined = undefined;
  /** Whether a status event gave its wait a cause. */
  hasCause = false;
  /** Its latest status since its wait succeeded. */
  lateStatus: string | undefined = undefined;
  /** kubectl's verbs for its action and its wait, and the number of the command that last named it. */
  verb: string | undefined = undefined;
  waitVerb: string | undefined = undefined;
  command = 0;

  constructor(
    public ref: ObjectRef,
    public namespaceKnown: boolean,
    readonly iteration: number,
    readonly namesakes: Namesakes,
  ) {}
}

/** The objects that share a group, kind and name, and so cannot be told apart in a text log. */
export class Namesakes {
  members: Member[] = [];
  /** The latest member in each namespace. Made for the second member, since most names have one. */
  #byNamespace: Map<string, Member> | undefined;
  #firstOpen = 0;
  #unplaced = 0;
  #blank = 0;

  /** The entry that was added to the roster after this one: the likeliest to be asked for next. */
  successor: Namesakes | undefined = undefined;

  /** `ofOtherKind`: those of the same name and another kind. */
  constructor(
    readonly group: string,
    readonly kind: string,
    readonly name: string,
    readonly ofOtherKind: Namesakes | undefined,
  ) {}

  are({ group, kind, name }: Identifier): boolean {
    return (
      this.name === name &&
      this.group === group &&
      (this.kind === kind || this.kind.toLowerCase() === kind.toLowerCase())
    );
  }

  add(identifier: Identifier): Member {
    const { namespace } = identifier;
    const ref = refOf(identifier);
    // An id keeps its empty namespace even if its member learns one later, so that count never goes back.
    const iteration = ref.namespace ? (this.#latestIn(ref.namespace)?.iteration ?? -1) + 1 : this.#blank++;
    const member = new Member(ref, namespace !== undefined, iteration, this);
    const first = this.members[0];
    if (first) {
      this.#byNamespace ??= new Map([[first.ref.namespace, first]]);
      this.#byNamespace.set(ref.namespace, member);
      this.members.push(member);
    } else {
      this.members = [member];
    }
    if (namespace === undefined) this.#unplaced++;
    return member;
  }

  /** The member that an identifier certainly or most probably means. */
  find({ namespace }: Identifier): Member | undefined {
    const only = this.members[0];
    if (namespace === undefined) return this.members.length === 1 ? only : undefined;
    const exact = this.#latestIn(namespace);
    if (exact?.namespaceKnown) return exact;
    return this.members.length === 1 && !only?.namespaceKnown ? only : undefined;
  }

  /** The member whose action an event reports. With no namespace to go by, members take turns in order. */
  forAction(identifier: Identifier, removal: boolean): Member {
    const { namespace } = identifier;
    const exact = namespace === undefined ? undefined : this.#latestIn(namespace);
    if (exact?.namespaceKnown && exact.removal !== !removal) return exact;
    while (this.members[this.#firstOpen]?.result) this.#firstOpen++;
    if (namespace === undefined || this.#unplaced > 0) {
      for (let i = this.#firstOpen; i < this.members.length; i++) {
        const member = this.members[i] as Member;
        if (!member.result && member.removal !== !removal && (namespace === undefined || !member.namespaceKnown))
          return member;
      }
    }
    return this.add(identifier);
  }

  /** Adds what an event knows and the plan did not, and says whether there was anything. */
  learn(member: Member, { kind, namespace, version }: Identifier): boolean {
    const placed = namespace !== undefined && !member.namespaceKnown;
    if (!placed && (!version || version === member.ref.Version)) return false;
    member.ref = { ...member.ref, Version: version ?? member.ref.Version, ...(placed && { Kind: kind, namespace }) };
    if (placed) {
      member.namespaceKnown = true;
      this.#byNamespace?.set(namespace, member);
      this.#unplaced--;
    }
    return true;
  }

  #latestIn(namespace: string): Member | undefined {
    if (this.#byNamespace) return this.#byNamespace.get(namespace);
    const only = this.members[0];
    return only?.ref.namespace === namespace ? only : undefined;
  }
}

/** The objects of one run. Kinds match in any letter case, which text logs lose. */
export class Roster {
  /** Few kinds share a name, so a chain of them spares each lookup the building of a key. */
  readonly #byName = new Map<string, Namesakes>();
  /** For each kind of workload, its objects if they are all of one name. */
  readonly #workloads = new Map<string, Namesakes | undefined>();

  #newest: Namesakes | undefined;
  #recent: Namesakes | undefined;

  namesakes(identifier: Identifier): Namesakes {
    // An applier goes through its objects in the same order each time. In a large run, trying the last one and the one
    // after it is much cheaper than a lookup.
    const recent = this.#recent;
    if (recent?.are(identifier)) return recent;
    this.#recent = recent?.successor?.are(identifier) ? recent.successor : this.#lookUp(identifier);
    return this.#recent;
  }

  #lookUp(identifier: Identifier): Namesakes {
    const { group, kind, name } = identifier;
    const first = this.#byName.get(name);
    for (let it = first; it; it = it.ofOtherKind) if (it.are(identifier)) return it;
    const added = new Namesakes(group, kind, name, first);
    this.#byName.set(name, added);
    if (this.#newest) this.#newest.successor = added;
    this.#newest = added;
    if (group === "apps") this.#workloads.set(kind, this.#workloads.has(kind) ? undefined : added);
    return added;
  }

  findOrAdd(identifier: Identifier): Member {
    const namesakes = this.namesakes(identifier);
    return namesakes.find(identifier) ?? namesakes.add(identifier);
  }

  /** kubectl does not always name the workload that it waits for. If the run has only one of that kind, it is that one. */
  onlyWorkload(kind: string): Member | undefined {
    const members = this.#workloads.get(kind)?.members;
    return members?.length === 1 ? members[0] : undefined;
  }
}
