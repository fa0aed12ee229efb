import type { Progress } from "../../engine/model/change.js";
import { toCause } from "../../kube/causes/finding.js";
import { labelOf, namespaceOf, type ScopedRef } from "../../kube/identity.js";
import type { Ignoring } from "../../kube/judgement/ignoring.js";
import type { Criteria, Judgement } from "../../kube/judgement/judge.js";
import { IGNORED, judge, MISSING } from "../../kube/judgement/judge.js";
import { rolloutOf } from "../../kube/judgement/rollout.js";
import { entryOf, isAlwaysReady, miswiringOf } from "../../kube/kinds/index.js";
import type { GroupKind } from "../../kube/names.js";
import { pluralOf } from "../../kube/names.js";
import { cleanLog } from "../../kube/redact/index.js";
import type { Operation } from "../../report/schema.js";
import type { Answer } from "./answers.js";
import { locate, type Whereabouts } from "./locate.js";
import type { Look } from "./look.js";
import type { Place, Site } from "./place.js";

/** An object that the report waits for, or will. */
export interface WaitedFor {
  /** The operation that named it: its wait, or its apply or deletion. */
  operation: ScopedRef & Pick<Operation, "id" | "type" | "iteration" | "verb">;
  absence: boolean;
  place: Place<Site>;
  /** When the deploy had written it, by the scheduler's clock. Undefined if nothing shows that it did. */
  writtenAt?: number;
}

export interface WaitSettings extends Criteria {
  logs: boolean;
  ignores: Ignoring;
  /** Whether the command has ended. */
  final: boolean;
}

/** How long a cluster may be out of reach before readiness counts as unchecked. */
const OUTAGE_MS = 20_000;
/** How long a wait is left out of the report for the cluster's first answer. */
const SILENCE_MS = 3000;
/** A watch can lag behind the applier, so a cause may at first be about what it has just replaced. */
const CONFIRM_MS = 1000;
const LOG_LINES = 20;

const STATUSES: Record<Judgement["state"], Progress> = {
  Ready: { status: "Completed" },
  Unknown: { status: "Completed", reason: "Unchecked" },
  Ignored: { status: "Canceled", reason: "Skipped" },
  Progressing: { status: "Progressing" },
  Missing: { status: "Progressing" },
  Failed: { status: "Failed", reason: "Error" },
  RolledBack: { status: "Failed", reason: "RolledBack" },
  Overtaken: { status: "Failed", reason: "Interrupted" },
};

/** A judgement as a change to its wait. `once`: there is no later look, so what has a cause has failed. */
export function progressOf({ state, message, finding }: Judgement, once = false): Progress {
  const ended: Progress = { status: "Failed", reason: finding || state === "Missing" ? "Error" : "Unfinished" };
  const open = STATUSES[state].status === "Progressing";
  return { ...(once && open ? ended : STATUSES[state]), message, cause: finding ? toCause(finding) : null };
}

/** Follows one object in its cluster, until it is ready or gone. */
export class Wait {
  /** How it stands, once the cluster has answered. */
  progress: Progress | undefined;
  /** Whether an answer that may change this is still to come. */
  pending = true;
  /** Whether waiting longer cannot help. */
  hopeless = false;
  /** Whether it has ended only because the cluster could not be asked. */
  unchecked = false;
  /** What a reader should know if the run ends now. */
  warnings: string[] = [];
  #hopelessSince: number | undefined;
  /** A search is not repeated, since someone else may write a namesake meanwhile. */
  #location: Whereabouts | undefined;
  /** The revision that was seen serving while the new one came up. */
  #replaced: number | undefined;

  constructor(readonly awaited: WaitedFor) {}

  get isOver(): boolean {
    return !this.pending && !!this.progress && this.progress.status !== "Progressing";
  }

  /** Takes what the cluster shows now. */
  update(look: Look, settings: WaitSettings): void {
    const { operation, absence, writtenAt } = this.awaited;
    const kind = { group: operation.Group, kind: operation.Kind };
    this.unchecked = false;
    const needsNoLook = !absence && writtenAt !== undefined && isAlwaysReady(kind) && !settings.health?.covers(kind);
    if (settings.ignores(operation)) this.#take(progressOf(IGNORED));
    else if (needsNoLook) this.#take({ status: "Completed", message: "" });
    else if (operation.name === "") this.#leaveUnchecked("the output does not name it");
    else this.#find(kind, look, settings);
    if (settings.final && !absence && this.progress?.status === "Completed") this.#checkWiring(kind, look);
    this.pending = look.pending;
    this.hopeless &&= !this.pending;
  }

  #find(kind: GroupKind, look: Look, settings: WaitSettings): void {
    const { operation, absence, place, writtenAt } = this.awaited;
    const { access } = place;
    const { once } = look.cluster.settings;
    if (access instanceof Error) {
      look.troubles.push(`cannot ask the cluster: ${access.message}`);
      this.#leaveUnchecked(`cannot ask the cluster: ${access.message}`);
      return;
    }
    const resource = this.#need(look.cluster.resource(kind), kind, look);
    if (resource === null && !kind.group) this.#leaveUnchecked("the output does not give its kind's API group");
    else if (resource === null) this.#take(progressOf(absence ? { state: "Ready", message: "" } : MISSING, once));
    if (!resource) return;

