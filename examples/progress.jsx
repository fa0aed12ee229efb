// <Progress url="http://127.0.0.1:7480/api/runs/shop" /> follows a served run, and lists its root causes.
import { summarize } from "kube-progress";
import { followRun } from "kube-progress/client";
import { useEffect, useState } from "react";

export function Progress({ url }) {
  const [{ outcome = "Connecting…", causes = [] }, setSummary] = useState({});
  useEffect(() => {
    // After an error the last report, which is Incomplete, stays on show.
    const following = followRun(url).subscribe({ next: (report) => setSummary(summarize(report)), error() {} });
    return () => following.unsubscribe();
  }, [url]);
  return <pre>{[outcome, ...causes.map(({ title, message }) => `${title}\n  ${message}`)].join("\n")}</pre>;
}
