import * as z from "zod";
import { anyOf } from "../../core/text.js";
import type { Entry } from "../../io/log/prefix.js";
import type { Invocation } from "../contract/command-line.js";
import type { Dialect } from "../contract/dialect.js";
import { debugReader, type News } from "./debug-lines.js";
import { HELM_ERROR } from "./errors.js";

const BANNERS: [RegExp, News][] = [
  [
    /^Release "(\S{1,64})" (?:does not exist|has been uninstalled)\. Installing it now\.$/,
    { step: "begin", verb: "install" },
  ],
  [/^Release "(\S{1,64})" has been upgraded\. Happy Helming!$/, { step: "begin", verb: "upgrade" }],
  [/^Rollback was a success! Happy Helming!$/, { step: "done", verb: "rollback" }],
  [/^release "(\S{1,64})" uninstalled$/, { step: "done", verb: "uninstall" }],
];
const STATUS_FIELD = /^(NAME|LAST DEPLOYED|NAMESPACE|STATUS|REVISION|DESCRIPTION|TEST SUITE): (.{0,1024})$/;
/** These sections hold Secrets. */
const SECTION = /^(?:USER-SUPPLIED VALUES|COMPUTED VALUES|HOOKS|MANIFEST):$/;
const YAML_LINE = /^(?:$|---|#|- |[{}[\]]|null$|(?!NOTES:$|[Ee]rror: |Warning: |ERROR: )\S{1,512}:(?: |$))/;
/** What the parts of `-o yaml` are called that a user may see. */
const SHOWN_KEYS = /^(?:info|name|namespace|version)$/;
/** The first letters of all that this dialect knows outside a section, but for Helm 3's debug lines. */
const START = /^(?:[A-Z]{2}|R[eo]|release |Error: |level=|time=)/;
const MAY_BE_HELM = anyOf([START, /^\w{1,32}\.go:/]);

const printedSchema = z.object({
  name: z.string(),
  info: z.looseObject({ status: z.string() }),
  version: z.int(),
  namespace: z.string(),
});

/** `helm install`, `upgrade`, `rollback` and `uninstall`, of Helm 3 and 4, plain and with `--debug`. */
export const helmText: Dialect = (output) => {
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

  /** The release that has just ended well, and whether the debug line with which it began has been seen. */
  let finished: { name: string | undefined; command: Invocation | undefined } | undefined;
  let announced = false;

  const say = (news: News): void => {
    open = news.step !== "done";
    announced &&= !finished;
    finished = open ? undefined : { name: news.name, command: command() };
    output.event({ type: "release", producer: "helm", ...news });
  };
  const command = () => output.commands.findLast(({ tool, acts }) => tool === "helm" && acts);
  const printsYaml = (): boolean => output.commands.length > 0 && command()?.args.get("-o", "--output") === "yaml";

  /** `helm status` prints the same as a release that has ended, so it must be known to be a deploy's. */
  const conclude = ({ name, namespace, version, info }: z.infer<typeof printedSchema>): boolean => {
    const dryRun = info.status.startsWith("pending-");
    const deploying = open || command() || (version === 1 && !output.commands.some(({ tool }) => tool === "helm"));
    if (!deploying || !(dryRun || info.status === "deployed")) return false;
    say({ step: "done", verb: version === 1 ? "install" : undefined, name, namespace, revision: version, dryRun });
    return true;
  };
  const concludeFrom = (name?: string, namespace?: string, state?: string, revision?: string): void => {
    const { data } = printedSchema.safeParse({ name, namespace, info: { status: state }, version: Number(revision) });
    if (data) conclude(data);
    status = {};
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
    concludeFrom(status.name, status.namespace, status.status, status.version);
    yamlKey = undefined;
    return true;
  };

  const isSkipped = ({ text, raw, json }: Entry): boolean => {
    if (typeof skipping === "number") {
      // A line that a collector's colour codes broke up cannot be placed, and may be a secret.
      const column = raw.indexOf(text);
      return !!json || column < 0 || column > skipping || YAML_LINE.test(text);
    }
    if (skipping === "continuation")
      return (
        /^(?:$|\* |cannot patch |time=".{1,40}" level=debug |DEBU\[)/.test(text) ||
        /\t ?$/.test(raw.slice(0, raw.lastIndexOf(text)))
      );
    return skipping === "trace" && !output.isEcho(text);
  };

  const readLine = (entry: Entry): boolean => {
    const { text, raw } = entry;
    if (SECTION.test(text) && (skipping !== undefined || concluded || command())) {
      skipping = raw.indexOf(text);
      output.passOn?.(`${text} [omitted]`);
      return true;
    }
    if (
      HELM_ERROR.test(text) ||
      (text.startsWith("Error: ") && (open || (command() && output.commands.length === 1)))
    ) {
      output.error((error) => ({
        type: "release",
        producer: "helm",
        step: "failed",
        error: error.slice("Error: ".length),
      }));
      [open, announced, finished, skipping] = [false, false, undefined, undefined];
      return true;
    }
    const [, field, value] = STATUS_FIELD.exec(text) ?? [];
    if (field && (field === "NAME" || status.NAME || concluded)) {
      status = field === "NAME" ? { NAME: value } : { ...status, [field]: value };
      output.passOn?.(raw);
      if (field === "REVISION") concludeFrom(status.NAME, status.NAMESPACE, status.STATUS, value);
      if (field === "REVISION") concluded = true;
      return true;
    }
    const [pattern, news] = BANNERS.find(([it]) => it.test(text)) ?? [];
    // `run` reads standard error before standard output, so this banner would begin a second release after the debug
    // lines began the first.
    if (news && !(news.step === "begin" && debugged === command() && debugged))
      say({ ...news, name: pattern?.exec(text)?.[1] });
    if (news) output.passOn?.(raw);
    return news !== undefined;
  };

  /** Debug lines go to standard error, and a CI agent may print them after the release's status. */
  const isLate = ({ step, name }: News): boolean => {
    if (!finished || finished.command !== command() || step === "failing") return false;
    return step !== "begin" || (!announced && (name ?? finished.name) === (finished.name ?? name));
  };

  const readDebugLine = ({ text, raw }: Entry): boolean => {
    const line = readDebug(text);
    // Any Go program can log as Helm 4 does.
    if (!line || (!line.news && !open && !command() && !text.includes("[debug]"))) return false;
    // Helm 4 logs its wait for a Job even when that only has to start.
    const idle =
      line.news?.step === "waiting" &&
      line.news.identifier?.kind === "Job" &&
      command()?.args.isOn("--wait-for-jobs") === false;
    if (line.news && !isLate(line.news)) say(idle ? { ...line.news, identifier: undefined } : line.news);
    announced ||= line.news?.step === "begin";
    if (line.news) debugged = command();
    output.passOn?.(raw);
    if (typeof skipping !== "number") skipping = line.last ? "trace" : "continuation";
    return true;
  };

  return {
    cues: [START, /\.go:/],
    wantsAll: () => skipping !== undefined || printsYaml(),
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
