import { parseJson } from "../../core/text.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { builtInKind, groupOfKind, guessKind } from "../../kube/names.js";
import type { EventOf } from "../../mapping/event.js";
import { objectOf } from "../contract/dialect.js";

export type ReleaseEvent = EventOf<"release">;
export type Verb = NonNullable<ReleaseEvent["verb"]>;
export type News = Omit<ReleaseEvent, "type" | "producer">;

export const releaseEvent = (news: News): ReleaseEvent => ({ type: "release", producer: "helm", ...news });

const HELM_3 =
  /^\w{1,32}\.go:\d{1,6}: (?:(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d(?:\.\d{1,3})?)\d{0,6} ([+-]\d\d)(\d\d) \S{1,8} m=\S{1,32} )?\[debug\] /;
const HELM_4 = /^(?:time=\S{1,40} )?level=(?:DEBUG|INFO|WARN|ERROR) msg=/;
const MAX_LINE = 16_384;

/** What the named groups of a pattern, or the fields of a line, say. */
type Parts = Record<string, string | undefined>;

/** Helm names an object by its `resource` or its `kind`, and seldom gives the kind's `group` or `apiVersion`. */
export function identify({ resource, kind = "", group, apiVersion, name = "", namespace }: Parts): Identifier {
  if (resource) return objectOf(builtInKind(resource) ?? guessKind(resource), name);
  group ??= apiVersion ? parseApiVersion(apiVersion).group : groupOfKind(kind);
  return { group: group ?? "", kind, name, namespace };
}

/** The `name` in a line that has no `kind` is the release's. */
const RULES_3: [pattern: RegExp, step: News["step"], operation?: News["operation"]][] = [
  [/^preparing (?<verb>upgrade|rollback) (?:for|of) (?<name>\S+)$/, "begin"],
  [/^(?<verb>uninstall): Deleting (?<name>\S+)$/, "begin"],
  [/^(?:creating|checking) \d+ resource/, "applying"],
  [/^Watching for changes to (?<kind>\w+) (?<name>\S+) with timeout/, "hook"],
  [/^(?<name>\S+): (?<message>(?<kind>Job)s active: .*)/, "hook"],
  [/^Created a new (?<kind>\w+) called "(?<name>.+)" in ?(?<namespace>\S*)$/, "object", "Created"],
  // Helm 3 sends a patch even for most objects that it does not change, and `--force` replaces them all.
  [/^Patch (?<kind>\w+) "(?<name>.+)" in namespace ?(?<namespace>\S*)$/, "object", "Successful"],
  [/^Replaced "(?<name>.+)" with kind \w+ for kind (?<kind>\w+)$/, "object", "Successful"],
  [/^Looks like there are no changes for (?<kind>\w+) "(?<name>.+)"$/, "object", "Unchanged"],
  [/^Deleting (?<kind>\w+) "(?<name>.+)" in namespace (?<namespace>\S*)\.\.\.$/, "object", "Deleted"],
  [/^Starting delete for "(?<name>.+)" (?<kind>\w+)$/, "object", "Deleted"],
  [/^Skipping delete of ".+" due to annotation/, "object", "Skipped"],
  [/^beginning wait for \d+ resources with/, "waiting"],
  [
    /^(?<kind>\w+) (?:is not (?:ready|bound|completed)|does not have [\w ]+): (?<namespace>\S*?)\/(?<name>\S+?)(?:\. (?<message>.*))?$/,
    "waiting",
  ],
  [/^wait for resources succeeded/, "ready"],
  [/^(?:wait for resources failed after \S+|warning: Upgrade ".+" failed): (?<error>.*)/, "failing"],
  [/^Install failed and atomic is set/, "failing"],
];

const BEGINNINGS: Record<string, News["verb"]> = {
  "preparing upgrade": "upgrade",
  "preparing rollback": "rollback",
  "Original chart version": "install",
  "uninstall: deleting release": "uninstall",
};

