import type { ComponentChildren, JSX } from "preact";
import type { Run } from "../../report/schema.js";

/** A run's labels, after any other tags. */
export function Tags({ labels = {}, children }: { labels?: Run["labels"]; children?: ComponentChildren }): JSX.Element {
  return (
    <span class="tags">
      {children}
      {Object.entries(labels).map(([key, value]) => (
        <span key={key} class="tag" title={`${key}=${value}`}>{`${key}=${value}`}</span>
      ))}
    </span>
  );
}

/** Which run a report is of. Its URL is outside text, and a link only if it leads to a web page. */
export function Origin({ run: { labels, commit, url } }: { run: Run }): JSX.Element {
  return (
    <p class="origin">
      {Object.keys(labels).length > 0 && <Tags labels={labels} />}
      {commit && <code title={commit}>commit {commit.replace(/^([\da-f]{7})[\da-f]+$/, "$1")}</code>}
      {url && /^https?:\/\//i.test(url) ? (
        <a class="link" href={url} rel="noreferrer">
          {url}
        </a>
      ) : (
        url && <span>{url}</span>
      )}
    </p>
  );
}
