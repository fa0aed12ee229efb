import { plural } from "../core/text.js";
import { brief } from "../kube/kinds/gitops/revision.js";
import type { ImageChange, Rollout } from "./schema.js";

/** `app 1.0 → 1.1, revision 7`, or while it is not live, `app 1.0 → 1.1; 3 pods of revision 6 are still serving`. */
export function describeRollout(rollout: Rollout, isLive: boolean): string {
  const { revision, source, images = [], previous, serving } = rollout;
  if (source) return isLive ? `revision ${brief(source)}` : "";
  const changes = images.map(describeImage).join(", ");
  const what = [changes, isLive && revision && `revision ${revision}`].filter(Boolean).join(", ");
  const old =
    serving && `${plural(serving, "pod")} of revision ${previous} ${serving > 1 ? "are" : "is"} still serving`;
  return [what, serving === 0 && !isLive ? "no pod is serving" : old].filter(Boolean).join("; ");
}

/** By their tags alone, unless the repository has changed too. */
function describeImage({ container, from, to }: ImageChange): string {
  const [before, after] = [from === undefined ? undefined : partsOf(from), partsOf(to)];
  if (!before) return `${container} ${after.tag || after.digest || to}`;
  if (before.repository !== after.repository) return `${container} ${before.short} → ${after.short}`;
  const part = before.tag === after.tag ? "digest" : "tag";
  const [old, now] = [before, after].map((it) => it[part] || it.digest || "latest");
  return `${container} ${old} → ${now}`;
}

function partsOf(image: string): Record<"repository" | "tag" | "digest" | "short", string> {
  const [name = "", hash = ""] = image.split("@");
  const [repository = "", tag = ""] = name.split(/:(?=[^/:]*$)/);
  const digest = hash.slice(0, hash.indexOf(":") + 13);
  return { repository, tag, digest, short: digest ? `${name}@${digest}` : name };
}
