/** What `judge` is asked, and what it answers. */

import type { Finding } from "../finding.js";
import type { Identifier } from "../identity.js";
import type { Delivery } from "../kinds/gitops/delivery.js";
import type { Sought } from "../kinds/gitops/revision.js";
import type { Health, HealthRules } from "../kinds/kind.js";
import type { KubeObject } from "../objects.js";
import type { ClaimedWrite } from "./evidence.js";

/** An object that is waited for. Its times are in milliseconds, by the server's clock. */
export interface Target extends Identifier {
  /** `""` at cluster scope. */
  namespace: string;
  /** It is to be gone, and not ready. */
  absence: boolean;
  /** When the deploy had written it. Later changes are someone else's. Undefined if nothing shows that it did. */
  writtenAt?: number;
  /** The earliest that it may have been written, if the tool does not say when it was. */
  writtenFrom?: number;
  /** When that tool was first seen at work, which may be after its write. */
  noticedAt?: number;
  /** The deploy itself scaled it. */
  scaled?: boolean;
  /** A wait for it failed, and the deploy then wrote it again. */
  rewritten?: boolean;
  /** What the command says that it did, which the object must show. */
  claim?: ClaimedWrite;
  /** The object as the API server returned it to the deploy. Any later change is someone else's. */
  returned?: KubeObject;
  /** Nothing is being deployed, so any change since it was first seen is someone else's. */
  asFound?: boolean;
  /** False if its kind's definition has no status. */
  hasStatus?: boolean;
  /** For an owner: the revision that it must deploy. */
  sought?: Sought;
}

export interface Judgement {
  /**
   * `Unknown`: its status is not understood. `Ignored`: it asks not to be waited for. `Overtaken`: someone else deleted
   * it, deployed over it or scaled it to nothing. `Unwritten`: it does not show the write that the command claims.
   * `Held`: it will not go on until a person acts.
   */
  state: Health["state"] | "Ignored" | "Held" | "Missing" | "RolledBack" | "Overtaken" | "Unwritten";
  message: string;
  finding?: Finding;
  /** What a reader should know although it is ready. */
  warnings?: readonly string[];
  /** For an owner: how far its controller has come, and with the revision that it is held to, if any. */
  delivery?: Delivery & { sought: Sought | undefined };
}

export interface Criteria {
  /** How long a workload must have been ready. Default: by its probes. With `restarts`, only a container that has restarted so often must have stayed up. */
  settle?: number | { restarts: number };
  health?: HealthRules;
  /** Whether a failure that is older than the deploy is given time to mend. */
  letsMend?: boolean;
  /** Time is up, so what was only being given time is taken as it is. */
  isLastLook?: boolean;
}
