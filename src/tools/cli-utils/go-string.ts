import { endOfString } from "../../core/text.js";
import { KLOG } from "../../kube/errors.js";
import { type Identifier, parseObjMetadata } from "../../kube/identity.js";
import { type ActionGroup, type ApplierEvent, applierEventSchema } from "../../mapping/event.js";
import type { Dialect } from "../contract/dialect.js";

export const EVENT = /^(?:Event\{ )?(Init|Error|ActionGroup|Apply|Status|Prune|Delete|Wait|Validation)Event\{ /;

/** The `String()` form of cli-utils' events, which `fmt.Println(e)` prints from v0.27 on. */
export const goString: Dialect = (output) => ({
  cues: [KLOG, EVENT],
  read({ text }) {
    const line = text.replace(KLOG, "");
    if (!EVENT.test(line)) return false;
    const event = readGoString(line);
    if (event) output.event({ ...event, producer: "cli-utils" });
    else output.malformed("a cli-utils event cannot be read");
    return true;
  },
});

export function readGoString(text: string): ApplierEvent | undefined {
  const [head = "", type = ""] = EVENT.exec(text) ?? [];
  if (!text.endsWith("}")) return undefined;
  if (type === "Init") return readInit(text);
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
  return applierEventSchema.safeParse({ type: type.toLowerCase(), ...rest }).data;
}

function readInit(text: string): ApplierEvent | undefined {
  const actionGroups: ActionGroup[] = [];
  for (const part of text.split("ActionGroup{ ").slice(1)) {
    const group = readActionGroup(part);
    if (!group) return undefined;
    actionGroups.push(group);
  }
  // Each group ends in a brace too, so the line's last one does not show that it is whole.
  return actionGroups.length === 0 || text.slice(-12).includes("] ] }") ? { type: "init", actionGroups } : undefined;
}

/** Reads what follows `ActionGroup{ `. */
export function readActionGroup(text: string): ActionGroup | undefined {
  const fields = readFields(text);
  const group = { name: fields.Name, action: actionOf(fields), identifiers: identifiersOf(fields) };
  const event = applierEventSchema.safeParse({ type: "init", actionGroups: [group] }).data;
  return event?.type === "init" ? event.actionGroups[0] : undefined;
}

type Fields = Partial<Record<string, string>>;

function actionOf({ Action }: Fields): string | undefined {
  return Action?.replace(/Action$/, "");
}

function identifiersOf({ Identifiers }: Fields): (Identifier | undefined)[] | undefined {
  return Identifiers?.split(" ").filter(Boolean).map(parseObjMetadata);
}

const LABEL = /(?:, )?([A-Z]\w{0,16}): /y;
const BARE_VALUE = /[^, ]{0,64}/y;
const MAX_FIELDS = 8;
/** More than the largest object that an API server takes. */
const MAX_VALUE = 2 * 1024 * 1024;

/** Reads `Label: value` pairs. An unquoted value, such as the `%!q(<nil>)` of a nil error, counts as absent. */
function readFields(text: string): Fields {
  const fields: Fields = {};
  let at = 0;
  for (let count = 0; count < MAX_FIELDS; count++) {
    LABEL.lastIndex = at;
    const label = LABEL.exec(text)?.[1];
    if (!label) break;
    const start = LABEL.lastIndex;
    if (text[start] === '"') {
      at = endOfString(text, start);
      if (at === text.length) return {};
      fields[label] = unquote(text.slice(start + 1, Math.min(at - 1, start + MAX_VALUE)));
    } else if (text[start] === "[") {
      at = text.indexOf("]", start) + 1;
      if (at === 0) return {};
      fields[label] = text.slice(start + 1, at - 1);
    } else {
      BARE_VALUE.lastIndex = start;
      at = start + (BARE_VALUE.exec(text)?.[0].length ?? 0);
    }
  }
  return fields;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Go's quoting has escapes that JSON lacks. */
function unquote(text: string): string {
  return text.replace(/\\(?:x[\da-f]{2}|u[\da-f]{4}|U000[\da-f]{5}|.)/gs, (sequence) => {
    const letter = sequence.charAt(1);
    return sequence.length > 2
      ? String.fromCodePoint(Number.parseInt(sequence.slice(2), 16))
      : (ESCAPES[letter] ?? letter);
  });
}
