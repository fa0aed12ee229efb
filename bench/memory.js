import { decodeApplierLog, toProgressReports } from "kube-progress";
import { Subject } from "rxjs";
import { kptJson, objects, run } from "./logs.js";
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

const large = logOf(100_000);
const before = heap();
const one = pipeline();
for (let at = 0; at < large.length; at += 65_536) one.input.next(large.subarray(at, at + 65_536));
const { length } = one.report.operations;
row("Heap held, in KB an operation", `${length.toLocaleString("en")} operations`, (heap() - before) / length / 1000, {
  most: 1.5,
});
one.input.complete();
