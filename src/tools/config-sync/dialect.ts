import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import { KLOG } from "../../kube/errors.js";
import { parseReference } from "../../kube/identity.js";
import type { ActionGroup, EventOf } from "../../mapping/event.js";
import { EVENT, readActionGroup, readGoString } from "../cli-utils/go-string.js";
import type { Dialect } from "../contract/dialect.js";

const producer = "config-sync";

const PLAN_LINE = /^InitEventActionGroup\{ /;
const RESULTS = /^(Apply|Prune|Delete) (Actuations|Reconciles) \(Total: (\d{1,9})\)/;
const RESULT = /^(Skipped|Succeeded|Failed|Timeout) \((\d{1,9})\)(?:: \[(.*)\])?,?$/;

/** Config Sync's reconciler log. klog's times have no year and no zone, so they are not used. */
export const reconcilerLog: Dialect = (output) => {
  /** The plan comes as one line for each group. */
  let plan: EventOf<"init"> | undefined;
  /** Up to v1.14 a closing line spans several. */
  let closing: EventOf<"results"> | undefined;
  /** Whether the run under way has no objects, and has logged no results. */
  let empty = false;

  const flush = (): void => {
    const [init, cut] = [plan, closing];
    plan = closing = undefined;
    if (init) empty = init.actionGroups.every(({ identifiers }) => identifiers.length === 0);
    if (init) output.event(init);
    if (cut) output.malformed("Config Sync's results are cut short");
  };

  const readResult = (text: string): boolean => {
    const [, result, count, list = ""] = RESULT.exec(text) ?? [];
    const identifiers = list.split(/,? /).flatMap((reference) => parseReference(reference) ?? []);
    if (!closing || !result || identifiers.length !== Number(count)) return false;
    const operation = result === "Succeeded" ? "Successful" : (result as "Skipped" | "Failed" | "Timeout");
    const event = closing;
    for (const identifier of identifiers) event.results.push({ identifier, operation });
    if (result === (event.phase === "Actuations" ? "Failed" : "Timeout")) {
      closing = undefined;
      output.event(event);
    }
    return true;
  };

  const readMessage = (text: string, entry: Entry, fromApplier: boolean): boolean => {
    if (PLAN_LINE.test(text)) {
      const group: ActionGroup | undefined = readActionGroup(text.replace(PLAN_LINE, ""));
      if (closing) flush();
      plan ??= { type: "init", time: timeOfEntry(entry), producer, actionGroups: [] };
      if (group) plan.actionGroups.push(group);
      else output.malformed("a line of Config Sync's plan cannot be read");
      return true;
    }
    const results = RESULTS.exec(text);
    const failure = /^(?:Applier|Destroyer) failed: /.exec(text);
    const start = /^(Applier|Destroyer) starting\.\.\.$/.exec(text);
    const success = /^(?:Applier|Destroyer) succeeded$/.test(text);
    if (!results && !failure && !start && !success && !(fromApplier && EVENT.test(text))) return false;
    flush();
    if (results) {
      empty = false;
      const action = results[1] === "Apply" ? "Apply" : "Delete";
      const phase = results[2] as "Actuations" | "Reconciles";
      const event: EventOf<"results"> = {
        type: "results",
        time: timeOfEntry(entry),
        producer,
        action,
        phase,
        results: [],
      };
      if (results[3] === "0") output.event(event);
      else closing = event;
      for (const part of text.split("\\n", 8).slice(1)) readResult(part);
    } else if (failure) {
      output.multiline(text.slice(failure[0].length), (error) => ({ type: "error", producer, error, fatal: false }));
    } else if (success) {
      // A run with no objects logs no results, so this stands for them.
      if (empty) output.event({ type: "results", producer, action: "Delete", phase: "Reconciles", results: [] });
      empty = false;
    } else if (start) {
      output.event({ type: "start", producer, destroy: start[1] === "Destroyer" });
    } else {
      const event = readGoString(text);
      // The closing lines follow even a fatal error.
      if (event) output.event({ ...event, producer, ...(event.type === "error" && { fatal: false }) });
      else output.malformed("a Config Sync event cannot be read");
    }
    return true;
  };

  let seen = false;
  return {
    cues: [KLOG, PLAN_LINE],
    wantsAll: () => seen || closing !== undefined,
    flush,
    read(entry) {
      const { text } = entry;
      const [header = "", file] = KLOG.exec(text) ?? [];
      if (!header && closing && readResult(text)) return true;
      // A log viewer may have dropped klog's header. Then only a plan line can say that this is Config Sync.
      if (!header && !seen && !PLAN_LINE.test(text)) return false;
      const fromApplier = header ? file === "applier.go" || file === "kpt_applier.go" : seen;
      const known = readMessage(text.slice(header.length), entry, fromApplier);
      if (known) seen = !header;
      return known;
    },
  };
};
