import { addToGroup } from "../core/groups.js";
import type { SameType } from "../core/same-type.js";
import { CORE_KINDS, type GroupKind, isClusterScoped } from "./names.js";

/** An object as an applier names it. */
export type Identifier = {
  /** `""` for the core group. */
  group: string;
  kind: string;
  name: string;
  /** `""` at cluster scope; absent where the log does not say. */
  namespace?: string | undefined;
  version?: string | undefined;
};

/** An object as a report names it. A part that the input did not give is `""`. */
export interface ObjectRef {
  readonly Group: string;
  readonly Version: string;
  readonly Kind: string;
  readonly name: string;
  readonly namespace: string;
}

export const SCOPE_PARTS = ["kubeconfig", "context", "namespace", "package", "release", "server"] as const;

/** Where a command acted, as far as the log shows. */
export type Scope = {
  /** The kubeconfig's path. */
  readonly kubeconfig?: string | undefined;
  /** The kubeconfig's context. */
  readonly context?: string | undefined;
  /** The namespace of objects that name none. */
  readonly namespace?: string | undefined;
  /** kpt's package folder. */
  readonly package?: string | undefined;
  /** Helm's release. */
  readonly release?: string | undefined;
  /** The API server's address. */
  readonly server?: string | undefined;
};

true satisfies SameType<keyof Scope, (typeof SCOPE_PARTS)[number]>;

/** An object, with the scope of the command that named it. */
export type ScopedRef = ObjectRef & { readonly scope?: Scope };

export function refOf({ group, version = "", kind, name, namespace = "" }: Identifier): ObjectRef {
  return { Group: group, Version: version, Kind: kind, name, namespace };
}

export function kindOf({ Group, Kind }: Pick<ObjectRef, "Group" | "Kind">): GroupKind {
  return { group: Group, kind: Kind };
}

/**
 * Equal for every spelling of one object, so it serves to find candidates for {@link maybeSame}. Text logs lose a
 * kind's letter case, and some errors give its plural.
 */
export function nameKey({ Kind, name }: Pick<ObjectRef, "Kind" | "name">): string {
  return `${stemOf(Kind)}/${name}`;
}

function stemOf(kind: string): string {
  return kind
    .slice(0, 64)
    .toLowerCase()
    .replace(/[eisy]+$/, "");
}

/** Equal only if the two are named alike in every part but the version. */
export function exactKey({ Group, Kind, name, namespace, scope }: ScopedRef): string {
  const key = `${Group}/${Kind.toLowerCase()}/${namespace}/${name}`;
  return scope ? `${key}/${SCOPE_PARTS.map((part) => scope[part]).join("/")}` : key;
}

/** Whether two references that share a {@link nameKey} can be one object. What is not known matches anything. */
export function maybeSame(a: ScopedRef, b: ScopedRef): boolean {
  return (
    !differ(namespaceOf(a), namespaceOf(b)) &&
    (a.Group === b.Group || lacksGroup(a) || lacksGroup(b)) &&
    maybeSameWork(a.scope, b.scope)
  );
}

export function maybeSameScope(a: Scope | undefined, b: Scope | undefined): boolean {
  return !differ(a?.namespace, b?.namespace) && maybeSameWork(a, b);
}

/** Whether two scopes can be of one cluster, and of one package or release. Several contexts can lead to one server. */
function maybeSameWork(a: Scope | undefined, b: Scope | undefined): boolean {
  if (!a || !b) return true;
  const sameCluster =
    a.server && b.server ? a.server === b.server : !differ(a.kubeconfig, b.kubeconfig) && !differ(a.context, b.context);
  return sameCluster && !differ(a.package, b.package) && !differ(a.release, b.release);
}

/** Its own namespace, or else that of the command. */
export function namespaceOf(object: ScopedRef): string {
  const { namespace, scope } = object;
  return namespace || !scope?.namespace || isClusterScoped(object.Group, object.Kind) ? namespace : scope.namespace;
}

function differ(a: string | undefined, b: string | undefined): boolean {
  return !!a && !!b && a !== b;
}

