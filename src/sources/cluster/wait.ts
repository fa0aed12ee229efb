import type { Progress } from "../../engine/model/change.js";
import type { ApiResource } from "../../io/kubernetes/discovery.js";
import type { Finding } from "../../kube/finding.js";
import { type Identifier, kindOf, labelOf, refOf, type Scope, type ScopedRef } from "../../kube/identity.js";
import { IGNORED, judge, MISSING, withoutEarlierTrouble } from "../../kube/judgement/judge.js";
import type { Judgement, Target } from "../../kube/judgement/terms.js";
import { entryOf, isAlwaysReady, miswiringOf } from "../../kube/kinds/index.js";
import { type GroupKind, pluralOf } from "../../kube/names.js";
import { lookUp } from "../../kube/surroundings.js";
import type { Operation } from "../../report/schema.js";
import { accountOf, isGone, progressOf } from "./account.js";
import type { Answer } from "./answers.js";
import { type Location, locate } from "./locate.js";
import type { Look } from "./look.js";
import type { Waiting } from "./options.js";
import { describePlace, namespaceAt, type Place, type Site } from "./place.js";

/** An object that the report waits for, or will. Its times are by the scheduler's clock. */
export interface WaitedFor extends Omit<Target, keyof Identifier | "scaled" | "hasStatus"> {
  /** The operation that named it: its wait, or its apply or deletion. */
  operation: ScopedRef & Pick<Operation, "id" | "type" | "iteration" | "verb">;
  place: Place<Site>;
  /** Only a plan says that it was written, and no output of the command. */
  onTrust?: boolean;
  /** An owner's inventory names it, and no command did. */
  isPart?: boolean;
  /** Its owner may not have written it yet, so only what has gone wrong since this time counts, by the server's clock. */
  countsFrom?: number;
}

/** An object that the cluster or an owner has named, and no operation of the deploy. */
export function waitedFor(object: Identifier, scope: Scope | undefined, place: Place<Site>): WaitedFor {
  const operation = { ...refOf(object), scope, id: "", type: "TrackReadiness", iteration: 0 } as const;
  return { operation, absence: false, place };
}

/** `final`: the command has ended. */
type WaitSettings = Waiting["judging"] & { final: boolean };

/** How long a cluster may be out of reach before readiness counts as unchecked. */
const OUTAGE_MS = 20_000;
/** How long a wait is left out of the report for the cluster's first answer. */
const SILENCE_MS = 3000;
/** How long a cause must stay hopeless. A watch can lag behind the apply, and show the pods that it has just replaced. */
const CONFIRM_MS = 1000;

/** Follows one object in its cluster, until it is ready or gone. */
export class Wait {
  /** How it stands, once the cluster has answered. */
  progress: Progress | undefined;
  /** Whether an answer that may change this is still to come. */
  pending = true;
  /** Whether it has ended only because the cluster could not be asked. */
  unchecked = false;
  /** What a reader should know if the run ends now. */
  warnings: string[] = [];
  /** For an owner: how far its controller has come. */
  delivery: Judgement["delivery"];
  /** Its cause, with the details that a report leaves out, such as whether it is hopeless. */
  finding: Finding | undefined;
  #hopeless = false;
  #hopelessSince: number | undefined;
  /** How many crashes there had been while another object of the run was on its way. */
  #excusedCrashes = 0;
  /** Where it was found. It is not searched for again, since someone may deploy a namesake elsewhere meanwhile. */
  #location: Location | undefined;

  constructor(readonly awaited: WaitedFor) {}

  /** Whether it is not there yet, and nothing is known to be wrong. */
  get isOnItsWay(): boolean {
    return (this.pending || this.progress?.status === "Progressing") && (!this.finding || !!this.finding.benign);
  }

  /** How often its container has crashed, if that is its cause and it may yet come up. */
  get crashes(): number {
    return (this.progress?.status === "Progressing" && this.finding?.crashes) || 0;
  }

  /** Whether waiting longer cannot help. */
  get isHopeless(): boolean {
    return this.#hopeless && !this.pending && !(this.crashes > 0 && this.crashes <= this.#excusedCrashes);
  }

  /** Applications crash until their database is up. So the crashes until now do not count, and the next one decides. */
  excuseCrashes(): void {
    this.#excusedCrashes = Math.max(this.#excusedCrashes, this.crashes);
  }

  /** Takes what the cluster shows now. */
  update(look: Look, settings: WaitSettings): void {
    const { operation, absence, place, writtenAt, onTrust } = this.awaited;
    const kind = kindOf(operation);
    this.unchecked = false;
    const needsNoLook =
      !absence && !onTrust && writtenAt !== undefined && isAlwaysReady(kind) && !settings.health?.covers(kind);
    if (settings.ignores(operation)) this.#take(progressOf(IGNORED));
    else if (needsNoLook) this.#take({ status: "Completed", message: "" });
    else if (operation.name === "") this.#leaveUnchecked("the output does not name it");
    else if (place.access instanceof Error)
      this.#loseSight(`cannot ask the cluster: ${place.access.message}`, true, look);
    else this.#find(kind, place.access, look, settings);
    if (settings.final && !absence && this.progress?.status === "Completed") this.#checkWiring(kind, look);
    this.pending = look.pending;
  }

  #find(kind: GroupKind, access: Site, look: Look, settings: WaitSettings): void {
    const { operation, absence, place } = this.awaited;
    const { once } = look.cluster.settings;
    const resource = this.#required(look.cluster.resource(kind), kind, look);
    if (resource === null && !kind.group) this.#leaveUnchecked("the output does not give its kind's API group");
    else if (resource === null && this.awaited.isPart) this.#takeUnseenPart(look);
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
    if (!this.#required(look.cluster.objects(resource, namespace), resource, look)) return;
    if (settings.final) this.#location = location;
    this.#judge(resource, location, look, settings);
  }

