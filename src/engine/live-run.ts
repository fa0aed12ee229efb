/** Says in the reports of a live source which run they are of. A replayed log has no run. */
import {
  asyncScheduler,
  defer,
  type MonoTypeOperatorFunction,
  map,
  type Observable,
  type TimestampProvider,
} from "rxjs";
import { InputError } from "../core/limits.js";
import { abridged, printable } from "../core/text.js";
import { maskSecrets } from "../kube/redact/index.js";
import { Secrets } from "../kube/redact/values.js";
import { completeInfo, MAX_TITLE_LENGTH, type RunInfo } from "../report/run.js";
import type { ProgressReport, Run } from "../report/schema.js";
import { snapshot, timeOf, vectorOf } from "../report/snapshot.js";
import { type ReportStream, shareReports } from "../report/stream.js";

/** What a live source puts in `report.run`. A wrong id or label throws an {@link InputError} at once. */
export interface RunDetails extends RunInfo {
  /** Up to 20, such as `{ service: "shop" }`. A key has up to 63 letters, digits, `.`, `_`, `/` and `-`. */
  labels?: Readonly<Record<string, string>>;
  /** The commit that is being deployed. Default: from GitHub's or GitLab's variables. */
  commit?: string | undefined;
  /** The page of the CI job. Default: from those variables too. */
  url?: string | undefined;
}

type Variables = Record<string, string | undefined>;
type Settings = RunDetails & { env?: Variables; scheduler?: TimestampProvider };

const MAX_LABELS = 20;
const LABEL_KEY = /^[a-z\d][\w./-]{0,62}$/i;
const WEB_URL = /^https?:\/\/[!-~]{1,500}$/;

/** A run is named before its command starts, so the only secrets known by value are in its `words` and variables. */
export function newRun(settings: Settings, defaultTitle: string, words: readonly string[] = []): Run {
  const { id, title = defaultTitle, labels = {}, env = process.env, scheduler = asyncScheduler } = settings;
  const { commit = env.GITHUB_SHA || env.CI_COMMIT_SHA, url = jobUrlOf(env) } = settings;
  const { startedAt = new Date(scheduler.now()).toISOString() } = settings;
  const secrets = new Secrets();
  secrets.learnCommand(words, env);
  const clean = (text: string): string => abridged(maskSecrets(secrets.mask(printable(text))), MAX_TITLE_LENGTH);

  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS) throw new InputError(`a run has up to ${MAX_LABELS} labels`);
  if (!entries.every(([key]) => LABEL_KEY.test(key)))
    throw new InputError(
      'a label\'s key has up to 63 letters, digits, ".", "_", "/" and "-", and starts with a letter or digit',
    );
  return {
    ...completeInfo({ id, title: clean(title), startedAt }),
    labels: Object.fromEntries(entries.map(([key, value]) => [key, clean(String(value))])),
    ...(commit && { commit: clean(commit) }),
    ...(url && WEB_URL.test(url) && { url: maskSecrets(url) }),
  };
}

function jobUrlOf({ GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID, CI_JOB_URL }: Variables): string | undefined {
  const parts = [GITHUB_SERVER_URL, GITHUB_REPOSITORY, "actions/runs", GITHUB_RUN_ID];
  return parts.every(Boolean) ? parts.join("/") : CI_JOB_URL;
}

/** Puts the run in each report. It starts with the subscription unless a start is given, and finishes with a verdict. */
export function withRun(run: Run, { startedAt, scheduler }: Settings): MonoTypeOperatorFunction<ProgressReport> {
  const now = (): string => new Date((scheduler ?? asyncScheduler).now()).toISOString();
  return (reports) =>
    defer(() => {
      const started = { ...run, startedAt: startedAt ?? now() };
      return reports.pipe(
        map((report) => {
          const { outcome, counts, planned, errors, warnings } = report;
          const run = outcome === "Running" ? started : { ...started, finishedAt: now() };
          return snapshot(vectorOf(report), { outcome, counts, planned, errors, warnings, run }, timeOf(report));
        }),
      );
    });
}

/** The shared reports of a live source, as a new run. */
export function liveStream(reports: Observable<ProgressReport>, settings: Settings, title: string): ReportStream {
  const run = newRun(settings, title);
  return Object.assign(shareReports(reports.pipe(withRun(run, settings))), { run });
}
