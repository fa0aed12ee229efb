/** What a TypeScript program may rely on. Nothing here runs: `npm run typecheck` compiles it. */
import * as root from "kube-progress";
import type * as client from "kube-progress/client";
import * as node from "kube-progress/node";
import { type Observable, of } from "rxjs";
import { expectTypeOf } from "vitest";
import type * as z from "zod";

declare const report: root.ProgressReport;
declare const operation: root.Operation;

// The parts of a report have names, which are the same from every entry.
expectTypeOf(report.counts).toEqualTypeOf<root.Counts>();
expectTypeOf(operation.status).toEqualTypeOf<root.Status>();
expectTypeOf(operation.type).toEqualTypeOf<root.OperationType>();
expectTypeOf(operation.scope).toEqualTypeOf<root.Scope | undefined>();
expectTypeOf(operation.cause).toEqualTypeOf<root.Cause | undefined>();
expectTypeOf<client.ProgressReport>().toEqualTypeOf<root.ProgressReport>();
expectTypeOf<ReturnType<typeof client.followRun>>().toEqualTypeOf<client.ReportStream>();

// A report cannot be changed, and is plain data.
// @ts-expect-error
report.outcome = "Succeeded";
// @ts-expect-error
report.operations.push(operation);
// @ts-expect-error
report.counts.failed = 0;
expectTypeOf(report).toExtend<Record<string, unknown>>();
expectTypeOf(operation).toExtend<Record<string, unknown>>();
expectTypeOf<root.ApplierEvent>().toExtend<Record<string, unknown>>();

// `reason` keeps its known values for an editor to offer, which a plain `string` would swallow, and takes any other.
expectTypeOf<Extract<root.Operation["reason"], "Timeout">>().toEqualTypeOf<"Timeout">();
expectTypeOf<string>().toExtend<root.Operation["reason"]>();
expectTypeOf<string>().not.toExtend<root.Reason>();
expectTypeOf<string>().not.toExtend<root.Status>();

// What a schema gives is what the functions take, and the schemas can still be built on.
expectTypeOf(root.progressReportSchema.parse({})).toExtend<root.ProgressReport>();
expectTypeOf(root.applierEventSchema.parse({})).toExtend<root.ApplierEvent>();
expectTypeOf<z.infer<typeof root.progressReportSchema.shape.outcome>>().toEqualTypeOf<root.Outcome>();

// An event narrows by its type, and its producer may have any name.
expectTypeOf<root.ApplierEvent["producer"]>().toEqualTypeOf<string | undefined>();
expectTypeOf<root.AdapterEvent["type"]>().toEqualTypeOf<"init" | "action-group" | "apply" | "wait" | "error">();
type Apply = Extract<root.ApplierEvent, { type: "apply" }>;
expectTypeOf<Apply["identifier"]>().toEqualTypeOf<root.Identifier>();
expectTypeOf<"Created" | root.ActionResult>().toExtend<Apply["operation"]>();
expectTypeOf<"Pruned">().not.toExtend<Apply["operation"]>();
expectTypeOf(of("text").pipe(root.decodeApplierLog(), root.toProgressReports())).toEqualTypeOf<
  Observable<root.ProgressReport>
>();
// @ts-expect-error: text must be decoded first
of("text").pipe(root.toProgressReports());

// Each source can be read with `for await`, and takes a signal.
declare const signal: AbortSignal;
expectTypeOf(root.replayLog("", { signal })).toEqualTypeOf<root.ReportStream>();
expectTypeOf(root.fromApplier([], { signal })).toEqualTypeOf<root.ReportStream>();
expectTypeOf(node.replayFiles([], { signal })).toEqualTypeOf<root.ReportStream>();
expectTypeOf(node.runApplier([], { signal })).toEqualTypeOf<root.ReportStream>();
expectTypeOf<root.ReportStream>().toExtend<Observable<root.ProgressReport> & AsyncIterable<root.ProgressReport>>();
// @ts-expect-error: there is no such format
root.replayLog("", { format: "yaml" });

// Each document needs only a report.
expectTypeOf([root.toMarkdown(report), root.toJUnit(report), root.toHtml(report)]).toEqualTypeOf<string[]>();
