import { basename, resolve } from "node:path";
import { concatMap, connect, EMPTY, filter, finalize, merge, mergeAll, pipe, startWith, takeUntil } from "rxjs";
import { attempt } from "../../core/attempt.js";
import { messageOf } from "../../core/warning.js";
import { readDocuments, readRegularFile } from "../../forecasts/folder.js";
import type { Scope } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { type CommandLine, wordSet } from "../contract/command-line.js";
import type { Call, Driver, Follower, Preparation } from "../contract/driver.js";
import { askProgram, beforeStart, within } from "../contract/lookups.js";
import { type ReleaseEvent, releaseEvent, type Verb } from "./debug-lines.js";
import { learnRelease, objectsOf, Records, type Revision } from "./record.js";
import { wayBack } from "./serving.js";
import { helm } from "./tool.js";
import { type Lookup, newsFromRecord, readStages, type Work } from "./work.js";

const GET_MS = 30_000;
/** How long an error is held back for the record. */
const LOOKUP_MS = 2000;
/** The commands that deploy nothing. Any other that is not known is a plugin's. */
const HARMLESS = wordSet(
  "get list ls status history hist template show inspect lint search repo registry pull fetch push package dependency dep create plugin version env verify test completion help diff",
);
const INSECURE = "--kube-insecure-skip-tls-verify";

