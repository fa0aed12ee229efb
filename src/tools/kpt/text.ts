import type { Identifier } from "../../kube/identity.js";
import { isBuiltIn, isKind, parseKind } from "../../kube/names.js";
import { ACTION_OF, type Action, type ApplierEvent, type Producer } from "../../mapping/event.js";
import { type Dialect, objectOf } from "../contract/dialect.js";

const OBJECT_LINE = /^([a-z][a-z0-9.-]{0,320})\/([^\s/]{1,512}) (?=[a-z])/;
const DRY_RUN = / \((?:preview|dry-run)(?:-server)?\)$/;
const STATUS = /^is (InProgress|Failed|Current|Terminating|NotFound|Unknown)(?::|$)/;
const RUN_LINE = /^(?:apply|prune|delete|reconcile|inventory|Invalid|Dry-run|\d{1,9}) /;
const PHASE = /^(apply|prune|delete|reconcile|inventory) (?:phase|update) (started|finished)$/;
const TOTALS = /^(apply|prune|delete|reconcile) result: \d/;
const OLD_TOTALS = /^\d{1,9} resource\(s\) (applied|pruned|deleted|reconciled)\b/;
const INVALID = /^Invalid objects? \(([^)]{1,65536})\): /;

const ACTIONS: Record<string, Action> = { ...ACTION_OF, reconcile: "Wait", inventory: "Inventory" };

/** What follows an object's name, and who writes it where only one generation does. */
const PHRASES = new Map<string, [type: string, operation: string, producer?: Producer]>([
  ["apply successful", ["apply", "Successful", "cli-utils"]],
  ["apply skipped", ["apply", "Skipped", "cli-utils"]],
  ["apply failed", ["apply", "Failed"]],
  ["prune successful", ["prune", "Successful", "cli-utils"]],
  ["prune skipped", ["prune", "Skipped"]],
  ["prune failed", ["prune", "Failed"]],
  ["delete successful", ["delete", "Successful", "cli-utils"]],
  ["delete skipped", ["delete", "Skipped"]],
  ["delete failed", ["delete", "Failed", "cli-utils"]],
  ["reconcile pending", ["wait", "Pending"]],
  ["reconcile successful", ["wait", "Successful", "cli-utils"]],
  ["reconcile skipped", ["wait", "Skipped"]],
  ["reconcile timeout", ["wait", "Timeout"]],
  ["reconcile failed", ["wait", "Failed"]],
  ["reconciled", ["wait", "Reconciled", "old-kpt"]],
  ["serversideapplied", ["apply", "ServersideApplied", "old-kpt"]],
  ["deleted", ["delete", "Deleted", "old-kpt"]],
  ["deletion failed", ["delete", "Failed", "old-kpt"]],
  ["failed", ["apply", "Failed", "old-kpt"]],
  // kubectl writes these too. Until a line says otherwise, a run of them is taken for kubectl's.
  ["created", ["apply", "Created", "kubectl"]],
  ["configured", ["apply", "Configured", "kubectl"]],
  ["unchanged", ["apply", "Unchanged", "kubectl"]],
  ["pruned", ["prune", "Pruned", "kubectl"]],
]);

const FIRST_WORDS = new Set([...PHRASES.keys()].map((it) => it.split(" ")[0]));
const CUES = [RUN_LINE, new RegExp(` (?:is |${[...FIRST_WORDS].join("|")})`)];
const BARE_FAILURE = PHRASES.get("failed");
const MAX_REMEMBERED = 10_000;

