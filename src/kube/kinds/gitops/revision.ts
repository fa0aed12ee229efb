/** Whether the revision that a GitOps controller names is the one that is sought. */

import type { Surroundings } from "../../surroundings.js";

/** A revision that must go live. */
export interface Sought {
  /** As the user gave it: a chart's version, a digest, or anything that names a commit. */
  given: string;
  /** The commit that it names, if it does. That is abbreviated only if there is no clone to ask. */
  commit?: string;
  /** Only sources with this {@link Feed.track} must have it. Default: any of an object's sources may. */
  track?: string;
}

/** One source of an object's manifests, and how far it has come. */
export interface Feed {
  /** Its repository and branch, as {@link trackOf} spells them. Sources that have one track get the same commits. */
  track: string;
  /** All that its revision goes by: a chart has a version and a commit, and an OCI artifact a digest and a commit. */
  names: readonly string[];
  /** The name of a source that cannot be seen, so that it may be on any track. */
  unseen?: string;
}

/** How some feeds stand to the revision that is sought. */
export type Match =
  /** `isLater`: `name` is a commit that contains the one sought. */
  | { is: "reached"; name: string; track: string; isLater: boolean }
  /** `doubt` says why it cannot be told whether one of them contains it. */
  | { is: "short"; doubt?: string };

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
export function trackOf(url: string, ref: string): string {
  return `${repositoryOf(url)}#${ref.replace(/^refs\/heads\//, "").replace(/^(?:HEAD|main|master)$/, "")}`;
}

/** What is sought of an object with these feeds. Nothing is, if it is sought only in another repository or branch. */
export function soughtOf(feeds: readonly Feed[], sought: Sought | undefined): Sought | undefined {
  return !sought?.track || feeds.some((it) => mayBeOn(sought.track, it)) ? sought : undefined;
}

/** One feed must have reached the revision, and so must all others on its track. */
export function match(feeds: readonly Feed[], sought: Sought, around: Surroundings): Match {
  const each = feeds
    .filter((it) => mayBeOn(sought.track, it))
    .map((feed) => ({ feed, found: matchFeed(feed, sought, around) }));
  const first = each.find(({ found }) => found.is === "reached");
  const short = each.filter(({ feed, found }) => found.is === "short" && mayBeOn(first?.feed.track, feed));
  return (short.find(({ found }) => "doubt" in found) ?? short[0] ?? first)?.found ?? { is: "short" };
}

function mayBeOn(track: string | undefined, feed: Feed): boolean {
  return !track || feed.track === track || !!feed.unseen;
}

function matchFeed({ track, names, unseen }: Feed, sought: Sought, around: Surroundings): Match {
  const same = names.find((it) => isSame(it, sought));
  if (same) return { is: "reached", name: same, track, isLater: false };
  const name = names.find(commitIn);
  const kinship = name && sought.commit ? around.kinshipOf?.(commitIn(name) ?? "") : undefined;
  if (name && kinship === "later") return { is: "reached", name, track, isLater: true };
  if (unseen) return { is: "short", doubt: `${unseen} cannot be seen` };
  if (!name || typeof kinship !== "object") return { is: "short" };
  return { is: "short", doubt: `whether ${brief(name)} contains it cannot be told, as ${kinship.unknown}` };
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
