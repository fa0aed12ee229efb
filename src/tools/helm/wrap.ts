import { concatMap, defer, type MonoTypeOperatorFunction, mergeAll } from "rxjs";
import { messageOf } from "../../core/warning.js";
import type { ChildOptions } from "../../io/child.js";
import { connect } from "../../io/kubernetes/connection.js";
import type { ClusterOptions } from "../../io/kubernetes/credentials.js";
import type { Scope } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { readCommandLine } from "../index.js";
import type { ReleaseEvent } from "./debug-lines.js";
import { readStages } from "./record.js";

/** A Helm command with `--debug`, without which Helm says nothing until its end. Any other comes back as it is. */
export function withDebug(command: readonly string[]): readonly string[] {
  const helm = readCommandLine(command);
  if (helm?.tool !== "helm" || !helm.acts || helm.dryRun || helm.args.get("--debug") !== undefined) return command;
  return command.toSpliced(command.includes("--") ? command.indexOf("--") : command.length, 0, "--debug");
}

export function hasDebug(command: readonly string[]): boolean {
  const helm = readCommandLine(command);
  return helm?.tool === "helm" && helm.acts && helm.args.isOn("--debug");
}

interface Options extends ClusterOptions, ChildOptions {
  unreachable?: string;
  /** Whether readiness will be checked afterwards, which cannot be done for objects that are not known. */
  wait: boolean;
}

/** Puts a `plan` among the events of each Helm release, as soon as its record is in the cluster. */
export function withReleasePlans(command: readonly string[], options: Options): MonoTypeOperatorFunction<ApplierEvent> {
  const direct = readCommandLine(command);
  const flags = direct?.tool === "helm" ? direct.args : undefined;
  const waits =
    !!flags &&
    flags.get("--wait") !== "hookOnly" &&
    (flags.isOn("--wait") || flags.isOn("--atomic", "--rollback-on-failure"));
  const began = Date.now();

  return (events) =>
    defer(() => {
      let scope: Scope | undefined;
      let release: Pick<ReleaseEvent, "verb" | "name"> & { planned?: boolean; named?: boolean; trouble?: string } = {};

      const stagesOf = async ({ namespace, revision, step }: ReleaseEvent): Promise<ReleaseEvent["stages"]> => {
        const { verb = "upgrade", name = scope?.release } = release;
        if (options.unreachable) throw new Error(options.unreachable);
        if (!name) return undefined;
        const connection = await connect({
          ...options,
          ...scope,
          namespace: namespace ?? scope?.namespace ?? options.namespace,
        });
        // A record's time is cut to the second.
        const since = began + connection.now() - Date.now() - 1000;
        const driver = (options.env ?? process.env).HELM_DRIVER;
        const live = step !== "done";
        return readStages(connection, {
          name,
          namespace: connection.namespace,
          verb,
          revision,
          since,
          driver,
          waits: waits && live,
          hooks: live && !flags?.isOn("--no-hooks"),
        });
      };

      const expand = async (event: ApplierEvent): Promise<ApplierEvent[]> => {
        if (event.type === "command") ({ scope } = event);
        if (event.type !== "release") return [event];
        const { step } = event;
        release = { ...release, verb: release.verb ?? event.verb, name: event.name ?? release.name };
        release.named ||= step === "object";
        const due =
          step !== "begin" && step !== "failed" && step !== "failing" && !event.dryRun && release.verb !== "uninstall";
        const news: ApplierEvent[] = [];
        if (due && !release.planned && !release.trouble) {
          const stages = await stagesOf(event).catch(
            (error) => void Object.assign(release, { trouble: messageOf(error) }),
          );
          release.planned = stages !== undefined;
          if (stages)
            news.push({
              type: "release",
              producer: "helm",
              step: "plan",
              verb: release.verb,
              name: release.name,
              stages,
            });
        }
        news.push(event);
        if (step === "done" && due && !release.planned && !release.named) {
          const message = `the release's objects are not known: ${release.trouble ?? "its record was not found"}`;
          news.push({ type: options.wait ? "malformed" : "warning", message });
        }
        if (step === "done" || step === "failed") release = {};
        return news;
      };
      // A promise for every event keeps them in order, and keeps `concatMap` from recursing through a burst.
      return events.pipe(concatMap(expand), mergeAll());
    });
}
