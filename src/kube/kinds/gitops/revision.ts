/** Whether the revision that a GitOps controller names is the one that is sought. */

import type { Surroundings } from "../../surroundings.js";

/** A revision that must go live. */
export interface Sought {
  /** As the user gave it: a chart's version, a digest, or anything that names a commit. */
  given: string;
  /** The commit that it names, if it does. That is abbreviated only if there is no clone to ask. */
  commit?: string;
  /** Only sources with this {@link Upstream.branch} must have it. Default: any of an object's sources may. */
  branch?: string;
}

/** One source of an object's manifests, and how far it has come. */
export interface Upstream {
  /** Its repository and ref, as {@link branchOf} spells them. Sources on one branch get the same commits. */
  branch: string;
  /** Every name of its revision: a chart has a version and a commit, and an OCI artifact a digest and a commit. */
  names: readonly string[];
  /** The name of a source that cannot be seen, so that it may be on any branch. */
  unseen?: string;
}

/** The revision that is going out, as its controller names it. */
export interface Outgoing {
  name: string;
  /** The {@link Upstream.branch} that has the sought revision. */
  branch?: string;
  /** It is a later commit that contains the one sought. */
  isLater?: boolean;
}

/** Whether some upstreams have the sought revision. They have not if nothing is `reached`. */
interface Match {
  reached?: Outgoing;
  /** Why it cannot be told whether one of them contains that revision. */
  doubt?: string;
}

export const VERSION: RegExp = /^v?\d+\.\d+/;
export const DIGEST: RegExp = /(?:^|@)sha256:[0-9a-f]{7,64}$/;
const COMMIT = /(?:^|@|\/)(?:sha1:)?([0-9a-f]{40})$/;

/** The same for every way of writing one repository's address, and with no credentials in it. */
export function repositoryOf(url: string): string {
  return url
    .toLowerCase()
    .replace(/^[a-z+]+:\/\/(?:[^/]*@)?([^/:]*)(?::\d+)?|^(?:[^/@]*@)?([^/:]+):\/?/, (_, host, scp) => host ?? `${scp}/`)
    .replace(/(?:\.git)?\/*$/, "");
}

/** `HEAD`, `main` and `master` are taken for one branch, since one of them is nearly always the default. */
export function branchOf(url: string, ref: string): string {
  return `${repositoryOf(url)}#${ref.replace(/^refs\/heads\//, "").replace(/^(?:HEAD|main|master)$/, "")}`;
}

/** What is sought of an object with these upstreams. Nothing is, if it is sought only in another repository or branch. */
export function soughtOf(upstreams: readonly Upstream[], sought: Sought | undefined): Sought | undefined {
  return !sought?.branch || upstreams.some((it) => mayBeOn(sought.branch, it)) ? sought : undefined;
}

/** One upstream must have reached the revision, and so must all others on its branch. */
export function match(upstreams: readonly Upstream[], sought: Sought, around: Surroundings): Match {
  const each = upstreams
    .filter((it) => mayBeOn(sought.branch, it))
    .map((upstream) => ({ upstream, found: matchOne(upstream, sought, around) }));
  const first = each.find(({ found }) => found.reached);
  const behind = each.filter(({ upstream, found }) => !found.reached && mayBeOn(first?.upstream.branch, upstream));
  return (behind.find(({ found }) => found.doubt) ?? behind[0] ?? first)?.found ?? {};
}

function mayBeOn(branch: string | undefined, upstream: Upstream): boolean {
  return !branch || upstream.branch === branch || !!upstream.unseen;
}

function matchOne({ branch, names, unseen }: Upstream, sought: Sought, around: Surroundings): Match {
  const same = names.find((it) => isSame(it, sought));
  if (same) return { reached: { name: same, branch } };
  const name = names.find(commitIn);
  const kinship = name && sought.commit ? around.kinshipOf?.(commitIn(name) ?? "") : undefined;
  if (name && kinship === "later") return { reached: { name, branch, isLater: true } };
  if (unseen) return { doubt: `${unseen} cannot be seen` };
  if (!name || typeof kinship !== "object") return {};
  return { doubt: `whether ${brief(name)} contains it cannot be told, as ${kinship.unknown}` };
}

function isSame(name: string, { given, commit }: Sought): boolean {
  const [id = ""] = /[0-9a-f]{40,64}$/.exec(name) ?? [];
  if (commit && id.startsWith(commit)) return true;
  if (DIGEST.test(given)) return id !== "" && id.startsWith(given.slice(given.lastIndexOf(":") + 1));
  // Flux puts a tag before an `@`, and adds to a chart's version after a `+`.
  const [version, wanted] = [name.split("@")[0] ?? "", given].map((it) => it.replace(/^v/, ""));
  return VERSION.test(given) && (version === wanted || !!version?.startsWith(`${wanted}+`));
}

/** The commit in `main@sha1:…`, or in a bare id. */
export function commitIn(name: string): string | undefined {
  return COMMIT.exec(name)?.[1];
}

/** `main@9f3c2ab`, or `1.2.0@sha256:6d1f0c44be02`. */
export function brief(name: string): string {
  return name.replace(/(sha256:[0-9a-f]{12})[0-9a-f]{52}|(?:sha1:)?([0-9a-f]{7})[0-9a-f]{33}/g, "$1$2");
}