/** Reads Helm 3's and Helm 4's `--debug` lines, most of which have no news. Gives `undefined` for any other line. */
export function debugReader(): (text: string) => { news: News | undefined } | undefined {
  let uninstalling = false;
  let preparing = false;
  /** Helm 4 tells a hook from the release's own objects only by updating its record just before. */
  let hook: "possible" | "running" | undefined;

  const read3 = (text: string): News | undefined => {
    if (text.startsWith("Original chart version: ")) return { step: "begin", verb: "install" };
    // At other times, this is about an earlier run of a hook.
    if (!uninstalling && text.startsWith("Starting delete for ")) return undefined;
    for (const [pattern, step, operation] of RULES_3) {
      const found = pattern.exec(text);
      if (!found) continue;
      const parts: Parts = found.groups ?? {};
      const { kind, verb, name, message, error } = parts;
      if (kind) return { step, operation, identifier: identify(parts), message };
      return { step, operation, verb: verb as News["verb"], name, error };
    }
    return undefined;
  };

  const read4 = (fields: Parts): News | undefined => {
    const { msg = "", name = "", namespace, gvk = "", error } = fields;
    const [apiVersion, kind = fields.kind ?? ""] = gvk.split(", Kind=");
    const identifier = identify({ kind, name, namespace, apiVersion });
    const applies = /^(?:creating resource|checking resources)/.test(msg);
    if (msg === "updating release") hook = "possible";
    else if (hook === "possible" && msg === "creating resource(s)" && fields.resources === "1") hook = "running";
    else if (hook === "possible" || applies) hook = undefined;

    if (Object.hasOwn(BEGINNINGS, msg)) return { step: "begin", verb: BEGINNINGS[msg], name: name || undefined };
    // What an install makes before it stores its record, such as CRDs and the namespace, is no part of the release.
    preparing &&= msg !== "creating release";
    if (preparing) return undefined;
    if (/^(?:upgrade failed|install failed)/i.test(msg)) return { step: "failing", name: name || undefined, error };
    if (applies) return hook ? undefined : { step: "applying" };
    if (/^(?:created (?:a new )?resource|patched resource|replace succeeded)/i.test(msg) && kind && name) {
      if (hook) return { step: "hook", identifier };
      return { step: "object", identifier, operation: /^created/i.test(msg) ? "Created" : "Successful" };
    }
    if (msg === "no changes detected" && kind) return { step: "object", identifier, operation: "Unchanged" };
    if (msg === "deleting resource" || (msg === "starting delete resource" && uninstalling))
      return { step: "object", identifier, operation: "Deleted" };
    if (msg.startsWith("skipping delete due to annotation")) return { step: "object", operation: "Skipped" };
    if (hook) return undefined;
    if (msg === "waiting for resources" || msg === "beginning wait for resources") return { step: "waiting" };
    // With `--wait=legacy`.
    const [, unready] = /^([A-Z]\w+) (?:is not|does not have) /.exec(msg) ?? [];
    if (unready && name)
      return { step: "waiting", identifier: identify({ kind: unready, name, namespace }), message: msg };
    if (msg === "waiting for resource" && fields.expectedStatus === "Current") return { step: "waiting", identifier };
    const isReady = msg === "all resources achieved desired status" && fields.desiredStatus === "Current";
    return isReady ? { step: "ready" } : undefined;
  };

  return (whole) => {
    const [head3, day, clock, hours, minutes] = HELM_3.exec(whole) ?? [];
    if (!head3 && !HELM_4.test(whole)) return undefined;
    const text = whole.slice(0, MAX_LINE);
    const news = head3 ? read3(text.slice(head3.length)) : read4(readFields(text));
    if (news?.step === "begin") [uninstalling, preparing] = [news.verb === "uninstall", news.verb === "install"];
    if (news && day) news.time = `${day}T${clock}${hours}:${minutes}`;
    return { news };
  };
}

/** A key, and then a string without escapes, any other string, or a bare value. */
const FIELD = /(?:^| )(\w{1,64})=(?:"([^"\\]*)"|"((?:[^"\\]|\\.)*"?)|(\S*))/y;

/** The `key=value` pairs of Go's slog. This runs for each line, where `matchAll` and `JSON.parse` would be slow. */
function readFields(text: string): Parts {
  const fields: Parts = {};
  FIELD.lastIndex = 0;
  for (let found = FIELD.exec(text); found; found = FIELD.exec(text))
    fields[found[1] as string] = found[2] ?? found[4] ?? String(parseJson(`"${found[3]}`) ?? found[3]);
  return fields;
}
