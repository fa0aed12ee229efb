import type { Key, PlanChange, Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { isFinished } from "../../report/operation.js";
import { PRUNE } from "../../report/standing.js";
import type { ModuleState } from "./states.js";

/** The keys of a stage's StageStart and StageEnd. */
export type Stage = Record<"start" | "end", Key>;

/** The operations of one release. It runs its stages in order, and can end all that is unfinished at once. */
export class ReleasePlan {
  /** The Modules that are not yet there, or not yet gone, by the keys of their waits. */
  readonly awaited = new Map<Key, ModuleState>();
  readonly #moduleWaits = { TrackReadiness: new Map<string, Key>(), TrackAbsence: new Map<string, Key>() };
  readonly #unfinished = new Set<Key>();
  /** The starts and ends of stages that have not been reached, in order. */
  readonly #ahead: Extract<PlanChange, { kind: "start-stage" | "finish-stage" }>[] = [];
  /** The stage that started last, or else the first. */
  #stage: Key | undefined;

  constructor(private readonly writer: PlanWriter) {
    writer.write({ kind: "open", planned: false, unannounced: true });
  }

  /** Lists a stage, with what `fill` adds to it. */
  addStage<Keys>(name: string, fill: (stage: Key) => Keys): Keys & Stage {
    const start = this.writer.addStage(name);
    const keys = fill(start);
    const end = this.writer.sealStage(name, start);
    this.#ahead.push({ kind: "start-stage", key: start, serial: false }, { kind: "finish-stage", key: end });
    this.#stage ??= start;
    return { ...keys, start, end };
  }

  /** Completes a stage's start or end, and all the starts and ends before it. */
  reach(key: Key): void {
    for (let next = this.#ahead[0]; next && next.key <= key; next = this.#ahead[0]) {
      this.#ahead.shift();
      this.writer.write(next);
      if (next.kind === "start-stage") this.#stage = next.key;
    }
  }

  add(...operation: Parameters<PlanWriter["add"]>): Key {
    const key = this.writer.add(...operation);
    this.#unfinished.add(key);
    return key;
  }

  set(key: Key, progress: Progress & Required<Pick<Progress, "status">>): void {
    this.writer.update(key, { message: "", ...progress });
    if (isFinished(progress.status)) this.#unfinished.delete(key);
    else this.#unfinished.add(key);
  }

  /** Shows a Module's arrival or departure in a wait of its own. */
  showModule(module: ModuleState): void {
    const { ref, leaving, gone, phase } = module;
    const type = leaving || gone ? "TrackAbsence" : "TrackReadiness";
    const arrival = type === "TrackAbsence" && this.#moduleWaits.TrackReadiness.get(ref.name);
    if (arrival && this.awaited.delete(arrival)) this.supersede([arrival]);
    let key = this.#moduleWaits[type].get(ref.name);
    if (!key) {
      // Replacements have other names, so only its removal can clear the failure of a Module that never installs.
      key = this.add(type, ref, { stage: this.#stage, verb: type === "TrackAbsence" ? PRUNE : undefined });
      this.#moduleWaits[type].set(ref.name, key);
      // The names of Modules cannot be known ahead, so more may follow.
      this.writer.write({ kind: "planned", planned: false });
    }
    const done = gone || (!leaving && phase === "Available");
    this.set(key, {
      status: done ? "Completed" : "Progressing",
      message: gone ? "" : leaving ? "Uninstalling" : phase,
    });
    if (done) this.awaited.delete(key);
    else this.awaited.set(key, module);
  }

  supersede(keys: Iterable<Key> = this.#unfinished): void {
    for (const key of keys) if (this.#unfinished.delete(key)) this.writer.write({ kind: "supersede", key });
  }

  cancelRest(why: Pick<Progress, "reason" | "message" | "blockedBy">): void {
    for (const key of this.#unfinished) this.writer.update(key, { status: "Canceled", ...why });
  }

  /**
   * Fails what holds the release up, which is the awaited Modules and the first other unfinished operation, and cancels
   * the rest. With no `message`, that operation keeps its own, which says what it was waiting for.
   */
  fail(reason: "Error" | "Timeout", message: string | undefined): void {
    for (const key of this.awaited.keys()) this.set(key, { status: "Failed", reason, message: undefined });
    const culprit = Math.min(...this.#unfinished);
    this.set(culprit, { status: "Failed", reason, message });
    this.cancelRest({ reason: "DependencyFailed", blockedBy: culprit });
  }
}
