import { type Command, DOUBTS, type Key, type Progress } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";
import { isTransient } from "../../kube/errors.js";
import type { Identifier, Scope } from "../../kube/identity.js";
import { type ApplierEvent, type EventOf, exitError } from "../../mapping/event.js";
import type { RunMapper } from "../../mapping/traits.js";
import { isFinished } from "../../report/operation.js";
import { HELM_VERBS, HOOK, PRUNE, ROLLED_BACK, UNCONFIRMED } from "../../report/standing.js";
import type { ReleaseEvent, Verb } from "./debug-lines.js";
import { objectsIn, TIMED_OUT } from "./errors.js";
import { ReleasePlan, type Role, type Task } from "./release-plan.js";

const tool = "helm";
const TYPES = {
  install: "CreateRelease",
  upgrade: "UpdateRelease",
  rollback: "UpdateRelease",
  uninstall: "DeleteRelease",
} as const;
const RESULTS: Record<NonNullable<ReleaseEvent["operation"]>, Progress> = {
  Created: { status: "Completed", type: "Create" },
  Configured: { status: "Completed", type: "Update" },
  Successful: { status: "Completed" },
  Deleted: { status: "Completed" },
  Unchanged: { status: "Completed", type: "NoOp", reason: "Unchanged" },
  Skipped: { status: "Completed", type: "NoOp", reason: "Skipped", message: "its resource policy is to keep it" },
};
/** What the objects of each stage are. Every other stage is of hooks. */
const ROLES: Record<string, Role> = { crds: "object", "apply-0": "object", "wait-0": "object", "prune-0": "removal" };
const VERBS: Partial<Record<Role, string>> = { hook: HOOK, removal: PRUNE };

/** Helm waits for a hook only if it runs to an end. */
const runsToEnd = ({ kind }: Identifier): boolean => kind === "Job" || kind === "Pod";
const isPending = ({ status }: Task): boolean => status === "Pending";

/** Maps one Helm command to one plan: the release, its hooks, its objects and their wait. */
export class Release implements RunMapper {
  readonly #tasks: ReleasePlan;
  readonly #key: Key;
  #verb: Verb;
  #scope: Scope | undefined;
  #dryRun: boolean;
  /** `failing`: what follows is Helm's rollback, or its uninstall, and no part of the release's own work. */
  #state: "running" | "failing" | "failed" | "done" | "unseen" = "running";
  /** Whether its record gave all of its objects. */
  #planned = false;
  #hooks = 0;
  /** The event with which it began, while that is only a sign that Helm has started, and Helm has said nothing. */
  #silent: ReleaseEvent | undefined;
  /** The object that the latest line was about. */
  #latest: Task | undefined;
  /** The first operation to fail. */
  #culprit: Key | undefined;

