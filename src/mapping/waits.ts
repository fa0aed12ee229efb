/** Routes a run's wait and status events to its tracking operations. */
import type { Progress } from "../engine/model/change.js";
import { labelOf } from "../kube/identity.js";
import type { EventOf } from "./event.js";
import { WAIT_RESULTS } from "./results.js";
import type { Namesakes } from "./roster.js";
import type { Run } from "./run.js";
import { resultOfStatus } from "./wait-group.js";

export function onWait(run: Run, event: EventOf<"wait">): void {
  const { groupName, identifier, operation, message, verb } = event;
  const { stages, commands } = run;
  const traits = run.bounds.traitsOf(event.producer);
  const failed = operation === "Failed" || operation === "Timeout";
  if (failed && traits.commands) commands.failed = true;
  else if (failed) run.failures.Wait++;
  const isOpen = stages.isCurrent("Wait", groupName);
  if (!isOpen && (groupName ? stages.hasRun(groupName) : stages.current?.action === "Wait")) return;
  run.hasWaitEvents = true;
  // `kubectl wait` is silent until it ends, so the stage before it was over long ago, and it began at its echo.
  const since = traits.commands && commands.startedAt;
  if (traits.commands && !isOpen) run.plan.backdate(run.previousTime, () => stages.finish());
  if (!isOpen) run.plan.backdate(since, () => run.enter("Wait", groupName, traits));
  const group = run.waitGroup;
  if (!group) return;

  const guess = identifier.name === "" ? run.roster.onlyWorkload(identifier.kind) : undefined;
  const namesakes = guess?.namesakes ?? run.roster.namesakes(identifier);
  const known = guess ?? namesakes.find(identifier);
  const twin =
    known || identifier.namespace !== undefined
      ? undefined
      : (group.pick(namesakes, operation) ?? namesakes.members.at(-1));
  const member = known ?? twin ?? namesakes.add(identifier);
  const learnt = !guess && namesakes.learn(member, identifier);
  member.waitVerb = verb;
  if (verb === "wait --for=delete") member.removal = true;
  member.command = commands.number;
  // The producer turns out to have wait events, so what statuses decided is taken back.
  group.overruleStatuses(WAIT_RESULTS.Pending, member);
  if (member.awaitedIn !== group) run.plan.backdate(since, () => group.join(member));
  if (member.waitStatus === "Canceled" && !failed) return;

  let progress: Progress = WAIT_RESULTS[operation];
  const { status, reason } = progress;
  const { scope } = commands;
  if (message || learnt || verb || scope) progress = { status, reason, message, object: member.ref, verb, scope };
  if (twin?.namespaceKnown) {
    const doubt = `the log has no namespaces, so this could be another of the objects named ${identifier.name}`;
    progress = { ...progress, message: status === "Failed" ? doubt : "" };
  }
  if (progress !== WAIT_RESULTS.Pending || member.waitStatus !== "Progressing") group.set(member, progress);
  // cli-utils v0.29 calls an apply that a dependency blocked Unchanged. Only the skipped wait gives it away.
  if (operation === "Skipped" && !verb && member.result === "Unchanged" && member.actionKey) {
    run.plan.update(member.actionKey, { status: "Canceled", type: "Apply", reason: "DependencyFailed" });
  }
}

export function onStatus(run: Run, { identifier, status, message, cause }: EventOf<"status">): void {
  const namesakes = run.roster.namesakes(identifier);
  if (run.bounds.traits.silentWaits && !run.hasWaitEvents) inferWait(run, namesakes);
  const open = run.waitGroup?.stage.state === "Open" ? run.waitGroup : undefined;
  const ambiguous = identifier.namespace === undefined && namesakes.members.length > 1;
  if (ambiguous) {
    const result = resultOfStatus(status, namesakes.members.at(-1)?.removal);
    const twin = open?.byStatus ? open.pick(namesakes, result) : undefined;
    if (twin) open?.judge(twin, status);
    return;
  }
  const member = namesakes.find(identifier) ?? namesakes.add(identifier);
  if (member.result) member.status = status;
  if (member.waitStatus === "Completed" && member.awaitedIn) {
    member.lateStatus = status;
    if (member.awaitedIn !== open) member.message = message;
  }
  // A finished wait keeps the message that explains how it ended.
  if (member.waitStatus === "Canceled" || (member.awaitedIn && member.awaitedIn !== open)) return;
  if (message !== undefined && message !== member.message) {
    member.message = message;
    if (member.trackKey) run.plan.update(member.trackKey, { message });
  }
  if (!open || member.awaitedIn !== open) return;
  if (member.trackKey && member.waitStatus !== "Completed" && (cause || member.hasCause)) {
    member.hasCause = cause !== undefined;
    run.plan.update(member.trackKey, { cause: cause ?? null });
  }
  open.judge(member, status);
}

/**
 * Old kpt prints no line when a wait starts, only statuses. They mean a wait if they follow the apply's totals. Earlier
 * waves have no totals: there, a second status of one object with no apply in between shows that kpt is waiting.
 */
function inferWait(run: Run, { members }: Namesakes): void {
  const { current } = run.stages;
  const member = members.at(-1);
  if (!member || member.actedIn !== current || current?.action === "Wait") return;
  if (run.bounds.isTotalled || run.polled.has(member)) run.enter("Wait");
  else if (current && members.length === 1) run.polled.add(member);
}

/**
 * kpt's wait ends as soon as an object looks ready, but its statuses go on. This fails or warns of those that then
 * got worse.
 */
export function reportLateNews({ waitGroups, stages, plan }: Run): void {
  for (const member of waitGroups.flatMap(({ members }) => members)) {
    const { waitStatus, removal, lateStatus, message = "", ref } = member;
    if (waitStatus !== "Completed" || removal) continue;
    const warn = (news: string): void =>
      plan.write({ kind: "warning", message: `${labelOf(ref)} ${news}${message && `: ${message}`}` });
    if (lateStatus === "Failed") stages.setWait(member, { ...WAIT_RESULTS.Failed, message });
    else if (lateStatus === "InProgress") warn("was ready, but no longer when the run ended");
    else if (ref.Kind === "Job" && message.startsWith("Job in progress")) warn("had not completed when the run ended");
  }
}
