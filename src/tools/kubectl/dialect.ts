import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import { guessKind, isKind, parseKind } from "../../kube/names.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import { ROLLBACK } from "../../report/standing.js";
import { type Dialect, objectOf } from "../contract/dialect.js";
import { embeddedLines } from "./embedded.js";
import { ERROR_CUES, OWN_ERROR, readKubectlError } from "./errors.js";

const producer = "kubectl";

type Result = [operation: EventOf<"apply">["operation"], verb?: string];

/** What kubectl and oc print after an object's name, when they have applied or changed it. */
const RESULTS: Record<string, Result> = {
  created: ["Created"],
  exposed: ["Created"],
  configured: ["Configured"],
  unchanged: ["Unchanged"],
  "serverside-applied": ["ServersideApplied"],
  reconciled: ["Successful"],
  autoscaled: ["Created"],
  replaced: ["Configured", "replace"],
  patched: ["Configured", "patch"],
  "patched (no change)": ["Unchanged", "patch"],
  edited: ["Configured", "edit"],
  scaled: ["Configured", "scale"],
  labeled: ["Configured", "label"],
  unlabeled: ["Configured", "label"],
  "not labeled": ["Unchanged", "label"],
  annotated: ["Configured", "annotate"],
  // As kubectl 1.27 misspells it.
  annotate: ["Configured", "annotate"],
  "image updated": ["Configured", "set image"],
  "env updated": ["Configured", "set env"],
  "resource requirements updated": ["Configured", "set resources"],
  "selector updated": ["Configured", "set selector"],
  "serviceaccount updated": ["Configured", "set serviceaccount"],
  "subjects updated": ["Configured", "set subject"],
  restarted: ["Configured", "rollout restart"],
  paused: ["Configured", "rollout pause"],
  resumed: ["Configured", "rollout resume"],
  "rolled out": ["Configured", "rollout latest"],
  "rolled back": ["Configured", ROLLBACK],
  "skipped rollback": ["Unchanged", ROLLBACK],
};
const PHRASES = [...Object.keys(RESULTS), "pruned", "condition met"].join("|").replace(/[()]/g, "\\$&");

const DRY_RUN = / \((?:server )?dry run\)$/;
const KIND = "([a-z][a-z0-9.-]{0,320})";
/** Only the names of RBAC objects can hold a space. oc 3, and kubectl before 1.11, put names in quotes. */
const CHANGED = new RegExp(
  `^${KIND}(?:/((?<=\\.rbac\\.authorization\\.k8s\\.io/)[^/]{1,512}?|[^\\s/]{1,512})| "([^"]{1,512})") (${PHRASES})(?: \\(current template already matches revision \\d{1,9}\\)| to \\S{1,253})?$`,
);
const DELETED = new RegExp(`^${KIND} "([^"]{1,512})" (?:force )?deleted(?: from ([a-z0-9-]{1,63}) namespace)?$`);
const NOT_MET =
  /^(?:error: )?(timed out waiting for the condition(?= on)|condition not met(?= for)) (?:on|for) ([\w.-]{1,320})\/(\S{1,512})$/;

