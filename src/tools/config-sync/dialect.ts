import { timeOfEntry } from "../../io/log/prefix.js";
import { KLOG } from "../../kube/errors.js";
import { parseReference } from "../../kube/identity.js";
import type { EventOf } from "../../mapping/event.js";
import { EVENT, readGoString, readPlan } from "../cli-utils/go-string.js";
import type { Dialect } from "../contract/dialect.js";

const producer = "config-sync";

const PLAN_LINE = /^InitEventActionGroup\{ /;
const RESULTS = /^(Apply|Prune|Delete) (Actuations|Reconciles) \(Total: (\d{1,9})\)/;
const BANNER = /^(Applier|Destroyer) (failed: |starting\.\.\.$|succeeded$)/;
const RESULT = /^(Skipped|Succeeded|Failed|Timeout) \((\d{1,9})\)(?:: \[(.*)\])?,?$/;

/** Config Sync's reconciler log. klog's times have no year and no zone, so they are not used. */
export const reconcilerLog: Dialect = (output) => {
  /** The plan comes as one line for each group. */
  let plan: EventOf<"init"> | undefined;
  /** Up to v1.14 a closing line spans several. */
  let closing: EventOf<"results"> | undefined;
  /** Whether the run under way has no objects, and has logged no results. */
  let empty = false;
  /** Whether a log viewer has dropped klog's header. Then only a plan line can say that the log is Config Sync's. */
  let headerless = false;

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

  const readPlanLine = (text: string, time: string | undefined): void => {
    plan ??= { type: "init", time, producer, actionGroups: [] };
    const part = readPlan([text.replace(PLAN_LINE, "")], producer);
    if (part) plan.actionGroups.push(...part.actionGroups);
    else output.malformed("a line of Config Sync's plan cannot be read");
  };

  const readResults = (text: string, time: string | undefined): void => {
    const [, verb, phase, total] = RESULTS.exec(text) ?? [];
    const action = verb === "Apply" ? verb : "Delete";
    const event = { type: "results", time, producer, action, phase, results: [] } as EventOf<"results">;
    empty = false;
    if (total === "0") output.event(event);
    else closing = event;
    for (const part of text.split("\\n", 8).slice(1)) readResult(part);
  };

  const readBanner = (text: string): void => {
    const [banner = "", subject, news] = BANNER.exec(text) ?? [];
    if (news === "failed: ") {
      output.multiline(text.slice(banner.length), (error) => ({ type: "error", producer, error, fatal: false }));
    } else if (news === "succeeded") {
      // A run with no objects logs no results, so this stands for them.
      if (empty) output.event({ type: "results", producer, action: "Delete", phase: "Reconciles", results: [] });
      empty = false;
    } else output.event({ type: "start", producer, destroy: subject === "Destroyer" });
  };

  const readEvent = (text: string): void => {
    const event = readGoString(text, producer);
    // The closing lines follow even a fatal error.
    if (event?.type === "error") event.fatal = false;
    if (event) output.event(event);
    else output.malformed("a Config Sync event cannot be read");
  };

  const readerOf = (message: string, fromApplier: boolean) => {
    if (PLAN_LINE.test(message)) return readPlanLine;
    if (RESULTS.test(message)) return readResults;
    if (BANNER.test(message)) return readBanner;
    return fromApplier && EVENT.test(message) ? readEvent : undefined;
  };

  return {
    cues: [KLOG, PLAN_LINE],
    wantsAll: () => headerless || closing !== undefined,
    flush,
    read(entry) {
      const { text } = entry;
      const [header = "", file] = KLOG.exec(text) ?? [];
      if (!header && closing && readResult(text)) return true;
      if (!header && !headerless && !PLAN_LINE.test(text)) return false;
      const message = text.slice(header.length);
      const reader = readerOf(message, !header || file === "applier.go" || file === "kpt_applier.go");
      if (!reader) return false;
      if (closing || reader !== readPlanLine) flush();
      reader(message, timeOfEntry(entry));
      headerless = !header;
      return true;
    },
  };
};
