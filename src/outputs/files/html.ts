import type { ProgressReport } from "../../report/schema.js";
import { pageDocument } from "../../transport/server/document.js";

/** The bundle of `src/outputs/page/file.tsx`, put in by the build. */
declare const FILE_SCRIPT: string;

/**
 * A report as one HTML page that needs no network: the verdict, root causes and timeline, under `title`. `notes` replace
 * the closing notes that follow from the report.
 */
export function toHtml(
  report: ProgressReport,
  title = report.run?.title ?? "kube-progress",
  notes?: readonly string[],
): string {
  // With no `<` in it, the JSON cannot end its element or open a comment.
  const data = JSON.stringify({ title, report, notes }).replaceAll("<", "\\u003c");
  const body = `<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="report">${data}</script>`;
  return pageDocument(FILE_SCRIPT, body, "none").html;
}
