import { basename } from "node:path";
import {
  catchError,
  concatMap,
  connect,
  EMPTY,
  filter,
  finalize,
  firstValueFrom,
  from,
  lastValueFrom,
  map,
  merge,
  pipe,
  race,
  takeUntil,
  tap,
  timeout,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { outputOf } from "../../io/child.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call, Driver, Preparation } from "../contract/driver.js";
import type { Verb } from "./debug-lines.js";
import { Records, type Revision } from "./record.js";
import { newsFromRecord, type Watched } from "./record-news.js";
import { learnRelease, learnValuesFiles } from "./secrets.js";
import { type Extent, objectsOf, readStages, type Stages } from "./stages.js";
import { helm } from "./tool.js";
import { type Sought, withReleasePlans } from "./with-plans.js";

const GET_MS = 30_000;
/** How long an error is held back for the record. After one failed lookup, none is. */
const LOOKUP_MS = 2000;
/** The commands that deploy nothing. Any other that is not known is a plugin's. */
const HARMLESS =
  "get list ls status history hist template show inspect lint search repo registry pull fetch push package dependency dep create plugin version env verify test completion help diff".split(
    " ",
  );

/** It gets no `--debug`: that reaches plugins, and one for secrets then prints them. */
export const helmDriver: Driver = {
  tool: helm,
  passThrough: HARMLESS.map((it) => `${it} `),

  purposeOf({ verb, acts, dryRun }) {
    if (!acts) return !verb || HARMLESS.includes(verb) ? undefined : "unknown";
    return dryRun ? "rehearses" : verb === "uninstall" ? "removes" : "deploys";
  },

  loginOf({ args, scope }, env) {
    const insecure = "--kube-insecure-skip-tls-verify";
    const groups = args.all("--kube-as-group");
    return {
      kubeconfig: scope.kubeconfig,
      context: scope.context ?? env.HELM_KUBECONTEXT,
      namespace: scope.namespace ?? env.HELM_NAMESPACE,
      server: args.get("--kube-apiserver") ?? env.HELM_KUBEAPISERVER,
      token: args.get("--kube-token") ?? env.HELM_KUBETOKEN,
      as: args.get("--kube-as-user") ?? env.HELM_KUBEASUSER,
      asGroups: groups.length > 0 ? groups : env.HELM_KUBEASGROUPS?.split(","),
      certificateAuthority: args.get("--kube-ca-file") ?? env.HELM_KUBECAFILE,
      tlsServerName: args.get("--kube-tls-server-name") ?? env.HELM_KUBETLS_SERVER_NAME,
      insecureSkipTlsVerify:
        args.get(insecure) === undefined ? isTrue(env.HELM_KUBEINSECURE_SKIP_TLS_VERIFY) : args.isOn(insecure),
    };
  },

  logsFirst: isDebugging,
  prepare,

  followLog({ reach, began, env, waits, secrets }) {
    return withReleasePlans(async ({ name, verb, scope, event: { step, namespace, revision } }) => {
      if (verb === "uninstall" || step === "failed") return undefined;
      const place = await reach({ ...scope, ...(namespace && { namespace }) });
      // A record's time is cut to the second.
      const since = (): number => began + place.connection.skew() - 1000;
      const isOwn = (it: Revision, all: readonly Revision[]): boolean =>
        revision
          ? it.labels.version === revision
          : it === all.at(-1) &&
            (it.labels.status.startsWith("pending-") || Date.parse(it.creationTimestamp) >= since());
      const extent = { crds: false, hooks: step !== "done", waits: false, waitsForJobs: false };
      return readStages(new Records(place.connection, place.namespace, env, secrets), { name, verb }, isOwn, extent);
    }, waits);
  },
};

const isTrue = (text = ""): boolean => /^(?:1|t|true)$/i.test(text);

function isDebugging({ args }: CommandLine, env: NodeJS.ProcessEnv): boolean {
  return args.get("--debug") === undefined ? isTrue(env.HELM_DEBUG) : args.isOn("--debug");
}

function extentOf({ args }: CommandLine): Extent {
  return {
    crds: !args.isOn("--skip-crds"),
    hooks: !args.isOn("--no-hooks"),
    waits: args.get("--wait") !== "hookOnly" && (args.isOn("--wait") || args.isOn("--atomic", "--rollback-on-failure")),
    waitsForJobs: args.isOn("--wait-for-jobs"),
  };
}

async function prepare(call: Call): Promise<Preparation> {
  const { line, namespace = "", env = process.env, waits } = call;
  learnValuesFiles(call);
  if (!call.connect || line.dryRun) return {};
  const [verb, extent, { release }] = [line.verb as Verb, extentOf(line), line.scope];
  const opening = call.connect().then((connection) => new Records(connection, namespace, env, call.secrets));
  const settled = (work: Promise<unknown>) =>
    firstValueFrom(race(Promise.allSettled([opening, work]), aborted(call.signal)));

  if (verb === "uninstall") {
    // An uninstall deletes the release's record, so its objects are read before Helm starts.
    const isLast = (it: Revision, all: readonly Revision[]): boolean => it === all.at(-1);
    const plans = new Map(
      line.operands.map((name) => [name, opening.then((it) => readStages(it, { name, verb }, isLast, extent))]),
    );
    await settled(Promise.all(plans.values()));
    return {
      follow: withReleasePlans(async ({ name, event }) => (event.step === "done" ? plans.get(name) : undefined), waits),
    };
  }

  let previous: number | undefined;
  const earlier = opening.then(async (records) => {
    const revisions = await records.revisionsOf(release);
    previous = release ? revisions.findLast(({ labels }) => labels.status === "deployed")?.labels.version : undefined;
    return new Set(revisions.map(({ name }) => name));
  });
  await settled(earlier);
  // A name that Helm makes up starts with the chart's.
  const stem = basename(line.operands[0] ?? "").replace(/\..*/s, "");
  const watching = Promise.all([opening, earlier]).then(([records, known]): Watched => {
    const isOwn = ({ name, labels }: Revision): boolean =>
      !known.has(name) && (!!release || labels.name.startsWith(`${stem}-`));
    return { records, name: release, verb, extent, isOwn };
  });
  watching.catch(() => {});

  const find = async (sought: Sought): Promise<Stages | undefined> => {
    const { step, revision } = sought.event;
    const stages = watching.then(({ records, isOwn }) =>
      readStages(records, sought, (it) => (revision ? it.labels.version === revision : isOwn(it)), extent),
    );
    if (step !== "done") return stages;
    return (await stages.catch(() => undefined)) ?? (await askHelm(call, sought)) ?? stages;
  };
  const news = isDebugging(line, env)
    ? EMPTY
    : from(watching).pipe(
        concatMap(newsFromRecord),
        catchError(() => EMPTY),
      );
  // Helm can fail, and quote a Secret that its chart made, before the watch has brought the record.
  let reading: Promise<unknown> | undefined;
  const readOwn = async ({ records, isOwn }: Watched): Promise<unknown> =>
    Promise.all((await records.revisionsOf(release)).filter(isOwn).map((it) => records.read(it)));
  const lookUp = (): Promise<unknown> =>
    (reading ??= firstValueFrom(from(watching.then(readOwn)).pipe(timeout(LOOKUP_MS)))
      .then(() => (reading = undefined))
      .catch(() => {}));
  call.secrets.lookups.add(lookUp);
  const isEnd = (it: ApplierEvent): boolean =>
    it.type === "exit" || (it.type === "release" && /^(?:done|failed)$/.test(it.step));
  return {
    rollout: previous ? { previous, ...(env.HELM_DRIVER && { driver: env.HELM_DRIVER }), undoable: true } : undefined,
    follow: pipe(
      connect((events) => merge(events, news.pipe(takeUntil(events.pipe(filter(isEnd)))))),
      concatMap((it) => ("error" in it && it.error ? lookUp().then(() => it) : [it])),
      withReleasePlans(find, waits),
      finalize(() => call.secrets.lookups.delete(lookUp)),
    ),
  };
}

/** For a record that only Helm can read, as with its `sql` driver. */
async function askHelm(call: Call, { name }: Sought): Promise<Stages | undefined> {
  const { words, args, syntax } = call.line;
  const flags = [...syntax.valued, "--kube-insecure-skip-tls-verify"]
    .filter((it) => /^(?:-n|--namespace|--kube.*)$/.test(it))
    .flatMap((flag) => args.all(flag).map((value) => (value || syntax.valued.has(flag) ? `${flag}=${value}` : flag)));
  const asking = outputOf([words[0] ?? "", "get", "manifest", name, ...flags], call).pipe(
    timeout(GET_MS),
    tap(({ stdout }) => learnRelease(call.secrets, [stdout])),
    map(({ exit, stdout }) =>
      exit.code === 0 ? [{ name: "apply-0", identifiers: objectsOf(stdout, call.namespace ?? "") }] : undefined,
    ),
  );
  return lastValueFrom(asking).catch(() => undefined);
}