/** It gets no `--debug`: that reaches plugins, and one for secrets then prints them. */
export const helmDriver: Driver = {
  tool: helm,
  passThrough: [...HARMLESS].map((it) => `${it} `),
  complaints: { absent: /[:"] not found$/ },

  purposeOf({ verb, acts, dryRun }) {
    if (!acts) return !verb || HARMLESS.has(verb) ? undefined : "unknown";
    return dryRun ? "rehearses" : verb === "uninstall" ? "removes" : "deploys";
  },

  loginOf({ args, scope }, env) {
    const groups = args.all("--kube-as-group");
    return {
      kubeconfig: scope.kubeconfig,
      context: scope.context ?? env.HELM_KUBECONTEXT,
      namespace: scope.namespace ?? env.HELM_NAMESPACE,
      server: args.get("--kube-apiserver") ?? env.HELM_KUBEAPISERVER,
      token: args.get("--kube-token") ?? env.HELM_KUBETOKEN,
      as: args.get("--kube-as-user") ?? env.HELM_KUBEASUSER,
      asGroups: groups.length > 0 ? groups : env.HELM_KUBEASGROUPS?.split(","),
      "certificate-authority": args.get("--kube-ca-file") ?? env.HELM_KUBECAFILE,
      "tls-server-name": args.get("--kube-tls-server-name") ?? env.HELM_KUBETLS_SERVER_NAME,
      insecureSkipTlsVerify: isOn(args, INSECURE, env.HELM_KUBEINSECURE_SKIP_TLS_VERIFY),
    };
  },

  logsFirst: ({ args }, env) => isOn(args, "--debug", env.HELM_DEBUG),

  async prepare(call) {
    const { line, namespace = "", env, secrets } = call;
    learnValuesFiles(call);
    if (line.dryRun) return {};
    // With no record to follow, nothing else shows that Helm is at work.
    if (!call.connect) return { follow: startWith<ApplierEvent>(releaseEvent({ step: "begin" })) };
    const opening = call.connect().then((connection) => new Records(connection, namespace, env, secrets));
    return line.verb === "uninstall" ? prepareUninstall(call, opening) : prepareDeploy(call, opening);
  },

  followLog({ reach, began, env, waits, secrets }) {
    return withReleasePlans(async ({ name, verb, scope, event: { step, namespace, revision } }) => {
      if (verb === "uninstall" || step === "failed") return undefined;
      const place = await reach({ ...scope, ...(namespace && { namespace }) });
      // A record's time is cut to the second.
      const since = (): number => began + place.connection.skew() - 1000;
      const isRecent = ({ labels, creationTimestamp }: Revision): boolean =>
        labels.status.startsWith("pending-") || Date.parse(creationTimestamp) >= since();
      const ownAmong: Work["ownAmong"] = (all) => all.slice(-1).filter(isRecent);
      const records = new Records(place.connection, place.namespace, env, secrets);
      return readStages({ records, name, verb, ownAmong, duties: { hooks: step !== "done" } }, revision);
    }, waits);
  },
};

/** A switch that a variable can set too. */
function isOn(args: CommandLine["args"], flag: string, variable = ""): boolean {
  return args.get(flag) === undefined ? /^(?:1|t|true)$/i.test(variable) : args.isOn(flag);
}

/** Learns the credentials in a call's files, since a chart that fails to render leaves no record. */
function learnValuesFiles({ line: { args }, cwd = ".", secrets }: Call): void {
  for (const path of args.list("-f", "--values"))
    attempt(() => secrets.learnSettings(readDocuments(resolve(cwd, path))));
  for (const [key = "", path = ""] of args.list("--set-file").map((it) => it.split("=")))
    attempt(() => secrets.learnSettings(readRegularFile(resolve(cwd, path)) ?? "", key));
}

function dutiesOf({ args }: CommandLine): Work["duties"] {
  return {
    crds: !args.isOn("--skip-crds"),
    hooks: !args.isOn("--no-hooks"),
    waits: args.get("--wait") !== "hookOnly" && (args.isOn("--wait") || args.isOn("--atomic", "--rollback-on-failure")),
    waitsForJobs: args.isOn("--wait-for-jobs"),
  };
}

/** The release under way, and the event at which its stages are wanted. */
type Sought = { name: string; verb: Verb; scope: Scope | undefined; event: ReleaseEvent };

/**
 * Puts a `plan` among the events of each Helm release, as soon as `find` has its stages. `waits`: readiness will be
 * checked, so a release whose objects stay unknown cannot be Succeeded.
 */
function withReleasePlans(find: (release: Sought) => Lookup, waits: boolean): Follower {
  let scope: Scope | undefined;
  /** `named`: Helm's own lines name its objects. `trouble`: why its record could not be read. */
  let release: Pick<ReleaseEvent, "verb" | "name"> & { planned?: boolean; named?: boolean; trouble?: string } = {};

  const expand = async (event: ApplierEvent): Promise<ApplierEvent[]> => {
    if (event.type === "command") ({ scope } = event);
    if (event.type !== "release") return [event];
    const { step } = event;
    const ends = step === "done" || step === "failed";
    release.verb ??= event.verb;
    release.name = event.name ?? release.name;
    release.named ||= step === "object";
    const due =
      step !== "begin" && step !== "failing" && !event.dryRun && !release.planned && (ends || !release.trouble);
    const { verb = "upgrade", name = scope?.release } = release;
    const news: ApplierEvent[] = [event];
    try {
      const stages = due && name ? await find({ name, verb, scope, event }) : undefined;
      if (stages) news.unshift(releaseEvent({ step: "plan", verb: release.verb, name, stages }));
      release.planned ||= !!stages;
    } catch (error) {
      release.trouble = messageOf(error);
    }
    if (step === "done" && due && !release.planned && !release.named && verb !== "uninstall") {
      const message = `the release's objects are not known: ${release.trouble ?? "its record was not found"}`;
      news.push({ type: waits ? "malformed" : "warning", message });
    }
    if (ends) release = {};
    return news;
  };

  // Every event goes through a promise, even one that needs no waiting. That keeps their order, and keeps `concatMap`
  // from overflowing the stack on a burst.
  return pipe(concatMap(expand), mergeAll());
}

/** An uninstall deletes a release's record, so its objects are read before Helm starts. */
async function prepareUninstall(call: Call, opening: Promise<Records>): Promise<Preparation> {
  const { line, waits } = call;
  const ownAmong: Work["ownAmong"] = (all) => all.slice(-1);
  const stagesOf = async (name: string): Lookup =>
    readStages({ records: await opening, name, verb: "uninstall", duties: dutiesOf(line), ownAmong });
  const plans = new Map(line.operands.map((name) => [name, stagesOf(name)]));
  await beforeStart(Promise.all([opening, ...plans.values()]), call.signal);
  return {
    follow: withReleasePlans(async ({ name, event }) => (event.step === "done" ? plans.get(name) : undefined), waits),
  };
}

/** The release's revisions are listed before Helm starts, so that the next one is known to be this call's. */
async function prepareDeploy(call: Call, opening: Promise<Records>): Promise<Preparation> {
  const { line, env = process.env, waits, secrets } = call;
  const { release } = line.scope;
  const listing = opening.then((records) => records.revisionsOf(release));
  const earlier = await beforeStart(listing, call.signal);
  // A listing that failed rejects again, and so gives the reason why the release's objects are not known.
  const unrecorded = () => listing.then(() => undefined);
  if (!earlier) return { follow: withReleasePlans((sought) => orFromHelm(unrecorded(), sought, call), waits) };

  const records = await opening;
  const known = new Set(earlier.map(({ name }) => name));
  // A name that Helm makes up starts with the chart's.
  const stem = basename(line.operands[0] ?? "").replace(/\..*/s, "");
  const ownAmong: Work["ownAmong"] = (all) =>
    all.filter(({ name, labels }) => !known.has(name) && (!!release || labels.name.startsWith(`${stem}-`)));
  const work: Work = { records, name: release, verb: line.verb as Verb, duties: dutiesOf(line), ownAmong };
  const find = (it: Sought): Lookup =>
    orFromHelm(readStages({ ...work, name: it.name, verb: it.verb }, it.event.revision), it, call);

  const learnSecrets = secretsLookup(work);
  secrets.lookups.add(learnSecrets);
  const news = isOn(line.args, "--debug", env.HELM_DEBUG) ? EMPTY : newsFromRecord(work);
  const isEnd = (it: ApplierEvent): boolean =>
    it.type === "exit" || (it.type === "release" && /^(?:done|failed)$/.test(it.step));
  const back = release ? await beforeStart(wayBack(records, release, earlier), call.signal) : undefined;
  const storage = env.HELM_DRIVER && { driver: env.HELM_DRIVER };
  return {
    rollout: back?.previous ? { ...back, ...storage, undoable: true } : undefined,
    follow: pipe(
      connect((events) => merge(events, news.pipe(takeUntil(events.pipe(filter(isEnd)))))),
      concatMap((it) => ("error" in it && it.error ? learnSecrets().then(() => it) : [it])),
      withReleasePlans(find, waits),
      finalize(() => secrets.lookups.delete(learnSecrets)),
    ),
  };
}

/**
 * Helm can fail, and quote a Secret that its chart made, before the watch has brought the record. So an error waits for
 * this function, which reads the record. Errors that come together share one reading, and after one fails none is tried.
 */
function secretsLookup({ records, name, ownAmong }: Work): () => Promise<unknown> {
  let reading: Promise<unknown> | undefined;
  const read = async (): Promise<unknown> =>
    Promise.all(ownAmong(await records.revisionsOf(name)).map((it) => records.read(it)));
  return () =>
    (reading ??= within(LOOKUP_MS, read())
      .then(() => (reading = undefined))
      .catch(() => {}));
}

/** If a release has ended well and its record gave no stages, as with the `sql` driver, Helm is asked for its objects. */
async function orFromHelm(recorded: Lookup, sought: Sought, call: Call): Lookup {
  if (sought.event.step !== "done" || (await recorded.catch(() => undefined))) return recorded;
  const { line, namespace = "", cwd, env } = call;
  const { words, args, syntax } = line;
  const flags = [...syntax.valued, INSECURE]
    .filter((it) => /^(?:-n|--namespace|--kube.*)$/.test(it))
    .flatMap((flag) => args.all(flag).map((value) => (value || syntax.valued.has(flag) ? `${flag}=${value}` : flag)));
  const manifest = await askProgram(GET_MS, [words[0] ?? "", "get", "manifest", sought.name, ...flags], { cwd, env });
  if (manifest === undefined) return recorded;
  learnRelease(call.secrets, [manifest]);
  return attempt(() => [{ name: "apply-0", identifiers: objectsOf(manifest, namespace) }]) ?? recorded;
}
