import type { Key, Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import type { OperationType } from "../report/schema.js";
import type { Action, ActionGroup } from "./event.js";
import type { Member, Roster } from "./roster.js";

/** An action group, announced or met. */
export interface Stage {
  readonly name: string;
  readonly action: Action;
  /** Whether it is the inventory group that ends a run. */
  readonly closing: boolean;
  readonly position: number;
  state: "Waiting" | "Open" | "Finished";
  readonly start: Key;
  /** Its StageEnd, once that is listed. An operation added after that was not announced. */
  end?: Key;
  /** Its objects, if the applier itself announced them. */
  listed?: Member[];
  /** The objects that events showed it to act on. */
  readonly acted: Member[];
  release?: Key;
}

const NAMES = { Apply: "apply", Prune: "prune", Delete: "prune", Wait: "wait" } as const;

/** The stages of one run. Lays out their operations, and matches the groups that run to those that were planned. */
export class Stages {
  /** The stage that started last. */
  current: Stage | undefined;
  destroy = false;
  readonly #all: Stage[] = [];
  readonly #byName = new Map<string, Stage>();
  readonly #counters = new Map<string, number>();
  /** The position after the latest planned stage to start. */
  #next = 0;
  #announced = false;

  constructor(
    private readonly roster: Roster,
    private readonly plan: PlanWriter,
  ) {}

  /** Lists groups before they run. `authoritative`: they are the applier's own, and not a forecast. */
  announce(groups: readonly ActionGroup[], authoritative: boolean): void {
    const forecast = this.#announced;
    this.destroy ||= groups.some(({ action }) => action === "Delete");
    let members: Member[] = [];
    groups.forEach(({ name, action, identifiers }, i) => {
      const closing = action === "Inventory" && i === groups.length - 1 && !name.startsWith("inventory-add");
      const namesake = closing ? this.#all.find((it) => it.closing) : this.#byName.get(name);
      const known = forecast && namesake?.action === action ? namesake : undefined;
      const stage = known ?? this.#create(action, name, closing);
      if (known) this.#byName.set(name, known);
      if (action === "Wait") {
        // A forecast gives a wait the very list of the group before it. Reusing those members keeps same-named objects
        // paired where there are no namespaces.
        if (identifiers !== groups[i - 1]?.identifiers) members = identifiers.map((it) => this.roster.findOrAdd(it));
        for (const member of members) this.#planTrack(member, stage);
      } else if (action !== "Inventory") {
        members = identifiers.map((it) => {
          const namesakes = this.roster.namesakes(it);
          const removal = action !== "Apply";
          const member = it.namespace === undefined ? namesakes.add(it) : namesakes.forAction(it, removal);
          if (namesakes.learn(member, it) && member.actionKey)
            this.plan.update(member.actionKey, { object: member.ref });
          this.planAction(member, removal, stage);
          return member;
        });
      }
      if (authoritative && action !== "Inventory") stage.listed = members;
      this.#seal(stage);
    });
    this.#announced = true;
  }

  /** Finishes the open stage, and starts the one that a group with this action and name means. */
  start(action: Action, name: string | undefined): Stage {
    this.finish();
    this.destroy ||= action === "Delete";
    const opening = name ? name.startsWith("inventory-add") : !this.current && !this.destroy;
    const closing = action === "Inventory" && !opening;
    const planned = this.#planned(action, name, closing);
    if (planned) this.#next = planned.position + 1;
    const stage = planned ?? this.#create(action, name, closing);
    stage.state = "Open";
    this.current = stage;
    this.plan.write({ kind: "start-stage", key: stage.start, serial: action !== "Wait" && action !== "Inventory" });
    if (stage.release) this.plan.update(stage.release, { status: "Progressing" });
    return stage;
  }

  finish(): void {
    const stage = this.current;
    if (stage?.state !== "Open") return;
    stage.state = "Finished";
    if (stage.release) this.plan.update(stage.release, { status: "Completed" });
    this.plan.write({ kind: "finish-stage", key: this.#seal(stage) });
  }

  /** Completes the graph of a run that ends inside a stage. */
  abandon(): void {
    if (this.current) this.#seal(this.current);
  }

  hasRun(name: string): boolean {
    return (this.#byName.get(name)?.state ?? "Waiting") !== "Waiting";
  }

  isCurrent(action: Action, name: string | undefined): boolean {
    const stage = this.current;
    return stage?.state === "Open" && stage.action === action && (!name || (this.#byName.get(name) ?? stage) === stage);
  }

  planAction(member: Member, removal: boolean, stage: Stage | undefined): Key {
    member.removal = removal;
    member.actionKey ??= this.#add(removal ? "Delete" : "Apply", member, stage, undefined);
    return member.actionKey;
  }

  /** Moves an object's wait on. If it has none yet, one is listed in `stage`. */
  setWait(member: Member, progress: Progress, stage?: Stage): void {
    member.waitStatus = progress.status ?? member.waitStatus;
    this.plan.update(this.#planTrack(member, stage), progress);
  }

  #planTrack(member: Member, stage: Stage | undefined): Key {
    const after = stage?.end ? undefined : member.actionKey;
    member.trackKey ??= this.#add(member.removal ? "TrackAbsence" : "TrackReadiness", member, stage, after);
    return member.trackKey;
  }

  #add(type: OperationType, member: Member, stage: Stage | undefined, after: Key | undefined): Key {
    this.#noteUnplanned();
    return this.plan.add(type, member.ref, { iteration: member.iteration, stage: stage?.start, after });
  }

  #noteUnplanned(): void {
    if (this.#announced) this.plan.write({ kind: "planned", planned: false });
  }

  #planned(action: Action, name: string | undefined, closing: boolean): Stage | undefined {
    const fits = (stage: Stage | undefined): boolean => stage?.state === "Waiting" && stage.action === action;
    const named = name ? this.#byName.get(name) : undefined;
    if (fits(named)) return named;
    // If the run skipped a planned apply group, the wait planned for that group must not be taken for this one.
    const ours = action !== "Wait" || this.#next === (this.current?.position ?? -1) + 1;
    const end = action === "Wait" ? this.#next + 1 : this.#all.length;
    for (let i = this.#next; ours && i < end && this.#all[i]?.state === "Waiting"; i++) {
      const stage = this.#all[i];
      if (fits(stage) && stage?.closing === closing) return stage;
    }
    return undefined;
  }

  #create(action: Action, given: string | undefined, closing: boolean): Stage {
    const inventory = !closing ? "inventory-add" : this.destroy ? "inventory-delete-or-update" : "inventory-set";
    const name =
      given && !this.#byName.has(given) ? given : this.#freshName(action === "Inventory" ? inventory : NAMES[action]);
    const start = this.plan.addStage(name, this.current?.end);
    const stage: Stage = { name, action, closing, position: this.#all.length, state: "Waiting", start, acted: [] };
    this.#all.push(stage);
    this.#byName.set(name, stage);
    this.#noteUnplanned();
    if (action === "Inventory") {
      const atEnd = this.destroy || name.includes("delete") ? "DeleteRelease" : "UpdateRelease";
      stage.release = this.plan.add(closing ? atEnd : "CreateRelease", name, { stage: start });
    }
    return stage;
  }

  /** Printers leave group names out. These are the ones that cli-utils gives. */
  #freshName(stem: string): string {
    let number = this.#counters.get(stem) ?? 0;
    while (this.#byName.has(`${stem}-${number}`)) number++;
    this.#counters.set(stem, number + 1);
    return `${stem}-${number}`;
  }

  #seal(stage: Stage): Key {
    stage.end ??= this.plan.sealStage(stage.name, stage.start);
    return stage.end;
  }
}
