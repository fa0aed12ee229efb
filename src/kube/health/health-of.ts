import { parseApiVersion } from "../api.js";
import { textAt } from "../kinds/conventions/fields.js";
import { standingOf } from "../kinds/index.js";
import { type Health, type HealthRules, unknown, waiting } from "../kinds/kind.js";
import { readObject } from "../objects.js";
import { cleanMessage, maskSecrets } from "../redact/index.js";
import { NOTHING_SEEN } from "../surroundings.js";

/** Options of {@link healthOf}. */
export interface HealthOptions {
  /** Rules of your own, from `compileHealthRules`. They come before all others. */
  rules?: HealthRules;
}

const MAX_REASON_BYTES = 200;

/**
 * How a live object of any kind stands, by its own account: the judgement of `run` and `status`, less what they
 * learn from its pods and Events. It is pure, and never throws. The message is bounded, and has secrets taken out.
 *
 * @example
 * healthOf({ apiVersion: "example.com/v1", kind: "Cache", status: { phase: "Provisioning" } }).state; // "Progressing"
 */
export function healthOf(object: unknown, options?: HealthOptions): Health {
  try {
    const { state, reason, message } = judge(object, options?.rules);
    return {
      state,
      reason: maskSecrets(cleanMessage(reason, MAX_REASON_BYTES)),
      // Masking can lengthen a text, so it is bounded last.
      message: cleanMessage(maskSecrets(cleanMessage(message, 1 << 20))),
    };
  } catch {
    // A pod template that is nested too deeply for the stack, or a value that is not JSON.
    return unknown("It cannot be read", "Unreadable");
  }
}

function judge(object: unknown, rules: HealthRules | undefined): Health {
  const [apiVersion, kind] = [textAt(object, "apiVersion"), textAt(object, "kind")];
  if (!apiVersion || !kind) return unknown("It has no apiVersion or no kind", "NoKind");
  const type = { group: parseApiVersion(apiVersion).group, kind };
  const read = readObject(object, type, rules?.covers(type));
  if (read.metadata.deletionTimestamp) return waiting("It is being deleted", "Terminating");
  const { caveat, ...health } = standingOf(read, NOTHING_SEEN, rules);
  return caveat ? { ...health, message: `It ${caveat}` } : health;
}
