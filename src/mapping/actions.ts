/** Writes a run's groups, and the results of its applies, prunes and deletions, to its plan. */
import type { Identifier } from "../kube/identity.js";
import { ACTION_OF, type ActionEvent, type EventOf } from "./event.js";
import { resultOf, verbOf, WAIT_RESULTS } from "./results.js";
import type { Run } from "./run.js";

export function onGroup(run: Run, { action, groupName, status }: EventOf<"action-group">): void {
  const { stages, plan } = run;
  if (status === "Started") {
    stages.finish();
    run.enter(action, groupName);
    return;
  }
  const { current } = stages;
  const repeated =
    current?.state === "Finished" && current.action === action && (!groupName || stages.hasRun(groupName));
  if (repeated) return;
  const { start, listed = [] } = run.enter(action, groupName);
  if (run.bounds.traits.endMarker === "results" && action !== "Wait") {
    // Config Sync has acted on the whole group, but says how it went only in its closing lines.
    plan.write({ kind: "start-stage", key: start, serial: false });
    for (const { result, actionKey } of listed)
      if (!result && actionKey) plan.update(actionKey, { status: "Progressing" });
  }
  stages.finish();
}

export function onAction(run: Run, event: ActionEvent): void {
  if (run.polled.size > 0) run.polled.clear();
  const action = ACTION_OF[event.type];
  const verb = verbOf(event);
  if (event.type === "apply" && event.verb?.startsWith("replace") && recreate(run, event.identifier)) return;
  const stage = run.enter(action, event.groupName);
  const progress = resultOf(event, run.roster);
  if (event.operation === "Successful") run.hasWaitEvents = true;
  if (!progress) return;
  const namesakes = run.roster.namesakes(event.identifier);
  const member = namesakes.forAction(event.identifier, action !== "Apply");
  const learnt = namesakes.learn(member, event.identifier);
  const failed = progress.status === "Failed";
  if (failed) run.failures[action]++;
  if (failed) run.commands.failed = true;
  else if (!verb && progress.status === "Completed") run.commands.noteDone(member.ref, action === "Delete");
  member.verb = verb;
  member.command = run.commands.number;
  const { scope } = run.commands;
  const forced = event.type === "apply" && event.verb === "replace --force";
  const type = forced ? "Recreate" : progress.type;
  const hasNews = learnt || verb || scope || forced;
  const { status, reason, message, blockedBy } = progress;
  const result = hasNews ? { status, type, reason, message, blockedBy, object: member.ref, verb, scope } : progress;
  run.settle(member, action !== "Apply", stage, result);
  if (learnt && member.trackKey) run.plan.update(member.trackKey, { object: member.ref });
}

/** `replace --force` prints a deletion for each object, and later that it was replaced. The two are one operation. */
function recreate(run: Run, identifier: Identifier): boolean {
  const member = run.roster.namesakes(identifier).members.find((it) => it.removal && it.result === "Done");
  if (!member?.actionKey) return false;
  member.removal = false;
  run.commands.noteDone(member.ref, false);
  run.plan.update(member.actionKey, { status: "Completed", type: "Recreate" });
  return true;
}

export function onResults(run: Run, { action, phase, results }: EventOf<"results">): void {
  const removal = action === "Delete";
  const { current } = run.stages;
  for (const { identifier, operation } of results) {
    const member = run.roster.namesakes(identifier).forAction(identifier, removal);
    if (phase === "Reconciles") {
      member.removal = removal;
      if (member.waitStatus !== "Canceled") run.stages.setWait(member, WAIT_RESULTS[operation], current);
    } else if (!member.result && operation !== "Timeout") {
      const progress = resultOf({ type: "apply", identifier, operation }, run.roster);
      if (progress) run.settle(member, removal, current, progress);
    }
  }
}