    const location = this.#location ?? locate(operation, { ...place, access }, resource, look, settings.final);
    if (look.pending) return;
    if ("unknown" in location) {
      if (settings.final) this.#leaveUnchecked("its place is not known", location.unknown);
      return;
    }
    const { namespace } = location;
    const owned = absence ? [] : (entryOf(resource)?.owns ?? []);
    // Without its pods it can still be judged, but not before they have been asked for.
    for (const it of owned) look.objects(it, namespace);
    if (!this.#need(look.cluster.objects(resource, namespace), resource, look)) return;
    if (settings.final) this.#location = location;

    const target = { ...resource, name: operation.name, namespace, absence, scaled: operation.verb === "scale" };
    const judgement = judge({ ...target, writtenAt: writtenAt && look.cluster.timeOf(writtenAt) }, look, settings);
    const { state, finding, warning } = judgement;
    const object = absence ? undefined : look.objects(resource, namespace)?.get(namespace, operation.name);
    const isOurs = state !== "RolledBack" && state !== "Overtaken";
    const rollout =
      object && isOurs ? look.quietly(() => rolloutOf(object, look, state === "Ready", this.#replaced)) : undefined;
    const wantsLog = settings.logs && finding?.container && (finding.crashed || finding.reason === "Unhealthy");
    const log = wantsLog ? look.log(finding.source, finding.container ?? "") : undefined;
    // What happens to a deploy after it was live takes nothing from it.
    if (look.pending || (state === "Overtaken" && this.progress?.status === "Completed")) return;

    if (rollout?.serving) this.#replaced = rollout.previous;
    // What was going out is no longer true once someone else has stepped in.
    const progress = { ...progressOf(judgement, once), rollout: isOurs ? rollout : this.progress?.rollout && {} };
    // A command that is suggested must go where this wait looked.
    if (!operation.scope?.server && place.scope && (rollout || finding))
      progress.scope = { ...place.scope, ...operation.scope };
    const logs = log === undefined ? wantsLog && this.progress?.cause?.logs : cleanLog(log, LOG_LINES);
    if (progress.cause && logs && logs.length > 0) progress.cause = { ...progress.cause, logs };
    // A rollback, or Helm's own clean-up, takes away the pods that said why.
    if (state === "RolledBack" || state === "Overtaken" || state === "Missing")
      progress.cause = settings.final ? null : this.progress?.cause;
    // A text log leaves out the object's namespace, and its kind's letter case.
    progress.object = {
      Group: kind.group,
      Version: operation.Version,
      Kind: resource.kind,
      name: operation.name,
      namespace,
    };
    const overtaken = state === "Overtaken" ? `${labelOf(progress.object)}: ${judgement.message}` : undefined;
    this.#take(progress, warning, overtaken, location.guess);

    this.#hopelessSince = finding?.hopeless ? (this.#hopelessSince ?? look.now) : undefined;
    this.hopeless =
      this.#hopelessSince !== undefined &&
      (!!finding?.crashed || look.hasLasted({ since: this.#hopelessSince }, CONFIRM_MS));
  }

  #checkWiring(kind: GroupKind, look: Look): void {
    const { operation, place } = this.awaited;
    const usual = place.namespaceKnown && !(place.access instanceof Error) ? place.access.namespace : "";
    const namespace = this.progress?.object?.namespace || namespaceOf(operation) || usual;
    if (!namespace || !entryOf(kind)?.miswiring || !look.cluster.showsWiring || look.pending) return;
    const object = look.quietly(() => look.objects(kind, namespace)?.get(namespace, operation.name));
    if (object) this.warnings.push(...look.quietly(() => miswiringOf(object, look)));
  }

  /** The value of an answer without which nothing can be judged. If there is none, the wait says why. */
  #need<Value>(answer: Answer<Value>, { kind }: GroupKind, look: Look): Value | undefined {
    if (answer.state === "current") return answer.value;
    if (answer.state === "asked") {
      look.pending = true;
      if (!this.progress && look.hasLasted(answer, SILENCE_MS))
        this.#take({ status: "Progressing", message: "The cluster has not answered yet" });
      return undefined;
    }
    const why = look.complaintAbout(answer, pluralOf(kind), true);
    look.troubles.push(why);
    if (answer.state === "refused" || look.hasLasted(answer, OUTAGE_MS)) this.#leaveUnchecked(why);
    else this.#take({ status: "Progressing", message: why });
    return undefined;
  }

  #leaveUnchecked(why: string, warning?: string): void {
    this.#take({ status: "Failed", reason: "Interrupted", message: `not checked: ${why}` }, warning);
    this.unchecked = true;
  }

  #take(progress: Progress, ...warnings: (string | undefined)[]): void {
    this.progress = progress;
    this.warnings = warnings.filter((it) => it !== undefined);
    this.hopeless = false;
  }
}
