/** What a Kustomization, a HelmRelease or an Application says of the objects that it deploys. */

import type { Finding } from "../../finding.js";
import type { Identifier } from "../../identity.js";
import type { KubeObject } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { brief, type Outgoing, type Sought, type Upstream } from "./revision.js";

/** How far a controller has come with a revision. */
export interface Delivery {
  /** What keeps the revision from being applied and called healthy. */
  blocker?: Blocker;
  /** Undefined until its source has a revision that counts: the sought one, or with none sought the latest. */
  revision?: Outgoing;
  /** The objects that it stands for now. */
  parts?: Parts;
  /** What a reader should know although it is ready, in words that follow its name. */
  caveat?: string;
}

export interface Blocker {
  step: "fetch" | "dependency" | "build" | "apply" | "health";
  message: string;
  /** Given if the controller will not get past it by itself. */
  end?: "Held" | "Failed" | "RolledBack";
  finding?: Finding;
  /** A hook that may say more of why. Its failure is not final by itself, as the controller may run it again. */
  hook?: Identifier;
  /** Why it cannot be told whether what is live has all that the sought revision changes. */
  doubt?: string;
}

/** They have been written, unless `writingSince` or `areAwaited` says otherwise. */
export interface Parts {
  objects: readonly Identifier[];
  destination?: Destination;
  /** They are being written. Some may still be those of an earlier revision, whose failures are older than this. */
  writingSince?: number;
  /** They are other owners, which must come first. */
  areAwaited?: true;
}

/** Another cluster, as far as an owner says which. */
export interface Destination {
  server?: string;
  name?: string;
}

/** What a kind that stands for other objects must say. */
export interface Owner {
  /** Its sources, with the revisions that they have now. */
  upstreamsOf(object: KubeObject, around: Surroundings): Upstream[];
  /** With nothing `sought`, the revision that counts is the one that its sources have now. */
  deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery;
}

/** The API server's refusals of a manifest itself, which no retry gets past. */
export const INVALID: RegExp =
  /\(Invalid\)| is invalid\b|field is immutable|not declared in schema|unknown field|cannot unmarshal/;
/** A build can also fail for want of a remote base, a key or a variable, and those can come with no new commit. */
export const MAY_PASS: RegExp =
  /substitut|decrypt|dial tcp|time(?:d )?out|deadline|connection|no such host|git fetch|unavailable|unauthori[sz]ed|authenticat/i;

/** For a controller whose source does not have the revision yet. */
export function awaitingFetch(who: string, has: string, sought: Sought, doubt: string | undefined): Blocker {
  const message = `${who} has ${brief(has) || "nothing"}, and not ${brief(sought.commit ?? sought.given)}`;
  return { step: "fetch", message, doubt };
}
