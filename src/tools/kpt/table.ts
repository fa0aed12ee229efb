import { groupBy } from "../../core/groups.js";
import { timeOfEntry } from "../../io/log/prefix.js";
import type { Identifier } from "../../kube/identity.js";
import { groupOfKind } from "../../kube/names.js";
import type { ActionGroup, ApplierEvent } from "../../mapping/event.js";
import type { Dialect } from "../contract/dialect.js";

const HEADER = /^NAMESPACE\s{1,64}RESOURCE\s{1,64}ACTION\s{1,64}STATUS\s{1,64}(?:RECONCILED|CONDITIONS)\s/;
/** A ReplicaSet or pod, drawn under its owner. */
const NESTED = /^(?:[a-z0-9-]{1,63}\s{1,64})?[├└│]/;
const CURSOR_UP = "\x1b[1A";
/** The words of the ACTION column, which is cut at 12 characters, and the operations that the cut ones stand for. */
const ACTIONS = "Pending|Successful|Skipped|Failed|Created|Configured|Unchanged|Pruned|PruneSkipped";
const CUT_ACTIONS: Record<string, string> = {
  ServersideAp: "ServersideApplied",
  ApplyUnspeci: "Pending",
  PruneUnspeci: "Pending",
};
const OBJECT = /^(?:([a-z0-9-]{1,63})\s{1,64})?([A-Z]\w{0,63})\/((?:\S| (?=[a-z])){0,253})/;
const CELLS = new RegExp(
  `^ {1,64}(?:(${ACTIONS}|${Object.keys(CUT_ACTIONS).join("|")}) {1,64})?(InProgress|Failed|Current|Terminating?|NotFound|Unknown|Invalid|-)` +
    "(?: {1,64}(Pending|Successful|Skipped|Timeout|Failed)(?= {2}))?(?: {1,64}\\S{1,64})? {1,64}(?:-|\\d{1,9}[smhd])(?: {1,64}(.{1,1024}))?$",
);
const NAMESPACE_WIDTH = 10;
const FAILED = "kpt's table shows that it failed, but not why: use --output events or json";

/** One object's line in kpt's table. */
interface Row {
  identifier: Identifier;
  /** Its cells. Those that are blank, or could not be read, are empty. */
  action: string;
  status: string;
  reconciled: string;
  message: string;
  /** Whether any frame so far gave it an action of kpt beta.16 or later. */
  modern: boolean;
  /** Whether each frame so far said NotFound, and whether any showed it in the cluster. */
  alwaysAbsent: boolean;
  everPresent: boolean;
}

/** One drawing of the table. */
interface Frame {
  rows: Row[];
  origin: string | undefined;
  time: string | undefined;
  /** The empty lines after it, and whether it is being erased for the next. */
  blanks: number;
  erased: boolean;
}

/** kpt ends with one empty line. A redraw that has lost its escape codes leaves one for each line that it erased. */
const isLast = ({ rows, blanks, erased }: Frame): boolean => !erased && blanks > 0 && blanks <= rows.length;

/** kpt's `--output table`, which is redrawn twice a second. Nothing is emitted until its last frame is known. */
export const kptTable: Dialect = (output) => {
  let frame: Frame | undefined;
  let previous: Row[] = [];

  const flush = (): void => {
    const [last, before] = [frame, previous];
    frame = undefined;
    previous = [];
    if (!last) return;
    // Each frame has the same rows, so a shorter one was cut.
    const cut = last.rows.length < before.length;
    for (const event of eventsOfTable(cut ? before : last.rows, !cut && isLast(last)))
      output.event({ time: last.time, ...event });
  };

  return {
    cues: [HEADER],
    wantsAll: () => frame !== undefined,
    flush,
    read(entry) {
      const { text, raw, origin } = entry;
      if (HEADER.test(text)) {
        if (frame && isLast(frame)) flush();
        previous = frame?.rows ?? [];
        // A carriage return parts a redrawn header from the prefix of its line.
        const time = timeOfEntry(entry) ?? frame?.time;
        frame = { rows: [], origin: origin ?? frame?.origin, time, blanks: 0, erased: false };
        return true;
      }
      if (!frame) return false;
      if (text === "") {
        frame.erased ||= raw.includes(CURSOR_UP);
        if (origin === frame.origin) frame.blanks++;
        return false;
      }
      if (origin !== frame.origin || frame.blanks > 0) return false;
      const row = readRow(text, previous[frame.rows.length]);
      if (row) frame.rows.push(row);
      return row !== undefined || NESTED.test(text);
    },
  };
};

