import type { JSX } from "preact";
import type { RunSummary } from "../../report/run.js";
import { Bar } from "./bar.js";

const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

export function RunList({ runs, shown }: { runs: RunSummary[]; shown: string | undefined }): JSX.Element {
  return (
    <nav aria-label="Runs">
      <a class="brand" href="#newest" title="Follow the newest run">
        kube-progress
      </a>
      <ul>
        {runs.map(({ id, title, outcome, counts, startedAt }) => (
          <li key={id}>
            <a href={`#run=${id}`} aria-current={id === shown ? "page" : undefined}>
              <strong>{title}</strong>
              <span class="meta">
                <span class={`state ${outcome}`}>{outcome}</span>
                <time dateTime={startedAt}>{TIME.format(new Date(startedAt))}</time>
              </span>
              <Bar counts={counts} />
            </a>
          </li>
        ))}
      </ul>
    </nav>
  );
}
