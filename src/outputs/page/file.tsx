import { render } from "preact";
import { ReportView } from "./report-view.js";

const { title, report, notes } = JSON.parse(document.getElementById("report")?.textContent ?? "");
document.title = `${report.outcome} · ${title}`;
render(
  <main class="alone">
    <ReportView title={title} report={report} notes={notes} />
  </main>,
  document.body,
);
