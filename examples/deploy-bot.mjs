// Runs a deploy, and keeps one message up to date with its progress and its root causes.
//   WEBHOOK=https://… node deploy-bot.mjs kubectl apply -f app.yaml
import { summarize, toMarkdown } from "kube-progress";
import { runApplier } from "kube-progress/node";

const post = (text) => fetch(process.env.WEBHOOK, { method: "POST", body: JSON.stringify({ text }) });

// While a post is under way, the loop skips to the newest report. It always gets the last.
for await (const report of runApplier(process.argv.slice(2))) {
  await post(toMarkdown(report));
  const { outcome, causes } = summarize(report);
  if (outcome === "Failed") await post(`Needs a look: ${causes.map(({ title }) => title).join("; ")}`);
  process.exitCode = outcome === "Succeeded" ? 0 : 1;
}
