import { changedAt, containerStatusesOf, createdAt, type KubeObject, specWriteOf, type Version } from "./objects.js";

/** An autoscaler adds versions without end. */
const MAX_VERSIONS = 200;

/** What changes when an object turns ready or unready, or a container of it restarts. */
function stateOf(object: KubeObject): string {
  const { conditions = [], phase, readyReplicas, numberReady } = object.status;
  const runs = containerStatusesOf(object).map(({ restartCount, state }) => [restartCount, state.running?.startedAt]);
  return JSON.stringify([conditions.map((it) => it.status), phase, readyReplicas, numberReady, runs, object.template]);
}

export function versionOf(object: KubeObject, seenAt: number): Version {
  const { metadata, template, spec } = object;
  const { manager } = specWriteOf(object);
  return { uid: metadata.uid, template, replicas: spec.replicas, changedAt: changedAt(object), seenAt, manager };
}

/**
 * An object as it is `now`, with what its earlier sighting showed and it no longer does. `since` is when the deploy
 * began. Both are by the server's clock.
 */
export function withPast(object: KubeObject, earlier: KubeObject | undefined, now: number, since: number): KubeObject {
  const { metadata, template, spec } = object;
  const same = earlier?.metadata.uid === metadata.uid ? earlier : undefined;
  const versions = earlier?.past?.versions ?? [];
  const last = versions.at(-1);
  const changed =
    last?.uid !== metadata.uid || last.template?.whole !== template?.whole || last.replicas !== spec.replicas;

  const statuses = containerStatusesOf(object);
  const ends = statuses.flatMap(({ name, state, lastState }) => {
    const end = state.terminated ?? lastState.terminated;
    return end ? [[name, end]] : [];
  });
  const restarted = createdAt(object) < since ? statuses : [];
  return {
    ...object,
    past: {
      versions: changed ? [...versions.slice(-MAX_VERSIONS), versionOf(object, now)] : versions,
      unchangedSince: same?.past && stateOf(same) === stateOf(object) ? same.past.unchangedSince : now,
      restartsBefore:
        same?.past?.restartsBefore ?? Object.fromEntries(restarted.map((it) => [it.name, it.restartCount])),
      lastEnds: { ...same?.past?.lastEnds, ...Object.fromEntries(ends) },
    },
  };
}
