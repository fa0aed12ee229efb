import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { decodeApplierLog, diffReports, progressReportSchema, replayLog, toProgressReports } from "kube-progress";
import { from, tap } from "rxjs";
import { expect } from "vitest";

export const fixturePath = (name) => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));
export const fixture = (name) => readFileSync(fixturePath(name), "utf8");

/** Everything that a synchronous observable does. */
export function observe(source) {
  const seen = { values: [], error: undefined, completed: false };
  source.subscribe({
    next: (value) => seen.values.push(value),
    error: (error) => Object.assign(seen, { error }),
    complete: () => Object.assign(seen, { completed: true }),
  });
  return seen;
}

export function collect(source) {
  const { values, error, completed } = observe(source);
  if (error) throw error;
  expect(completed).toBe(true);
  return values;
}

export const reportsOf = (events, options) => collect(from(events).pipe(toProgressReports(options)));
export const finalOf = (events, options) => reportsOf(events, options).at(-1);
export const replayed = (log, options) => collect(replayLog(log, options)).at(-1);
export const piped = (chunks, options) =>
  collect(from(chunks).pipe(decodeApplierLog(options), toProgressReports(options)));

export const onObjects = (report) =>
  report.operations.filter(({ category }) => category === "resource" || category === "track");
export const describeOperation = ({ type, status, reason, Kind, name }) =>
  [type, status, reason, `${Kind.toLowerCase()}/${name}`].filter(Boolean).join(" ");
export const summary = (report) => onObjects(report).map(describeOperation);

/** What must hold of the reports of any source. Subscribes itself, to see each report as it was when emitted. */
export function expectSoundReports(source, { forgets = false } = {}) {
  const emitted = [];
  const { values: reports, error } = observe(source.pipe(copyInto(emitted)));
  expect(error).toBeUndefined();
  expect(reports.map((report) => JSON.stringify(report))).toEqual(emitted);

  const faults = reports.flatMap((report, i) => {
    const previous = reports[i - 1];
    const found = faultsOf(report);
    if (emitted[i] === emitted[i - 1]) found.push("repeats the report before it");
    for (const [j, before] of (forgets ? [] : (previous?.operations ?? [])).entries()) {
      const after = report.operations[j];
      if (after?.id !== before.id) found.push(`${before.id} moved`);
      else if (after !== before && JSON.stringify(after) === JSON.stringify(before))
        found.push(`${before.id} lost its identity`);
    }
    return found.map((fault) => `report ${i}: ${fault}`);
  });
  expect(faults).toEqual([]);

  const final = reports.at(-1);
  expect(progressReportSchema.parse(final)).toEqual(final);
  expect(final.outcome).not.toBe("Running");
  expect(final.operations.filter(({ status }) => status === "Pending" || status === "Progressing")).toEqual([]);
  return reports;
}

/** Reading `operations` would cache it and hide any later change, so they are copied through a diff instead. */
function copyInto(copies) {
  const NOTHING = { operations: [] };
  return tap((report) => {
    const header = Object.keys(report)
      .filter((key) => key !== "operations")
      .map((key) => [key, report[key]]);
    copies.push(JSON.stringify({ ...Object.fromEntries(header), operations: diffReports(NOTHING, report) }));
  });
}

function faultsOf(report) {
  const faults = [];
  const earlier = new Set();
  for (const { id, dependsOn } of report.operations) {
    if (earlier.has(id)) faults.push(`${id} is used twice`);
    faults.push(
      ...dependsOn.filter((it) => !earlier.has(it)).map((it) => `${id} depends on ${it}, which is not before it`),
    );
    earlier.add(id);
  }
  const counted = onObjects(report);
  for (const [key, count] of Object.entries(report.counts)) {
    const actual = counted.filter(({ status }) => key === "total" || status.toLowerCase() === key).length;
    if (count !== actual) faults.push(`counts.${key} is ${count}, not ${actual}`);
  }
  return faults;
}

/** Holds a final report against its entry in an `expected.json`. */
export function expectResult(report, want) {
  expect(report.outcome).toBe(want.outcome);
  const objects = onObjects(report);
  const failed = objects.filter(({ status, reason }) => status === "Failed" && reason !== "Interrupted");
  if (want.operations) expect(summary(report).sort()).toEqual(want.operations);
  if (want.objects !== undefined)
    expect(new Set(objects.map(({ Kind, name }) => `${Kind.toLowerCase()}/${name}`)).size).toBe(want.objects);
  if (want.failed) expect([...new Set(failed.map(({ name }) => name))].sort()).toEqual(want.failed);
  if (want.mentions) expect(JSON.stringify(report)).toContain(want.mentions);
  if (want.warns) expect(report.warnings?.join("\n")).toContain(want.warns);
  if (want.never) expect(JSON.stringify(report)).not.toContain(want.never);
}
