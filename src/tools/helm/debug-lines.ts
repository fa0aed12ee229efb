import { parseJson } from "../../core/text.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { groupOfKind } from "../../kube/names.js";
import type { EventOf } from "../../mapping/event.js";

export type ReleaseEvent = EventOf<"release">;
export type Verb = NonNullable<ReleaseEvent["verb"]>;
export type News = Omit<ReleaseEvent, "type" | "producer">;

const HELM_3 =
  /^\w{1,32}\.go:\d{1,6}: (?:(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d(?:\.\d{1,3})?)\d{0,6} ([+-]\d\d)(\d\d) \S{1,8} m=\S{1,32} )?\[debug\] /;
const HELM_4 = /^(?:time=\S{1,40} )?level=(?:DEBUG|INFO|WARN|ERROR) msg=/;
const MAX_LINE = 16_384;

/** Helm names a kind without its group. */
export function identify(kind: string, name: string, namespace?: string, apiVersion?: string): Identifier {
  return { group: apiVersion ? parseApiVersion(apiVersion).group : (groupOfKind(kind) ?? ""), kind, name, namespace };
}

type Rule = [pattern: RegExp, news: (...parts: string[]) => News];
const object = (operation: News["operation"], kind: string, name: string, namespace?: string): News => ({
  step: "object",
  operation,
  identifier: identify(kind, name, namespace),
});

const RULES_3: Rule[] = [
  [
    /^preparing (upgrade|rollback) (?:for|of) (\S+)$/,
    (verb, name) => ({ step: "begin", verb: verb as "upgrade", name }),
  ],
  [/^Original chart version: /, () => ({ step: "begin", verb: "install" })],
  [/^uninstall: Deleting (\S+)$/, (name) => ({ step: "begin", verb: "uninstall", name })],
  [/^(?:creating|checking) \d+ resource/, () => ({ step: "applying" })],
  [
    /^Watching for changes to (\w+) (\S+) with timeout/,
    (kind, name) => ({ step: "hook", identifier: identify(kind, name) }),
  ],
  [/^(\S+): (Jobs active: .*)/, (name, message) => ({ step: "hook", identifier: identify("Job", name), message })],
  [
    /^Created a new (\w+) called "(.+)" in ?(\S*)$/,
    (kind, name, namespace) => object("Created", kind, name, namespace),
  ],
  // Helm 3 sends a patch even for most objects that it does not change, and `--force` replaces them all.
  [/^Patch (\w+) "(.+)" in namespace ?(\S*)$/, (kind, name, namespace) => object("Successful", kind, name, namespace)],
  [/^Replaced "(.+)" with kind \w+ for kind (\w+)$/, (name, kind) => object("Successful", kind, name)],
  [/^Looks like there are no changes for (\w+) "(.+)"$/, (kind, name) => object("Unchanged", kind, name)],
  [
    /^Deleting (\w+) "(.+)" in namespace (\S*)\.\.\.$/,
    (kind, name, namespace) => object("Deleted", kind, name, namespace),
  ],
  [/^Skipping delete of ".+" due to annotation/, () => ({ step: "object", operation: "Skipped" })],
  [/^beginning wait for \d+ resources with/, () => ({ step: "waiting" })],
  [
    /^(\w+) (?:is not (?:ready|bound|completed)|does not have [\w ]+): (\S*?)\/([^\s]+?)(?:\. (.*))?$/,
    (kind, namespace, name, message) => ({ step: "waiting", identifier: identify(kind, name, namespace), message }),
  ],
  [/^wait for resources succeeded/, () => ({ step: "ready" })],
  [
    /^(?:wait for resources failed after \S+|warning: Upgrade ".+" failed): (.*)/,
    (error) => ({ step: "failing", error }),
  ],
  [/^Install failed and atomic is set/, () => ({ step: "failing" })],
];

const BEGINNINGS: Record<string, News["verb"]> = {
  "preparing upgrade": "upgrade",
  "preparing rollback": "rollback",
  "Original chart version": "install",
  "uninstall: deleting release": "uninstall",
};

/** One line of `--debug`. */
export interface DebugLine {
  news: News | undefined;
  /** Helm 3 follows it with a stack trace. */
  last?: boolean;
}

/** Reads Helm 3's and Helm 4's `--debug` lines. Gives `undefined` for any other line. */
export function debugReader(): (text: string) => DebugLine | undefined {
  let uninstalling = false;
  let preparing = false;
  /** Helm 4 tells a hook from the release's own objects only by updating its record just before. */
  let hook: "possible" | "running" | undefined;

  const read3 = (text: string): News | undefined => {
    const [, name = "", kind] = /^Starting delete for "(.+)" (\w+)$/.exec(text) ?? [];
    if (kind) return uninstalling ? object("Deleted", kind, name) : undefined;
    for (const [pattern, news] of RULES_3) {
      const found = pattern.exec(text);
      if (found) return news(...found.slice(1));
    }
    return undefined;
  };

  const read4 = (fields: Record<string, string | undefined>): News | undefined => {
    const { msg = "", name = "", namespace, gvk = "", error } = fields;
    const [apiVersion, kind = fields.kind ?? ""] = gvk.split(", Kind=");
    const identifier = identify(kind, name, namespace, apiVersion);
    const afterRecord = hook === "possible";
    if (msg === "updating release") hook = "possible";
    else if (afterRecord || /^(?:creating resource|checking resources)/.test(msg))
      hook = afterRecord && msg === "creating resource(s)" && fields.resources === "1" ? "running" : undefined;

    if (Object.hasOwn(BEGINNINGS, msg)) return { step: "begin", verb: BEGINNINGS[msg], name: name || undefined };
    // What an install makes before it stores its record, such as CRDs and the namespace, is no part of the release.
    preparing &&= msg !== "creating release";
    if (preparing) return undefined;
    if (/^(?:upgrade failed|install failed)/i.test(msg)) return { step: "failing", name: name || undefined, error };
    if (/^(?:creating resource|checking resources)/.test(msg)) return hook ? undefined : { step: "applying" };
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
    if (unready && name) return { step: "waiting", identifier: identify(unready, name, namespace), message: msg };
    if (msg === "waiting for resource" && fields.expectedStatus === "Current") return { step: "waiting", identifier };
    return msg === "all resources achieved desired status" && fields.desiredStatus === "Current"
      ? { step: "ready" }
      : undefined;
  };

  return (whole) => {
    const [head3, day, clock, hours, minutes] = HELM_3.exec(whole) ?? [];
    const [head4] = head3 ? [] : (HELM_4.exec(whole) ?? []);
    if (!head3 && !head4) return undefined;
    const text = whole.slice(0, MAX_LINE);
    const news = head3 ? read3(text.slice(head3.length)) : read4(readFields(text));
    if (news?.step === "begin") [uninstalling, preparing] = [news.verb === "uninstall", news.verb === "install"];
    if (news && day) news.time = `${day}T${clock}${hours}:${minutes}`;
    return { news, last: text.startsWith("helm.go:") };
  };
}

/** The `key=value` pairs of Go's slog. */
function readFields(text: string): Record<string, string> {
  const pairs = [...text.matchAll(/(?:^| )(\w{1,64})=("(?:[^"\\]|\\.)*"?|\S*)/gy)];
  return Object.fromEntries(
    pairs.map(([, key, value = ""]) => [
      key,
      value.startsWith('"') ? String(parseJson(value) ?? value.slice(1)) : value,
    ]),
  );
}