  #judge(resource: ApiResource, { namespace, guess }: Location, look: Look, settings: WaitSettings): void {
    const { operation, absence, place, countsFrom } = this.awaited;
    const { name, Group, Version, scope } = operation;
    const target = targetOf(this.awaited, resource, namespace, look);
    const live = absence ? undefined : lookUp(target, look);
    const judgement = withoutEarlierTrouble(judge(target, look, settings), live, countsFrom);
    const { state, message, finding, warnings = [] } = judgement;
    const progress = accountOf(judgement, live, look, settings, this.progress);
    progress.gone = isGone(target, judgement, look);
    if (look.pending) return;
    if (this.awaited.isPart && !live && state === "Overtaken" && !this.progress?.object) {
      this.#takeUnseenPart(look);
      return;
    }
    // It was live, so this deploy worked. A reader must still hear that it no longer is.
    if (state === "Overtaken" && this.progress?.status === "Completed") {
      this.#take(this.progress, `${labelOf({ ...operation, namespace })} was ready, but then ${message}`);
      return;
    }

    // A text log leaves out the object's namespace, and its kind's letter case.
    progress.object = { Group, Version, Kind: resource.kind, name, namespace };
    // A command that is suggested must go where this wait looked.
    if (!scope?.server && place.scope && (progress.rollout || finding)) progress.scope = { ...place.scope, ...scope };
    const mishap =
      state === "Overtaken"
        ? `${message} before it was ready`
        : state === "Unwritten" && `${message}, so the command's write is not in ${describePlace(place, namespace)}`;
    if (mishap) progress.message = mishap;
    this.#take(progress, ...warnings, mishap && `${labelOf(progress.object)}: ${mishap}`, guess);

    this.#hopelessSince = finding?.hopeless ? (this.#hopelessSince ?? look.now) : undefined;
    [this.finding, this.delivery] = [finding, judgement.delivery];
    this.#hopeless =
      this.#hopelessSince !== undefined &&
      ((settings.final && !!finding?.crashes) || look.hasLasted({ since: this.#hopelessSince }, CONFIRM_MS));
  }

  /** For a part that has never been seen. A Job may delete itself as it ends, long before anyone looks. */
  #takeUnseenPart({ cluster }: Look): void {
    const { operation } = this.awaited;
    if (cluster.isDump) this.#leaveUnchecked("it is not in the dump");
    else if (!entryOf(kindOf(operation))?.runsToEnd) this.#take(progressOf(MISSING, cluster.settings.once));
    else this.#take({ status: "Completed", reason: "Skipped" }, endIsUnknown(operation));
  }

  #checkWiring(kind: GroupKind, look: Look): void {
    const { operation, place } = this.awaited;
    const namespace = this.progress?.object?.namespace || namespaceAt(operation, place);
    if (!namespace || !entryOf(kind)?.miswiring || !look.cluster.showsWiring || look.pending) return;
    const object = look.quietly(() => lookUp({ ...kind, namespace, name: operation.name }, look));
    if (object) this.warnings.push(...look.quietly(() => miswiringOf(object, look)));
  }

  /** The value of an answer without which nothing can be judged. If there is none, the wait says why. */
  #required<Value>(answer: Answer<Value>, { kind }: GroupKind, look: Look): Value | undefined {
    if (answer.state === "current") return answer.value;
    const isForGood = answer.state === "refused" || (answer.state === "lost" && look.hasLasted(answer, OUTAGE_MS));
    if (answer.state !== "asked") this.#loseSight(look.complaintAbout(answer, pluralOf(kind), true), isForGood, look);
    else if (!this.progress && look.hasLasted(answer, SILENCE_MS))
      this.#take({ status: "Progressing", message: "The cluster has not answered yet" });
    look.pending ||= answer.state === "asked";
    return undefined;
  }

  #loseSight(why: string, isForGood: boolean, look: Look): void {
    look.troubles.push(why);
    if (isForGood) this.#leaveUnchecked(why);
    else this.#take({ status: "Progressing", message: why });
  }

  #leaveUnchecked(why: string, warning?: string): void {
    this.#take({ status: "Failed", reason: "Interrupted", message: `not checked: ${why}` }, warning);
    this.unchecked = true;
  }

  #take(progress: Progress, ...warnings: (string | false | undefined)[]): void {
    this.progress = progress;
    this.warnings = warnings.filter((it) => typeof it === "string");
    [this.finding, this.delivery, this.#hopeless] = [undefined, undefined, false];
  }
}

/** The warning for a Job that is gone before it was first looked for. */
export const endIsUnknown = (job: ScopedRef): string =>
  `${labelOf(job)} has been deleted, so how it ended is not known`;

/** What `judge` is asked about an object that has been located. Its times are put on the server's clock. */
function targetOf(awaited: WaitedFor, resource: ApiResource, namespace: string, { cluster }: Look): Target {
  const { operation, claim, writtenAt, writtenFrom, noticedAt } = awaited;
  const onServer = (time: number | undefined): number | undefined => time && cluster.timeOf(time);
  // This runs for each object at each change. On Node 20, a literal that begins with a spread and adds keys leaves
  // garbage in the old generation, so here and in `account.ts` a key comes first.
  return {
    scaled: operation.verb === "scale",
    ...awaited,
    ...resource,
    name: operation.name,
    namespace,
    claim: claim && { ...claim, since: cluster.timeOf(claim.since) },
    writtenAt: onServer(writtenAt),
    writtenFrom: onServer(writtenFrom),
    noticedAt: onServer(noticedAt),
  };
}
