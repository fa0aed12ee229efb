import { endOfString } from "../../core/text.js";
import { KLOG } from "../../kube/errors.js";
import { parseObjMetadata } from "../../kube/identity.js";
import { type ApplierEvent, applierEventSchema, type EventOf } from "../../mapping/event.js";
import type { Dialect } from "../contract/dialect.js";

export const EVENT = /^(?:Event\{ )?(Init|Error|ActionGroup|Apply|Status|Prune|Delete|Wait|Validation)Event\{ /;

/** The `String()` form of cli-utils' events, which `fmt.Println(e)` prints from v0.27 on. */
export const goString: Dialect = (output) => ({
  cues: [KLOG, EVENT],
  read({ text }) {
    const line = text.replace(KLOG, "");
    if (!EVENT.test(line)) return false;
    const event = readGoString(line, "cli-utils");
    if (event) output.event(event);
    else output.malformed("a cli-utils event cannot be read");
    return true;
  },
});

export function readGoString(text: string, producer: string): ApplierEvent | undefined {
  const [head = "", type = ""] = EVENT.exec(text) ?? [];
  if (!text.endsWith("}")) return undefined;
  if (type === "Init") {
    const groups = text.split("ActionGroup{ ").slice(1);
    // Each group ends in a brace too, so the line's last one does not show that it is whole.
    return groups.length === 0 || text.slice(-12).includes("] ] }") ? readPlan(groups, producer) : undefined;
  }
  const fields = readFields(text.slice(head.length));
  const { GroupName: groupName, Error: error, Status: status, Operation: operation = status } = fields;
  const identifier = parseObjMetadata(fields.Identifier ?? "");
  const candidates: Record<string, object> = {
    Error: { error: fields.Err },
    ActionGroup: { type: "action-group", groupName, action: actionOf(fields), status: fields.Type },
    Status: { identifier, status: status === "nil" ? "Unknown" : status },
    Validation: { identifiers: identifiersOf(fields), error: error ?? "" },
  };
  const rest = candidates[type] ?? { groupName, identifier, operation, error, reason: fields.Reason || undefined };
  return applierEventSchema.safeParse({ type: type.toLowerCase(), producer, ...rest }).data;
}

/** Each of `groups` is what follows an `ActionGroup{ `. */
export function readPlan(groups: string[], producer: string): EventOf<"init"> | undefined {
  const actionGroups = groups
    .map(readFields)
    .map((it) => ({ name: it.Name, action: actionOf(it), identifiers: identifiersOf(it) }));
  return applierEventSchema.safeParse({ type: "init", producer, actionGroups }).data as EventOf<"init"> | undefined;
}

type Fields = Partial<Record<string, string>>;

const actionOf = ({ Action }: Fields): string | undefined => Action?.replace(/Action$/, "");

const identifiersOf = (fields: Fields): unknown => fields.Identifiers?.split(" ").filter(Boolean).map(parseObjMetadata);

/** A label, and then a whole list, the opening of a string, or a bare value. */
const FIELD = /(?:, )?([A-Z]\w{0,16}): (?:\[([^\]]*)\]|(")|(?!\[)[^, ]{0,64})/y;
const MAX_FIELDS = 8;
/** More than the largest object that an API server takes. */
const MAX_VALUE = 2 * 1024 * 1024;

/** Reads `Label: value` pairs. An unquoted value, such as the `%!q(<nil>)` of a nil error, counts as absent. */
function readFields(text: string): Fields {
  const fields: Fields = {};
  FIELD.lastIndex = 0;
  for (let count = 0; count < MAX_FIELDS; count++) {
    const [, label, list, quote] = FIELD.exec(text) ?? [];
    if (!label) break;
    fields[label] = list;
    if (!quote) continue;
    const start = FIELD.lastIndex;
    const end = endOfString(text, start - 1);
    if (end === text.length) return {};
    fields[label] = unquote(text.slice(start, Math.min(end - 1, start + MAX_VALUE)));
    FIELD.lastIndex = end;
  }
  return fields;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Go's quoting has escapes that JSON lacks. */
function unquote(text: string): string {
  return text.replace(/\\(?:x[\da-f]{2}|u[\da-f]{4}|U000[\da-f]{5}|.)/gs, (sequence) => {
    const rest = sequence.slice(1);
    return rest.length > 1 ? String.fromCodePoint(Number.parseInt(rest.slice(1), 16)) : (ESCAPES[rest] ?? rest);
  });
}
