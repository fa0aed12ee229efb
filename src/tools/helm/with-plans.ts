import { concatMap, type MonoTypeOperatorFunction, mergeAll, pipe } from "rxjs";
import { messageOf } from "../../core/warning.js";
import type { Scope } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { ReleaseEvent, Verb } from "./debug-lines.js";
import type { Stages } from "./stages.js";

/** The release under way, and the event at which its stages are wanted. */
export type Sought = { name: string; verb: Verb; scope: Scope | undefined; event: ReleaseEvent };

/**
 * Puts a `plan` among the events of each Helm release, as soon as `find` has its stages. `waits`: readiness will be
 * checked, so a release whose objects stay unknown cannot be Succeeded.
 */
export function withReleasePlans(
  find: (release: Sought) => Promise<Stages | undefined>,
  waits: boolean,
): MonoTypeOperatorFunction<ApplierEvent> {
  let scope: Scope | undefined;
  /** `named`: Helm's own lines name its objects. `trouble`: why its record could not be read. */
  let release: Pick<ReleaseEvent, "verb" | "name"> & { planned?: boolean; named?: boolean; trouble?: string } = {};

  const planFor = async (event: ReleaseEvent): Promise<ApplierEvent[]> => {
    const { verb = "upgrade", name = scope?.release } = release;
    try {
      const stages = name ? await find({ name, verb, scope, event }) : undefined;
      release.planned = stages !== undefined;
      return stages ? [{ type: "release", producer: "helm", step: "plan", verb: release.verb, name, stages }] : [];
    } catch (error) {
      release.trouble = messageOf(error);
      return [];
    }
  };

  const expand = async (event: ReleaseEvent): Promise<ApplierEvent[]> => {
    const { step } = event;
    const ends = step === "done" || step === "failed";
    release = { ...release, verb: release.verb ?? event.verb, name: event.name ?? release.name };
    release.named ||= step === "object";
    const due =
      step !== "begin" && step !== "failing" && !event.dryRun && !release.planned && (ends || !release.trouble);
    const news = [...(due ? await planFor(event) : []), event];
    if (step === "done" && due && !release.planned && !release.named && release.verb !== "uninstall") {
      const message = `the release's objects are not known: ${release.trouble ?? "its record was not found"}`;
      news.push({ type: waits ? "malformed" : "warning", message });
    }
    if (ends) release = {};
    return news;
  };

  // Every event goes through a promise, even one that needs no waiting. That keeps their order, and keeps `concatMap`
  // from overflowing the stack on a burst.
  return pipe(
    concatMap(async (event) => {
      if (event.type === "command") ({ scope } = event);
      return event.type === "release" ? expand(event) : [event];
    }),
    mergeAll(),
  );
}
