// Runs a deploy, and turns its final report into an OpenTelemetry trace: the run, with a span for each apply and wait.
//   node trace.mjs kubectl apply -f app.yaml
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { BasicTracerProvider, ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";

// To send the spans to a collector, put an OTLP exporter in the console's place.
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(new ConsoleSpanExporter())] });
const tracer = provider.getTracer("kube-progress");

const { run, outcome, operations } = await lastValueFrom(
  runApplier(process.argv.slice(2), { labels: { service: "shop" } }),
);

const attributes = { ...run.labels, "cicd.pipeline.run.id": run.id, "vcs.ref.head.revision": run.commit };
const root = tracer.startSpan(run.title, { startTime: new Date(run.startedAt), attributes });
const parent = trace.setSpan(ROOT_CONTEXT, root);

for (const { Kind, name, type, status, cause, message, finishedAt, startedAt = finishedAt } of operations) {
  if (!Kind || !finishedAt) continue;
  const span = tracer.startSpan(`${type} ${Kind} ${name}`, { startTime: new Date(startedAt) }, parent);
  if (status === "Failed") span.setStatus({ code: SpanStatusCode.ERROR, message: cause?.message ?? message });
  span.end(new Date(finishedAt));
}

if (outcome !== "Succeeded") root.setStatus({ code: SpanStatusCode.ERROR, message: outcome });
root.end(new Date(run.finishedAt));
await provider.shutdown();
process.exitCode = outcome === "Succeeded" ? 0 : 1;