/** `before`: the same row in the frame before. */
function readRow(text: string, before: Row | undefined): Row | undefined {
  const [head, namespace = "", kind = "", name = ""] = OBJECT.exec(text) ?? [];
  if (!head) return undefined;
  const [, action = "", status = "", reconciled = "", message = ""] = CELLS.exec(text.slice(head.length)) ?? [];
  // A namespace that fills its column may have been cut.
  const known = namespace.length === NAMESPACE_WIDTH ? undefined : namespace;
  return {
    identifier: { group: groupOfKind(kind) ?? "", kind, name, namespace: known },
    action,
    status,
    reconciled,
    message,
    modern: !!before?.modern || /^(?:Pending|Successful|Skipped)$/.test(action),
    alwaysAbsent: (before?.alwaysAbsent ?? true) && status === "NotFound",
    everPresent: !!before?.everPresent || /^(?:InProgress|Failed|Current|Terminating?)$/.test(status),
  };
}

/** The events that would have left the table like this. `ended`: kpt is known to have drawn no more. */
function eventsOfTable(rows: readonly Row[], ended: boolean): ApplierEvent[] {
  if (rows.length === 0) return [];
  const producer = "old-kpt";
  const modern = rows.some((it) => it.modern);
  // A blank action is a failure, except in a destroy, where all are blank throughout.
  const destroy = !modern && rows.every((it) => !it.action) && rows.some((it) => !it.alwaysAbsent);
  const dryRun = ended && !destroy && rows.every((it) => it.status === "Unknown" && it.action !== "Pending");
  const operationOf = ({ action, status }: Row): string => {
    if (destroy) return /^(?:NotFound|Terminating?)$/.test(status) ? "Deleted" : "Pending";
    if (action) return CUT_ACTIONS[action] ?? action;
    return modern && status ? "Failed" : "Pending";
  };
  // The table says "Successful" of a prune too. An object that was just applied can be NotFound for a moment.
  const isRemoval = ({ action, status, everPresent }: Row): boolean =>
    destroy ||
    action.startsWith("Prune") ||
    (action === "Successful" && (status.startsWith("Terminatin") || (status === "NotFound" && (everPresent || ended))));
  const waitOf = (row: Row): string => {
    if (row.reconciled) return row.reconciled;
    if (row.status === (isRemoval(row) ? "NotFound" : "Current")) return "Successful";
    if (row.status === "Failed") return "Failed";
    return ended && modern ? "Timeout" : "Pending";
  };

  // Names are cut, so two rows can look alike. With no namespace, such objects stay separate operations.
  const keyOf = ({ identifier: it }: Row): string => `${it.namespace}/${it.kind}/${it.name}`;
  const alike = groupBy(rows, (it) => [keyOf(it)]);
  const identifierOf = (row: Row): Identifier =>
    alike.get(keyOf(row))?.length === 1 ? row.identifier : { ...row.identifier, namespace: undefined };

  const actionGroups: ActionGroup[] = [];
  const events: ApplierEvent[] = [{ type: "init", producer, actionGroups }];
  const totals: ApplierEvent[] = [];
  let settled = true;
  for (const action of ["Apply", destroy ? "Delete" : "Prune"] as const) {
    const group = rows.filter((it) => isRemoval(it) === (action !== "Apply"));
    if (group.length === 0) continue;
    // The group and its wait share one list, which is how the mapping pairs objects whose names were cut alike.
    const listed = group.map(identifierOf);
    const wait = `wait-${actionGroups.length / 2}`;
    actionGroups.push({ name: action === "Apply" ? "apply-0" : "prune-0", action, identifiers: listed });
    if (!dryRun) actionGroups.push({ name: wait, action: "Wait", identifiers: listed });
    const waits: ApplierEvent[] = [];
    for (const [i, row] of group.entries()) {
      const [identifier, operation] = [listed[i] as Identifier, operationOf(row)];
      settled &&= operation !== "Pending";
      if (operation === "Pending") continue;
      const error = operation === "Failed" ? FAILED : undefined;
      events.push({ type: action.toLowerCase(), producer, identifier, operation, error } as ApplierEvent);
      const result = /Failed|Skipped/.test(operation) ? "Skipped" : waitOf(row);
      settled &&= dryRun || result !== "Pending";
      const message = result === "Skipped" ? undefined : row.message || undefined;
      if (!dryRun) waits.push({ type: "wait", producer, identifier, operation: result, message } as ApplierEvent);
    }
    for (const event of waits) events.push(event);
    totals.push({ type: "totals", producer, action, failures: 0 });
  }
  totals.push({ type: "totals", producer, action: "Wait", failures: 0 });
  return (dryRun ? [{ type: "start", dryRun } as ApplierEvent] : []).concat(events, settled ? totals : []);
}
