import { render } from "preact";
import { briefVerdictOf } from "../../report/headline.js";
import { uncheckedIn } from "../../report/vocabulary.js";
import { ReportView } from "./report-view.js";

const { title, report, notes } = JSON.parse(document.getElementById("report")?.textContent ?? "");
document.title = `${briefVerdictOf({ outcome: report.outcome, unchecked: uncheckedIn(report) })} · ${title}`;
render(
  <main class="alone">
    <ReportView title={title} report={report} notes={notes} />
  </main>,
  document.body,
);
