import { abridged } from "../core/text.js";
import { contextsOf } from "./operation.js";
import type { RunInfo, ServerStatus } from "./run.js";
import type { ProgressReport } from "./schema.js";
import { isDryRun, isJudged } from "./standing.js";
import { summaryOf } from "./summary.js";
import { uncheckedIn } from "./vocabulary.js";

/** What a list says of a run's operations. It outlasts them, where a report is shortened or no longer held. */
export interface RunFacts {
  /** Given if all of it was only rehearsed. */
  dryRun?: true | undefined;
  /** The kubeconfig contexts in which it acted. */
  contexts?: string[] | undefined;
  /** The first 100 images of its workloads, changed or not. */
  images?: string[] | undefined;
  /** The first five things that have failed or are stuck: `Deployment shop/web: CrashLoopBackOff: exit code 3`. */
  stuckOn?: string[] | undefined;
}

/** An entry of `GET /api/runs`. */
export interface RunSummary
  extends Required<RunInfo>,
    RunFacts,
    Pick<ProgressReport, "outcome" | "counts" | "planned"> {
  /** Whether no further report is expected. */
  ended: boolean;
  /** Given if its publisher is out of touch. Running then means unknown, and `ended` that the publisher was given up. */
  unheard?: true | undefined;
  /** Given if the run did not wait, so that Succeeded means applied and not live. */
  unchecked?: true;
  labels?: Readonly<Record<string, string>> | undefined;
  commit?: string | undefined;
}

/** More runs than a server holds the reports of. */
export interface RunArchive {
  summaries(): RunSummary[];
  status(): ServerStatus;
  /** Has the run added to the server, if it can be found. Never rejects. */
  recall(id: string): Promise<void>;
}

export function runSummaryOf(
  info: Required<RunInfo>,
  report: ProgressReport,
  ended: boolean,
  facts = factsOf(report),
): RunSummary {
  const { outcome, counts, planned, run: { labels, commit } = {} } = report;
  return { ...info, ended, outcome, counts, planned, unchecked: uncheckedIn(report), labels, commit, ...facts };
}

export function factsOf(report: ProgressReport): RunFacts {
  const operations = report.operations.filter(isJudged);
  const images = operations.flatMap(({ rollout: { running = {}, images = [] } = {} }) => [
    ...images.map(({ to }) => to),
    ...Object.values(running),
  ]);
  // Most runs have succeeded, and a server reads thousands when it starts.
  const { causes = [], stuck = [] } = report.outcome === "Succeeded" ? {} : summaryOf(report);
  const troubles = [...causes, ...stuck].map(({ title, message, object }) =>
    [object && title, message.split("\n", 1)[0]].filter(Boolean).join(": "),
  );
  return {
    dryRun: isDryRun(report) || undefined,
    contexts: first(100, contextsOf(operations)),
    images: first(100, images),
    stuckOn: first(5, troubles),
  };
}

function first(count: number, texts: string[]): string[] | undefined {
  return texts.length > 0 ? [...new Set(texts)].slice(0, count).map((it) => abridged(it, 300)) : undefined;
}

/** Whether its publisher has had the last word, which nothing earlier may replace. */
export function isFinal({ ended, unheard }: RunSummary): boolean {
  return ended && !unheard;
}