  constructor(
    private readonly plan: PlanWriter,
    first: ReleaseEvent,
    private readonly command: EventOf<"command"> | undefined,
  ) {
    const echoed = command?.command?.tool === "helm" ? (command.command.verb as Verb) : undefined;
    this.#verb = first.verb ?? verbIn(first.error) ?? echoed ?? "upgrade";
    this.#scope = first.name ? { ...command?.scope, release: first.name } : command?.scope;
    this.#dryRun = command?.dryRun || !!first.dryRun;
    this.#tasks = new ReleasePlan(plan, (role) =>
      role === "removal" && this.#verb === "uninstall" ? undefined : VERBS[role],
    );
    plan.write({ kind: "open", planned: false, unannounced: true, tool, dryRun: this.#dryRun, scope: this.#scope });
    this.#key = plan.add(TYPES[this.#verb], this.#scope?.release ?? "release", { verb: HELM_VERBS[this.#verb] });
    // Without `--debug`, Helm's first line is its result.
    this.#silent = first.step === "begin" && !first.verb ? first : undefined;
    const since = first.step === "begin" && !this.#silent ? undefined : command?.time;
    plan.backdate(since, () => plan.update(this.#key, { status: "Progressing" }));
  }

  get #command(): Command {
    const release = this.#scope?.release;
    const verb = this.#verb === "install" ? "upgrade" : this.#verb;
    return { tool, verb, targets: release ? [release] : undefined, scope: this.#scope };
  }

  isFollowedBy(event: ApplierEvent, command: EventOf<"command"> | undefined): boolean {
    if (event.type !== "release") return event.type !== "exit" && event.type !== "malformed";
    const { step, verb, name } = event;
    if (this.#state === "done" || this.#state === "failed" || command !== this.command) return true;
    const other = name !== undefined && name !== (this.#scope?.release ?? name);
    return step === "begin" && (other || (this.#state === "running" && !this.#silent && verb !== this.#verb));
  }

  map(event: ApplierEvent, time: string | undefined): void {
    if (event.type === "exit") this.#onExit(event);
    if (event.type !== "release") return;
    const { step, name, identifier, error = "" } = event;
    if (this.#silent && event !== this.#silent) {
      // `upgrade --install` may turn out to install.
      this.#verb = event.verb ?? verbIn(error) ?? this.#verb;
      this.#silent = undefined;
      this.#learn(name);
      this.plan.update(this.#key, { type: TYPES[this.#verb] });
    }
    if (step === "failed" && name && !this.#scope?.release) this.#learn(name);
    // Helm 3 dates its debug lines but not its result, which then takes the time of the last of them.
    if (step === "failed") this.plan.backdate(time, () => this.#fail(error));
    if (this.#state !== "running") return;
    if (step === "plan") this.#layOut(event.stages);
    if (step === "hook" && identifier) this.#onHook(identifier, event.message);
    if (step === "object") this.#onObject(event);
    if (step === "waiting") this.#onWaiting(event);
    if (step === "ready" && this.#tasks.current === "wait-0") this.#tasks.completeStage();
    if (step === "done") this.plan.backdate(time, () => this.#succeed(event));
    if (step === "failing") {
      this.#state = "failing";
      // Blamed now, and not at Helm's final error: by then `--atomic` has rolled back, and the pods that explain the
      // failure are gone.
      if (!/hooks failed/.test(error)) this.#blame(error);
    }
  }

  #learn(release: string | undefined, namespace?: string): void {
    if (namespace) this.#scope = { ...this.#scope, namespace };
    if (release) this.#scope = { ...this.#scope, release };
    this.plan.write({ kind: "facts", tool, dryRun: this.#dryRun, scope: this.#scope });
  }

  #onExit({ code, signal, lastLines }: EventOf<"exit">): void {
    if (code === 0 && !signal) this.#passOver();
    if (signal) this.plan.doubt(`the command was ended by ${signal}`);
    else if (code && this.#state === "done")
      this.plan.write({ kind: "error", message: exitError({ code, lastLines }) });
    else if (code && this.#state !== "failed") this.#fail(exitError({ code }));
  }

  /** The script has gone on from a command whose output the log does not have, so the verdict does not go by it. */
  #passOver(): void {
    if (!this.#silent?.presumed) return;
    this.#state = "unseen";
    this.plan.update(this.#key, { status: "Canceled", reason: "Skipped" });
  }

  close(time: string | undefined, next?: ApplierEvent): void {
    if (next) this.#passOver();
    this.#tasks.seal();
    if (this.#state === "running" || this.#state === "failing") this.plan.doubt(DOUBTS.cut);
    const command = this.#command;
    this.plan.close({ command, succeeded: this.#state === "done" ? [command] : [], time });
  }

  #layOut(stages: ReleaseEvent["stages"] = []): void {
    const tasks = this.#tasks;
    for (const { name, identifiers } of stages) {
      tasks.stage(name);
      const role = ROLES[name] ?? "hook";
      for (const identifier of identifiers) {
        // A hook is listed each time that it runs.
        const action =
          (role !== "hook" && tasks.find(identifier, "object", "removal")) || tasks.add(identifier, role, name);
        if (name === "wait-0" || (role === "hook" && runsToEnd(identifier))) tasks.waitOf(action, name);
      }
    }
    tasks.seal();
    this.#planned = true;
    this.plan.write({ kind: "planned", planned: true });
  }

  #onHook(identifier: Identifier, message: string | undefined): void {
    const tasks = this.#tasks;
    const { name, kind } = identifier;
    const hooks = tasks.all.filter((it) => it.role === "hook" && it.name === name && it.Kind === kind);
    const running = message === undefined ? undefined : hooks.find(({ wait }) => wait?.status === "Progressing");
    const hook = running ?? hooks.find(isPending) ?? tasks.add(identifier, "hook", `hook-${this.#hooks++}`);
    tasks.reach(hook.stage);
    // Hooks run one at a time.
    for (const task of tasks.all)
      if (task.stage === hook.stage && task.key <= hook.key && !isFinished(task.status))
        tasks.set(task, { status: "Completed" });
    if (runsToEnd(identifier)) tasks.set(tasks.waitOf(hook, hook.stage), { status: "Progressing", message });
    this.#latest = hook;
  }

  #onObject({ identifier, operation = "Successful" }: ReleaseEvent): void {
    const tasks = this.#tasks;
    const [role, stage] =
      operation === "Deleted" ? (["removal", "prune-0"] as const) : (["object", "apply-0"] as const);
    if (identifier) this.#latest = tasks.find(identifier, role) ?? tasks.add(identifier, role, stage);
    if (!this.#latest) return;
    tasks.reach(this.#latest.stage);
    tasks.set(this.#latest, RESULTS[operation]);
  }

  #onWaiting({ identifier, message }: ReleaseEvent): void {
    const tasks = this.#tasks;
    // Helm 3 also waits for CRDs, before any of the release's own work.
    if (!identifier && !tasks.all.some(({ role }) => role === "object")) return;
    const stage = "wait-0";
    if (tasks.current !== stage) {
      tasks.reach(stage);
      // Unless it is told to, Helm does not wait for a Job to end.
      for (const it of tasks.all)
        if (it.role === "object" && (it.wait || it.Kind !== "Job"))
          tasks.set(tasks.waitOf(it, stage), { status: "Progressing" });
    }
    this.#latest = identifier && tasks.find(identifier, "object");
    // Helm 3 does not list what it installs, but what it waits for has been applied. Helm 4 may name a workload's pods.
    if (identifier && !this.#latest && !this.#planned) {
      this.#latest = tasks.add(identifier, "object", tasks.current ?? "apply-0");
      tasks.set(this.#latest, { status: "Completed" });
    }
    if (!this.#latest) return;
    const wait = tasks.waitOf(this.#latest, stage);
    tasks.set(wait, isPending(wait) ? { status: "Progressing", message } : { message, ifRunning: true });
  }

  #succeed({ name, namespace, dryRun = false }: ReleaseEvent): void {
    this.#state = "done";
    this.#dryRun ||= dryRun;
    this.#learn(name, namespace);
    this.#tasks.reach();
    this.plan.update(this.#key, { status: "Completed" });
  }

  /** Fails the operations that an error is about. */
  #blame(error: string): void {
    const tasks = this.#tasks;
    const fail = (task: Task, progress: Progress): void => {
      tasks.set(task, { status: "Failed", ...progress });
      if (!progress.ifRunning) this.#culprit ??= task.key;
    };
    const blamed = objectsIn(error);
    const inHook = /hooks failed|failed (?:pre|post)-/.test(error);
    for (const { identifier, wait, reason, message } of blamed) {
      const known = inHook ? tasks.find(identifier, "hook") : tasks.find(identifier, "object", "removal");
      const stage = () => tasks.current ?? (inHook ? `hook-${this.#hooks++}` : "apply-0");
      const action = known ?? tasks.add(identifier, inHook ? "hook" : "object", stage());
      if (!tasks.current) tasks.reach(action.stage);
      if (wait && isPending(action)) tasks.set(action, { status: "Completed" });
      fail(wait ? tasks.waitOf(action, tasks.current ?? action.stage) : action, { reason, message });
    }

    const waits = tasks.all.filter(({ status }) => status === "Progressing");
    const latest = waits.find((it) => it === this.#latest?.wait);
    const timedOut = TIMED_OUT.test(error);
    if (blamed.length === 0 && latest && inHook && !timedOut) fail(latest, { reason: "Error", message: error });
    if (!timedOut) return;
    // Helm 4 names all that is not ready. Helm 3 names the first at most, so the cluster's observer tells the others apart.
    for (const wait of waits) {
      if (blamed.length > 0) tasks.set(wait, { status: "Completed", message: "" });
      else if (wait === latest) fail(wait, { reason: "Timeout" });
      else if (this.#planned) fail(wait, { reason: "Timeout", ifRunning: true });
    }
  }

  #fail(error: string): void {
    this.#state = "failed";
    this.#blame(error);
    const blockedBy = this.#culprit;
    const applying = this.#tasks.current === "apply-0";
    const neverRan: Progress = blockedBy ? { reason: "DependencyFailed", blockedBy } : { reason: "Skipped" };
    const skipped: Progress = { status: "Canceled", reason: "Skipped" };
    for (const task of this.#tasks.all) {
      // Helm goes on past an object that it cannot apply, and Helm 3 does not list those that it installs.
      const why: Progress = applying && task.role === "object" ? { reason: UNCONFIRMED } : neverRan;
      if (isPending(task)) this.#tasks.set(task, { ...skipped, ...(task.role !== "wait" && why) });
      else if (task.status === "Progressing" && blockedBy) this.#tasks.set(task, { ...skipped, ifRunning: true });
    }

    const rolledBack = /has been rolled back due to/.test(error);
    // This is how Helm ends at a signal.
    const canceled = /context canceled$/.test(error);
    const reason = rolledBack ? "RolledBack" : canceled ? "Interrupted" : "Error";
    this.plan.update(this.#key, { status: "Failed", reason, message: rolledBack ? ROLLED_BACK : error });
    if (blockedBy || canceled) return;
    const work = { tool, command: this.#command, objects: [], deleting: this.#verb === "uninstall" };
    const until = isTransient(error) ? "reconnected" : undefined;
    const unlessExplained = this.#planned && TIMED_OUT.test(error);
    this.plan.write({ kind: "error", message: error, work, until, unlessExplained });
  }
}

function verbIn(error = ""): Verb | undefined {
  if (/^uninstall/.test(error)) return "uninstall";
  const installs = /^INSTALLATION FAILED|^failed (?:pre|post)-install|has been uninstalled due to/.test(error);
  return installs ? "install" : undefined;
}
