import { decodeApplierLog, toProgressReports } from "kube-progress";
import { from, map, of, scan } from "rxjs";
import { kptJson, objects, run } from "./logs.js";
import { drain, ms, race, row } from "./measure.js";

const all = objects(10_000);
const log = kptJson(run([all]));

/** The plain way: the operations in an array, which is copied for each report. It knows no graph and no verdict. */
function copying() {
  const keyOf = ({ namespace, kind, name }, type) =>
    `${type === "apply" ? type : "track"}/${namespace}/${kind}/${name}`;
  const planned = ["apply", "wait"].flatMap((type) =>
    all.map((it) => ({ ...it, id: keyOf(it, type), status: "Pending" })),
  );
  const positions = new Map(planned.map(({ id }, i) => [id, i]));
  const reduce = (operations, event) => {
    const position = positions.get(keyOf(event, event.type));
    if (position === undefined) return operations;
    const next = operations.slice();
    next[position] = { ...next[position], status: event.status, message: event.message };
    return next;
  };
  from(log.trimEnd().split("\n"))
    .pipe(
      map((line) => JSON.parse(line)),
      scan(reduce, planned),
    )
    .subscribe();
}

const [ours, sliced] = await race([() => drain(of(log).pipe(decodeApplierLog(), toProgressReports())), copying], 5);
row(
  "A `scan` that copies the array at each change, over ours, 10,000 objects",
  `${ms(sliced)} / ${ms(ours)}`,
  sliced / ours,
  { least: 22 },
);
