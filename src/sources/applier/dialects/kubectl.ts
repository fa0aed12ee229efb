import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { parseApiVersion } from "../../../kube/api.js";
import { groupOfKind, isKind, kindOfResource, parseKind, textIdentifier } from "../../../kube/kinds.js";
import type { ApplierEvent, EventOf, Identifier } from "../event.js";
import type { Dialect } from "./dialect.js";

const producer = "kubectl";

const DRY_RUN = / \((?:server )?dry run\)$/;
const APPLIED =
  /^([a-z][a-z0-9.-]{0,320})\/([^\s/]{1,512}) (created|configured|unchanged|serverside-applied|pruned|restarted)$/;
const DELETED = /^([a-z][a-z0-9.-]{0,320}) "([^"]{1,512})" (?:force )?deleted(?: from ([a-z0-9-]{1,63}) namespace)?$/;
const OPERATIONS = {
  created: "Created",
  configured: "Configured",
  restarted: "Configured",
  unchanged: "Unchanged",
  "serverside-applied": "ServersideApplied",
} as const;

const WORKLOAD = '(deployment|daemon set) "([^"]{1,253})"';
/** Each line of `rollout status`, as kind, name and message. A StatefulSet is never named. */
const ROLLOUT: [RegExp, EventOf<"wait">["operation"]][] = [
  [new RegExp(`^Waiting for ${WORKLOAD} rollout to finish: (.*)`), "Pending"],
  [new RegExp(`^${WORKLOAD} successfully rolled out$`), "Successful"],
  [new RegExp(`^error: ${WORKLOAD} exceeded its progress deadline`), "Failed"],
  [/^Waiting for (deployment|daemon set|statefulset) spec update to be observed/, "Pending"],
  [
    /^Waiting for (?:\d{1,9} pods to be ready\.\.\.|partitioned roll out to finish)|^waiting for statefulset rolling/,
    "Pending",
  ],
  [/^(?:partitioned roll out complete: |statefulset rolling update complete )\d/, "Successful"],
];
const ROLLOUT_START = /^(?:[Ww]aiting|deployment "|daemon|error: d|partitioned|statefulset )/;
const KINDS: Record<string, string> = { deployment: "Deployment", "daemon set": "DaemonSet" };

/** Errors that only `apply` and `delete` print. With several, kubectl drops the `error: ` prefix. */
const OWN_ERROR =
  /^(?:Error from server(?: \(\w{1,64}\))?: |error: )?(?:error when (?:creating|deleting|patching|applying patch|retrieving current configuration)|resource mapping not found for name|unable to (?:recognize|decode) "|the namespace from the provided object "|error validating "|error parsing \S{1,512}: error converting YAML|no objects passed to (?:apply|delete)|Apply failed with \d)|^The (?:request|\w{1,128} "[^"]{0,512}") is invalid/;

/** `kubectl apply`, `delete` and `rollout status`. kpt's dialect reads the plain lines that the two share. */
export const kubectl: Dialect = (output) => {
  /** A wait that does not name its workload, held in case the next line does. */
  let unnamed: EventOf<"wait"> | undefined;

  const flush = (): void => {
    const held = unnamed;
    unnamed = undefined;
    if (held) output.event(held);
  };

  const readWait = (entry: Entry): boolean => {
    const { text } = entry;
    for (const [pattern, operation] of ROLLOUT) {
      const found = pattern.exec(text);
      if (!found) continue;
      const [, workload = "", name = "", detail = text] = found;
      const identifier = { group: "apps", kind: KINDS[workload] ?? "StatefulSet", name };
      const message = detail.replace(/^error: /, "").replace(/\.\.\.$/, "");
      const event: EventOf<"wait"> = {
        type: "wait",
        time: timeOfEntry(entry),
        producer,
        identifier,
        operation,
        message,
      };
      if (unnamed?.identifier.kind === identifier.kind) unnamed = undefined;
      flush();
      if (name === "" && KINDS[workload]) unnamed = event;
      else output.event(event);
      return true;
    }
    return false;
  };

  return {
    flush,
    read(entry) {
      const { text } = entry;
      if (ROLLOUT_START.test(text) && readWait(entry)) return true;
      const plain = text.endsWith(")") ? text.replace(DRY_RUN, "") : text;
      const event = readSuccess(plain);
      if (!event && !OWN_ERROR.test(text)) return false;
      flush();
      if (!event) {
        output.multiline(text, readFailure);
        return true;
      }
      output.dryRunSuffix(plain !== text);
      output.event(event);
      return true;
    },
  };
};

function readSuccess(text: string): ApplierEvent | undefined {
  const [, kind = "", name = "", detail] = APPLIED.exec(text) ?? DELETED.exec(text) ?? [];
  if (!isKind(kind)) return undefined;
  const identifier = textIdentifier(kind, name);
  if (text[kind.length] === " ") {
    return { type: "delete", producer, identifier: { ...identifier, namespace: detail }, operation: "Deleted" };
  }
  if (detail === "pruned") return { type: "prune", producer, identifier, operation: "Pruned" };
  return { type: "apply", producer, identifier, operation: OPERATIONS[detail as keyof typeof OPERATIONS] };
}

function readFailure(text: string): ApplierEvent {
  const error = text.replace(/^error: /, "");
  const deleting = error.includes("error when deleting");
  const identifier = objectIn(error, deleting);
  if (!identifier) return { type: "error", producer, error, fatal: false };
  return { type: deleting ? "delete" : "apply", producer, identifier, operation: "Failed", error };
}

/** The object that an error is about. Many name only a file. */
function objectIn(error: string, deleting: boolean): Identifier | undefined {
  const patched =
    /GroupVersionKind: "([^",]{1,320}), Kind=(\w{1,128})"\s{1,2}Name: "([^"]{1,512})", Namespace: "([^"]{0,63})"/.exec(
      error,
    );
  if (patched) {
    const [, apiVersion = "", kind = "", name = "", namespace] = patched;
    return { ...parseApiVersion(apiVersion), kind, name, namespace };
  }
  const unmapped =
    /^resource mapping not found for name: "([^"]{1,512})" namespace: "([^"]{0,63})".{0,4096}? kind "(\w{1,128})" in version "([^"]{1,320})"/.exec(
      error,
    );
  if (unmapped) {
    const [, name = "", namespace, kind = "", apiVersion = ""] = unmapped;
    return { ...parseApiVersion(apiVersion), kind, name, namespace: namespace || undefined };
  }
  const [, subject = "", name = "", complaint] =
    /(?:^The|: {1,2}) ?([\w.-]{1,320}) "([^"]{1,512})" (is invalid|is forbidden|already exists|not found)/.exec(
      error,
    ) ?? [];
  if (complaint === "is invalid") {
    const { group, kind } = kindOfResource(subject) ?? parseKind(subject);
    return { group: group || (groupOfKind(kind) ?? ""), kind, name };
  }
  // What a create does not find is the object's namespace, not the object.
  const resource = complaint === "not found" && !deleting ? undefined : kindOfResource(subject);
  return resource && { ...resource, name };
}