/** kubectl's errors can leave out the group of a kind that has one. */
function lacksGroup({ Group, Kind }: ObjectRef): boolean {
  return Group === "" && !CORE_KINDS.has(Kind.toLowerCase());
}

/** Objects, found again under any spelling. Those in different partitions are never taken for each other. */
export class ObjectIndex<Item extends ScopedRef> {
  /** By kind, and then by name. Each spelling that has been met shares its stem's map, so a lookup builds no string. */
  readonly #byKind = new Map<string, Map<string, Item[]>>();
  /** Only for a name that many share. */
  readonly #byNamespace = new Map<string, Item[]>();

  constructor(items: Iterable<Item> = []) {
    for (const item of items) this.add(item);
  }

  add(item: Item, partition = 0): void {
    const alike = addToGroup(this.#ofKind(item.Kind, partition), item.name, item);
    if (alike.length <= FEW) return;
    for (const it of alike.length === FEW + 1 ? alike : [item])
      addToGroup(this.#byNamespace, `${namespaceOf(it)}:${partition}/${nameKey(it)}`, it);
  }

  /** The latest that may be this object. */
  find(object: ScopedRef, accept: (item: Item) => boolean = () => true, partition = 0): Item | undefined {
    const alike = this.#ofKind(object.Kind, partition).get(object.name);
    if (!alike) return undefined;
    const only = alike.length === 1 && alike[0];
    if (only) return maybeSame(only, object) && accept(only) ? only : undefined;
    const fits = (it: Item): boolean => maybeSame(it, object) && accept(it);
    const within = (namespace: string): Item | undefined =>
      (alike.length > FEW ? this.#byNamespace.get(`${namespace}:${partition}/${nameKey(object)}`) : alike)?.findLast(
        (it) => namespaceOf(it) === namespace && fits(it),
      );
    const namespace = namespaceOf(object);
    return namespace ? (within(namespace) ?? within("")) : alike.findLast(fits);
  }

  #ofKind(kind: string, partition: number): Map<string, Item[]> {
    const spelling = partition === 0 ? kind : `${partition}/${kind}`;
    const known = this.#byKind.get(spelling);
    if (known) return known;
    const byName = this.#byKind.get(stemOf(spelling)) ?? new Map<string, Item[]>();
    this.#byKind.set(stemOf(spelling), byName).set(spelling, byName);
    return byName;
  }
}

/** So many namesakes are quicker to search than to index. */
const FEW = 8;

/** Reads cli-utils' `namespace_name_group_Kind`. Only the name can hold underscores; RBAC spells a colon as two. */
export function parseObjMetadata(text: string): Identifier | undefined {
  const [, namespace, name = "", group = "", kind] = /^([^_]*)_(.*)_([^_]*)_([^_]*)$/s.exec(text) ?? [];
  if (kind === undefined) return undefined;
  return { group, kind, name: group === "rbac.authorization.k8s.io" ? name.replaceAll("__", ":") : name, namespace };
}

export function formatObjMetadata({ namespace = "", name, group, kind }: Identifier): string {
  return [namespace, name.replaceAll(":", "__"), group, kind].join("_");
}

const REFERENCE = /^([^/]*)\/(?:namespaces\/([^/]*)\/)?([^/]+)\/([^/]+)$/;

/** Reads `group/Kind/name` or `group/namespaces/namespace/Kind/name`, as depends-on and Config Sync write it. */
export function parseReference(text: string): Identifier | undefined {
  const [, group = "", namespace = "", kind, name] = REFERENCE.exec(text.trim()) ?? [];
  return kind && name ? { group, kind, name, namespace } : undefined;
}

/** `Deployment shop/web`. */
export function labelOf(object: ScopedRef): string {
  const namespace = namespaceOf(object);
  return `${object.Kind} ${namespace && `${namespace}/`}${object.name || "(unnamed)"}`;
}

/** The chosen parts of a scope, or nothing if it has none of them. */
export function scopeOf(scope: Scope, isChosen: (part: keyof Scope) => boolean = () => true): Scope | undefined {
  const parts = SCOPE_PARTS.filter((part) => scope[part] && isChosen(part));
  return parts.length > 0 ? Object.fromEntries(parts.map((part) => [part, scope[part]])) : undefined;
}