/** The default output of kpt and of cli-utils' printer, current and old. */
export const kptText: Dialect = (output) => {
  /** Which kpt the lines so far are of, and whether they show a run of the old one to be under way. */
  let generation: Producer = "old-kpt";
  let inOldRun = false;
  /** Objects of `kind/name failed` lines that may be another program's, until totals count them. */
  const maybeFailed: Identifier[] = [];
  /** The RBAC objects that have had a line, and so may be waited for. */
  const rbacObjects = new Set<string>();

  const readObjectLine = (identifier: Identifier, rest: string): boolean => {
    const status = rest[0] === "i" && STATUS.exec(rest);
    if (status) {
      const message = rest.slice(status[0].length).trimStart();
      output.event({ type: "status", producer: generation, identifier, status: status[1] ?? "", message });
      return true;
    }
    const colon = rest.indexOf(":");
    const plain = rest.endsWith(")") ? rest.replace(DRY_RUN, "") : rest;
    const phrase = PHRASES.get(colon < 0 ? plain : rest.slice(0, colon));
    if (!phrase) {
      if (!/^(?:apply|prune|delete|reconcile)(?: \w{0,32})?(?::|$)/.test(rest)) return false;
      output.malformed("a kpt event has an unknown result");
      return true;
    }
    const [type, operation, writer] = phrase;
    // `kubectl auth reconcile` prints `reconciled` too, but old kpt does so only for what it has applied.
    if (identifier.group === "rbac.authorization.k8s.io") {
      const key = `${identifier.kind}/${identifier.name}`;
      if (operation === "Reconciled" && !rbacObjects.has(key)) return false;
      if (operation !== "Reconciled" && rbacObjects.size < MAX_REMEMBERED) rbacObjects.add(key);
    }
    // `example.com/a failed` is any build tool's line, unless more than its shape says that it is old kpt's.
    if (phrase === BARE_FAILURE && plain === rest && !(colon >= 0 && inOldRun)) {
      if (generation !== "old-kpt") return false;
      if (!isBuiltIn(identifier.group, identifier.kind)) {
        if (colon < 0 && maybeFailed.length < MAX_REMEMBERED) maybeFailed.push(identifier);
        return false;
      }
    }
    if (writer) generation = writer === "cli-utils" ? writer : "old-kpt";
    inOldRun = generation === "old-kpt";
    const producer = writer ?? generation;
    if (colon < 0) {
      output.dryRunSuffix(plain !== rest);
      output.event({ type, producer, identifier, operation } as ApplierEvent);
    } else {
      output.multiline(rest.slice(colon + 1), (error) => {
        return { type, producer, identifier, operation, error: error.replace(DRY_RUN, "") } as ApplierEvent;
      });
    }
    return true;
  };

  const readRunLine = (text: string): boolean => {
    if (!RUN_LINE.test(text)) return false;
    const [, phase, news] = PHASE.exec(text) ?? [];
    const oldVerb = OLD_TOTALS.exec(text)?.[1]?.replace(/ied$/, "y").replace(/d$/, "");
    const invalid = INVALID.exec(text);
    const action = ACTIONS[phase ?? oldVerb ?? TOTALS.exec(text)?.[1] ?? ""];
    if (action) generation = oldVerb ? "old-kpt" : "cli-utils";
    const producer = generation;
    if (action && phase) {
      inOldRun = false;
      output.event({ type: "action-group", producer, action, status: news === "started" ? "Started" : "Finished" });
    } else if (action) {
      const counts = [...text.slice(0, 400).matchAll(/, (\d{1,9}) (?:failed|timed out)/g)];
      const failures = counts.reduce((sum, [, n]) => sum + Number(n), 0);
      const held = maybeFailed.splice(0);
      if (oldVerb === "apply" && held.length <= failures)
        for (const identifier of held) output.event({ type: "apply", producer, identifier, operation: "Failed" });
      output.event({ type: "totals", producer, action, failures });
    } else if (invalid) {
      const objects = (invalid[1] ?? "").split(", ").map((it) => it.split("/"));
      const identifiers = objects.map(([kind = "", name = ""]) => objectOf(parseKind(kind), name));
      output.multiline(text.slice(invalid[0].length), (error) => ({ type: "validation", identifiers, error }));
    } else if (/^Dry-run strategy: (?:client|server)$/.test(text)) {
      output.event({ type: "start", dryRun: true });
    } else {
      return false;
    }
    return true;
  };

  return {
    cues: CUES,
    read({ text }) {
      const found = OBJECT_LINE.exec(text);
      if (!found) return readRunLine(text);
      const kind = found[1] ?? "";
      const rest = text.slice(found[0].length);
      if (!isKind(kind) && !/^(?:apply|prune|delete|reconcile) /.test(rest)) return false;
      return readObjectLine(objectOf(parseKind(kind), found[2] ?? ""), rest);
    },
  };
};