const WORKLOAD = '(?<workload>deployment|daemon set) "(?<name>[^"]{1,253})"';
const KINDS: Record<string, string> = { deployment: "deployment.apps", "daemon set": "daemonset.apps" };
/** OpenShift's kind, whose replication controllers are numbered after its objects. */
const CONFIG = "deploymentconfig";
/** The lines of `rollout status`. One that gives no kind is a StatefulSet's, which is never named. */
const ROLLOUT: [pattern: RegExp, operation: EventOf<"wait">["operation"], kind?: string][] = [
  [new RegExp(`^Waiting for ${WORKLOAD} rollout to finish: (?<detail>.*)`), "Pending"],
  [new RegExp(`^${WORKLOAD} successfully rolled out$`), "Successful"],
  [new RegExp(`^(?:error: )?${WORKLOAD} exceeded its progress deadline`), "Failed"],
  [/^Waiting for (?<workload>deployment|daemon set|statefulset) spec update to be observed/, "Pending"],
  [/^Waiting for \d{1,9} pods to be ready\.\.\./, "Pending"],
  [/^Waiting for partitioned roll out to finish|^waiting for statefulset rolling/, "Pending"],
  [/^(?:partitioned roll out complete: |statefulset rolling update complete )\d/, "Successful"],
  [/^Waiting for (?:rollout to finish: (?<detail>.*)|latest deployment config spec to be observed)/, "Pending", CONFIG],
  [/^replication controller "(?<name>[^"]{1,253})-\d{1,9}" successfully rolled out$/, "Successful", CONFIG],
  [/^(?:error: )?replication controller "(?<name>[^"]{1,253})-\d{1,9}" has failed progressing/, "Failed", CONFIG],
];
const ROLLOUT_START = /^(?:[Ww]aiting|deployment "|daemon|error: [dr]|partitioned|statefulset |replication c)/;
const CUES = [ROLLOUT_START, NOT_MET, new RegExp(` (?:"|${PHRASES})`), /\.rbac\./, ...ERROR_CUES];

/** The commands of kubectl and oc that change or wait. kpt's dialect reads the plain lines that the two share. */
export const kubectlText: Dialect = (output) => {
  /** A wait that does not name its workload, held in case the next line does. */
  let unnamed: EventOf<"wait"> | undefined;

  const flush = (): void => {
    const held = unnamed;
    unnamed = undefined;
    if (held) output.event(held);
  };

  return {
    cues: CUES,
    ...embeddedLines(output),
    flush,
    read(entry) {
      const { text } = entry;
      const rollout = ROLLOUT_START.test(text) && readRollout(entry);
      if (rollout) {
        const { kind, name } = rollout.identifier;
        // kubectl before 1.11 printed `Waiting for rollout to finish`, and named the Deployment only in its last line.
        // The nameless wait is then dropped for the named one.
        if (unnamed?.identifier.kind === kind || unnamed?.identifier.kind === "DeploymentConfig") unnamed = undefined;
        flush();
        output.dryRunSuffix(false);
        if (name === "" && kind !== "StatefulSet") unnamed = rollout;
        else output.event(rollout);
        return true;
      }
      const plain = text.endsWith(")") ? text.replace(DRY_RUN, "") : text;
      const event = readChange(plain) ?? readDeletion(plain) ?? readUnmet(text);
      if (!event && !OWN_ERROR.test(text)) return false;
      flush();
      if (event) {
        output.dryRunSuffix(plain !== text);
        output.event(event);
      } else output.error(readKubectlError);
      return true;
    },
  };
};

function readRollout(entry: Entry): EventOf<"wait"> | undefined {
  for (const [pattern, operation, kind = "statefulset.apps"] of ROLLOUT) {
    const found = pattern.exec(entry.text);
    if (!found) continue;
    const { workload = "", name = "", detail = entry.text } = found.groups ?? {};
    const identifier = objectOf(parseKind(KINDS[workload] ?? kind), name);
    const message = detail.replace(/^error: /, "").replace(/\.\.\.$/, "");
    return { type: "wait", time: timeOfEntry(entry), producer, identifier, operation, message };
  }
  return undefined;
}

function readChange(text: string): ApplierEvent | undefined {
  const [, kind = "", slashed, quoted = "", phrase = ""] = CHANGED.exec(text) ?? [];
  if (!isKind(kind)) return undefined;
  const identifier = objectOf(parseKind(kind), slashed ?? quoted);
  if (phrase === "pruned") return { type: "prune", producer, identifier, operation: "Pruned" };
  const [operation, verb] = RESULTS[phrase] ?? [];
  if (!operation) return { type: "wait", producer, identifier, operation: "Successful", verb: "wait" };
  return { type: "apply", producer, identifier, operation, verb };
}

function readDeletion(text: string): ApplierEvent | undefined {
  const [, kind = "", name = "", namespace] = DELETED.exec(text) ?? [];
  if (!isKind(kind)) return undefined;
  return { type: "delete", producer, identifier: { name, namespace, ...parseKind(kind) }, operation: "Deleted" };
}

function readUnmet(text: string): ApplierEvent | undefined {
  const [, message, resource, name] = NOT_MET.exec(text) ?? [];
  if (!resource || !name) return undefined;
  const identifier = objectOf(guessKind(resource), name);
  return { type: "wait", producer, identifier, operation: "Timeout", message, verb: "wait" };
}
