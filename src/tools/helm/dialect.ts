import * as z from "zod";
import { anyOf } from "../../core/text.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Invocation } from "../contract/command-line.js";
import type { Dialect } from "../contract/dialect.js";
import { debugReader, type News, releaseEvent } from "./debug-lines.js";
import { HELM_ERROR, releaseIn } from "./errors.js";

const BANNERS: [RegExp, News["step"], News["verb"]][] = [
  [/^Release "(\S{1,64})" (?:does not exist|has been uninstalled)\. Installing it now\.$/, "begin", "install"],
  [/^Release "(\S{1,64})" has been upgraded\. Happy Helming!$/, "begin", "upgrade"],
  [/^Rollback was a success! Happy Helming!$/, "done", "rollback"],
  [/^release "(\S{1,64})" uninstalled$/, "done", "uninstall"],
];
const STATUS_FIELD = /^(NAME|LAST DEPLOYED|NAMESPACE|STATUS|REVISION|DESCRIPTION|TEST SUITE): (.{0,1024})$/;
/** These sections hold Secrets. */
const SECTION = /^(?:USER-SUPPLIED VALUES|COMPUTED VALUES|HOOKS|MANIFEST):$/;
const YAML_LINE = /^(?:$|---|#|- |[{}[\]]|null$|(?!NOTES:$|[Ee]rror: |Warning: |ERROR: )\S{1,512}:(?: |$))/;
const CONTINUATION = /^(?:$|\* |cannot patch |time=".{1,40}" level=debug |DEBU\[)/;
/** What the parts of `-o yaml` are called that a user may see. */
const SHOWN_KEYS = /^(?:info|name|namespace|version)$/;
/** helmfile names the release that failed, prints Helm's error, and then repeats all of Helm's output under a heading. */
const HELMFILE_RELEASE = /^(?:in|err) .{0,1024}?failed processing release ([^\s:]{1,64}): /;
const HELMFILE_COPY = "COMBINED OUTPUT:";
/** The first letters of all that this dialect knows outside a section, but for Helm 3's debug lines. */
const START = /^(?:[A-Z]{2}|R[eo]|release |Error: |level=|time=|in |err )/;
const MAY_BE_HELM = anyOf([START, /^\w{1,32}\.go:/]);

const MAX_AWAITING_DEBUG = 100;

const printedSchema = z.object({
  name: z.string(),
  info: z.looseObject({ status: z.string() }),
  version: z.int().optional(),
  namespace: z.string(),
});

/** `helm install`, `upgrade`, `rollback` and `uninstall`, of Helm 3 and 4, plain and with `--debug`. */
export const helmText: Dialect = (output) => {
  const { printer } = output;
  const readDebug = debugReader();
  /** Whether a release has begun and not ended, so that any `Error:` is Helm's. */
  let open = false;
  let status: Record<string, string | undefined> = {};
  /** What is being passed over: a section, whose lines start at this column, or what follows a debug line. */
  let skipping: number | "continuation" | "trace" | undefined;
  /** Whether a release's status has been printed, and whether a stack trace has reached its last goroutine. */
  let [concluded, inMain] = [false, false];
  /** The command that debug lines were last seen of. */
  let debugged: Invocation | undefined;
  /** The top-level key that `-o yaml` is printing. */
  let yamlKey: string | undefined;

  /** How far helmfile has come in its account of a failure. */
  let helmfile: { release?: string; hasShownError?: boolean; isRepeating?: boolean } = {};
  /** Set from the good end of a release until the next begins. */
  let finished: { command: Invocation | undefined } | undefined;
  /** The releases that ended well before their first debug line was seen, with "" for one that has no name. */
  let awaitingDebug: string[] = [];
  let beganInDebug = false;

  const say = (news: News): void => {
    open = news.step !== "done";
    if (open && helmfile.isRepeating) return;
    helmfile = {};
    finished = open ? undefined : { command: command() };
    if (!open && !beganInDebug) awaitingDebug = [...awaitingDebug.slice(-MAX_AWAITING_DEBUG), news.name ?? ""];
    beganInDebug &&= open;
    output.event(releaseEvent(news));
  };
  const command = () => printer.commands.findLast(({ tool, acts }) => tool === "helm" && acts);
  const printsYaml = (): boolean => printer.commands.length > 0 && command()?.args.get("-o", "--output") === "yaml";

  /** `helm status` prints the same as a release that has ended, so it must be known to be a deploy's. */
  const conclude = ({ name, namespace, version, info }: z.infer<typeof printedSchema>): void => {
    const dryRun = info.status.startsWith("pending-");
    const deploying = open || command() || (version === 1 && !printer.commands.some(({ tool }) => tool === "helm"));
    if (deploying && (dryRun || info.status === "deployed"))
      say({ step: "done", verb: version === 1 ? "install" : undefined, name, namespace, revision: version, dryRun });
  };
  /** Concludes from the fields that have been read. The first releases of Helm 3 printed no revision. */
  const endStatus = (): void => {
    const { name, namespace = "", status: state, revision, version = revision } = status;
    if (!name || !state) return;
    status = {};
    conclude({ name, namespace, info: { status: state }, version: Number(version) || undefined });
  };

  const readJson = (json: NonNullable<Entry["json"]>): boolean => {
    const release = "info" in json && "version" in json ? printedSchema.safeParse(json).data : undefined;
    if (!release) return false;
    // The rest is the chart, its values and its manifests.
    output.passOn?.(JSON.stringify(release));
    conclude(release);
    return true;
  };

  const readYaml = ({ raw, json }: Entry): boolean => {
    const [, key, value] = /^([a-z_]{1,32}):(?: (.{0,1024})|$)/.exec(raw) ?? [];
    if (key === undefined && (yamlKey === undefined || !(json || /^(?:[ -] |$)/.test(raw)))) return false;
    if (key === "error" || (yamlKey === undefined && !/^(?:apply_method|chart|config|hooks|info)$/.test(key ?? "")))
      return false;
    yamlKey = key ?? yamlKey;
    if (SHOWN_KEYS.test(yamlKey ?? "")) output.passOn?.(raw);
    if (key) status[key] = value?.replaceAll('"', "");
    if (yamlKey === "info" && raw.startsWith("  status: ")) status.status = raw.slice("  status: ".length);
    if (key !== "version") return true;
    endStatus();
    yamlKey = undefined;
    return true;
  };

  const isSkipped = ({ text, raw, json }: Entry): boolean => {
    if (typeof skipping === "number") {
      // A line that a collector's colour codes broke up cannot be placed, and may be a secret.
      const column = raw.indexOf(text);
      return !!json || column < 0 || column > skipping || YAML_LINE.test(text);
    }
    if (skipping === "trace") return !printer.isEcho?.(text);
    return CONTINUATION.test(text) || /\t ?$/.test(raw.slice(0, raw.lastIndexOf(text)));
  };

  const readLine = (entry: Entry): boolean => {
    const { text, raw } = entry;
    const [, field, value] = STATUS_FIELD.exec(text) ?? [];
    if (!field || field === "NAME") endStatus();
    if (field && (field === "NAME" || status.name || concluded)) {
      status = { ...(field !== "NAME" && status), [field.toLowerCase()]: value };
      output.passOn?.(raw);
      concluded ||= field === "STATUS";
      if (field === "REVISION") endStatus();
      return true;
    }
    if (SECTION.test(text) && (skipping !== undefined || concluded || command())) {
      skipping = raw.indexOf(text);
      output.passOn?.(`${text} [omitted]`);
      return true;
    }
    if (text.startsWith("Error: ") && (open || HELM_ERROR.test(text) || (command() && printer.commands.length === 1))) {
      const name = releaseIn(text) ?? helmfile.release;
      output.error((error) => releaseEvent({ step: "failed", name, error: error.slice("Error: ".length) }));
      [open, beganInDebug, finished, skipping] = [false, false, undefined, undefined];
      helmfile = { hasShownError: true };
      return true;
    }
    helmfile.release = HELMFILE_RELEASE.exec(text)?.[1] ?? helmfile.release;
    helmfile.isRepeating ||= text === HELMFILE_COPY && helmfile.hasShownError;
    const [pattern, step, verb] = BANNERS.find(([it]) => it.test(text)) ?? [];
    if (!step) return false;
    // `run` reads standard error before standard output, so this banner would begin a second release after the debug
    // lines began the first.
    if (step !== "begin" || !debugged || debugged !== command()) say({ step, verb, name: pattern?.exec(text)?.[1] });
    output.passOn?.(raw);
    return true;
  };

  /** Debug lines go to standard error, which a CI agent or a script may print after the release's status. */
  const takeAsLate = ({ step, name }: News): boolean => {
    if (!finished || (command() ?? finished.command) !== finished.command || step === "failing") return false;
    if (step !== "begin") return true;
    const index = awaitingDebug.findIndex((it) => !it || !name || it === name);
    if (index >= 0) awaitingDebug.splice(index, 1);
    return index >= 0;
  };

  const takeDebugNews = (news: News): void => {
    debugged = command();
    if (takeAsLate(news)) return;
    // Helm 4 logs its wait for a Job even when that only has to start.
    const waitsForJob = news.step === "waiting" && news.identifier?.kind === "Job";
    if (waitsForJob && debugged && !debugged.args.isOn("--wait-for-jobs")) news.identifier = undefined;
    say(news);
    if (news.step === "begin") [beganInDebug, awaitingDebug] = [true, []];
  };

  const readDebugLine = ({ text, raw }: Entry): boolean => {
    const line = readDebug(text);
    // Any Go program can log as Helm 4 does.
    if (!line || (!line.news && !open && !command() && !text.includes("[debug]"))) return false;
    if (line.news) takeDebugNews(line.news);
    output.passOn?.(raw);
    // Helm 3 follows its last line, which is the error, with a stack trace.
    if (typeof skipping !== "number") skipping = text.startsWith("helm.go:") ? "trace" : "continuation";
    return true;
  };

  return {
    cues: [START, /\.go:/],
    wantsAll: () => skipping !== undefined || printsYaml(),
    flush: endStatus,
    read(entry) {
      const { text, json } = entry;
      if (printsYaml() && readYaml(entry)) return true;
      if (skipping === undefined) {
        if (json) return readJson(json);
        return MAY_BE_HELM.test(text) && (readDebugLine(entry) || readLine(entry));
      }
      const inSection = typeof skipping === "number";
      if (readDebugLine(entry) || (inSection && SECTION.test(text) && readLine(entry))) return true;
      if (isSkipped(entry) && (inSection || !HELM_ERROR.test(text))) {
        if (!inSection && text) output.passOn?.(entry.raw);
        if (skipping === "trace" && inMain && /asm_\w{1,16}\.s:\d/.test(text)) skipping = undefined;
        inMain = skipping === "trace" && (inMain || text === "runtime.main");
        return true;
      }
      skipping = undefined;
      return json ? readJson(json) : readLine(entry);
    },
  };
};
