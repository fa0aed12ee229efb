import { entryOf, whyStale } from "../kinds/index.js";
import { createdAt, type KubeObject, type Version } from "../objects.js";
import { versionOf } from "../past.js";
import type { Surroundings } from "../surroundings.js";
import type { Judgement, Target } from "./terms.js";

/** A write reaches a watch within this time, and the server's times are cut to it. */
const SLACK_MS = 1000;
/** How long a controller may take to show which revision a changed template is. */
const REVISION_MS = 5000;

/** What someone else has done, if that matters. A restart, or scaling to other than nothing, does not. */
type Change = Judgement | undefined;

const overtaken = (what: string): Judgement => ({ state: "Overtaken", message: `someone else ${what}` });

/** What someone else has done to an object since the deploy wrote it. */
export function interferenceWith(object: KubeObject, target: Target, around: Surroundings): Change {
  if (target.returned?.metadata.uid) return changeFrom(target.returned, object, target, around);
  const { writtenAt, writtenFrom = Infinity, noticedAt = Infinity } = target;
  const versions = object.past?.versions ?? [];
  if (writtenAt === undefined) return target.asFound ? changeSinceFound(object, target, around) : undefined;
  // A version is the deploy's if it was seen before the deploy had finished writing, or, with a watch that lags, was
  // written by then.
  const isOurs = ({ seenAt, changedAt }: Version, i: number): boolean =>
    i === 0 ||
    seenAt <= writtenAt + SLACK_MS ||
    (changedAt <= writtenAt + SLACK_MS && changedAt > (versions[i - 1]?.changedAt ?? 0));
  // A colleague may roll back or deploy while Helm waits, and Helm then succeeds on their pods. Helm's own write is
  // the first new template. A list that came before Helm was seen at work may still show the write of the script's
  // previous call.
  const isFirstWrite = ({ seenAt, changedAt, template }: Version, i: number): boolean =>
    seenAt > (i === 0 ? noticedAt : writtenFrom) &&
    changedAt > writtenFrom - SLACK_MS &&
    template?.whole !== versions[i - 1]?.template?.whole;
  const first = versions.find(isFirstWrite);
  const early = changeSince(first, object, target, around);
  const isByAnother = early?.state === "Overtaken" && first?.manager !== versions.at(-1)?.manager;
  if (early?.state === "RolledBack" || isByAnother) return early;
  return changeSince(versions.findLast(isOurs), object, target, around);
}

function changeSinceFound(object: KubeObject, target: Target, around: Surroundings): Change {
  const past = entryOf(object)?.templateOwnerOf?.(object, around)?.past;
  return (
    changeSince(object.past?.versions[0], object, target, around) ??
    // A Rollout with a `workloadRef` has the template of a Deployment, which is meant to be scaled to nothing.
    changeSince(past?.versions[0], { ...object, past }, { ...target, scaled: true }, around)
  );
}

/** The server's answer to the deploy's write says which version is the deploy's, so no times need comparing. */
function changeFrom(returned: KubeObject, object: KubeObject, target: Target, around: Surroundings): Change {
  const { metadata, template, whole } = returned;
  const ahead = (object.metadata.generation ?? 0) - (metadata.generation ?? 0);
  if (object.metadata.uid === metadata.uid) {
    if (ahead < 0) return { state: "Progressing", message: "The cluster does not show the write yet" };
    if (ahead === 0) return undefined;
    // An operator may fill in its resource's spec, and an autoscaler may scale it.
    if (whole && !template && !includes(object.whole?.spec, { ...Object(whole.spec), replicas: undefined }))
      return overtaken("changed its spec");
  }
  return changeSince(versionOf(returned, 0), object, target, around);
}

function includes(live: unknown, given: unknown): boolean {
  if (typeof given !== "object" || !given) return given == null || live === given;
  return Object.entries(given).every(([key, it]) => includes(Object(live)[key], it));
}

function changeSince(ours: Version | undefined, object: KubeObject, { scaled }: Target, around: Surroundings): Change {
  const versions = object.past?.versions ?? [];
  const present = versions.at(-1);
  if (!ours || !present || ours === present) return undefined;

  if (present.uid !== ours.uid) return overtaken("deleted it and made it anew");
  if (present.template?.whole !== ours.template?.whole) {
    const revision = whyStale(object, around) ? undefined : entryOf(object)?.revisionOf?.(object, around);
    if (!revision && !around.hasPassed(present.seenAt + REVISION_MS))
      return { state: "Progressing", message: "Someone else has changed it" };
    const earlier = versions.slice(0, Math.max(0, versions.indexOf(ours)));
    const wasEarlier = earlier.some((it) => it.template?.whole === present.template?.whole);
    // A record that has come back into use is older than the deploy's write, or than the record that the write made.
    const records = entryOf(object)?.historyOf?.(object, around) ?? [];
    const latest = Math.max(ours.changedAt, ...records.map(({ record }) => createdAt(record)));
    if (wasEarlier || (revision && createdAt(revision) < latest))
      return { state: "RolledBack", message: "someone else rolled it back: the new version is not live" };
    if (present.template?.pod !== ours.template?.pod) return overtaken("deployed over it");
  }
  return present.replicas === 0 && ours.replicas !== 0 && !scaled ? overtaken("scaled it to nothing") : undefined;
}
