import { decodeApplierLog, toProgressReports } from "kube-progress";
import { toMaestroReports } from "kube-progress/maestro";
import { Subject } from "rxjs";
import { asked, comeAndGone, kptJson, objects, run } from "./logs.js";
import { row } from "./measure.js";

function heap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** A pipeline that stays open, and holds its latest report. */
function pipeline(options) {
  const open = { input: new Subject() };
  open.input
    .pipe(decodeApplierLog(), toProgressReports({ quietMs: Number.POSITIVE_INFINITY, ...options }))
    .subscribe((report) => {
      open.report = report;
    });
  return open;
}

const logOf = (count) => Buffer.from(kptJson(run([objects(count)])));

const endless = pipeline({ keepPlans: 3 });
const small = logOf(10);
const after = (runs) => {
  for (let i = 0; i < runs; i++) endless.input.next(small);
  return heap() / 2 ** 20;
};
const [early, late] = [after(1000), after(9000)];
row(
  "Heap after 10,000 runs with `keepPlans`, over 1,000",
  `${late.toFixed(1)} MB / ${early.toFixed(1)} MB`,
  late / early,
  { most: 1.05 },
);

const broker = new Subject();
const churn = { objects: 0, operations: 0 };
broker.pipe(toMaestroReports({ keepPlans: 1 })).subscribe(({ counts }) => {
  churn.operations = Math.max(churn.operations, counts.total);
});
broker.next(asked("stuck"));
/** Both figures rise and fall as plans give way, so these are their peaks so far. */
function peaksAfter(count) {
  while (churn.objects < count) {
    for (const message of comeAndGone(`workload-${churn.objects++}`)) broker.next(message);
    if (churn.objects % 250 === 0) churn.heap = Math.max(churn.heap ?? 0, heap() / 2 ** 20);
  }
  return { ...churn };
}
const [few, many] = [peaksAfter(1000), peaksAfter(10_000)];
row(
  "Maestro with `keepPlans` and one object stuck: operations after 10,000 have come and gone, over 1,000",
  `${many.operations} / ${few.operations}`,
  many.operations / few.operations,
  { most: 1.1 },
);
row("The same, in heap", `${many.heap.toFixed(1)} MB / ${few.heap.toFixed(1)} MB`, many.heap / few.heap, { most: 1.1 });
broker.complete();

const large = logOf(100_000);
const before = heap();
const one = pipeline();
for (let at = 0; at < large.length; at += 65_536) one.input.next(large.subarray(at, at + 65_536));
const { length } = one.report.operations;
row("Heap held, in KB an operation", `${length.toLocaleString("en")} operations`, (heap() - before) / length / 1000, {
  most: 1.5,
});
one.input.complete();
