import { groupBy } from "../../core/groups.js";
import { maybeSame } from "../../kube/identity.js";
import { headlineOf, listedWarningsOf } from "../../report/headline.js";
import { accountOf, captionOf, type RootCause } from "../../report/root-cause.js";
import type { ProgressReport } from "../../report/schema.js";
import { isAchieved } from "../../report/standing.js";
import { type ObjectSummary, summaryOf } from "../../report/summary.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";
import { detailOf } from "../../report/words.js";

/** What XML 1.0 cannot hold, even as a character reference. */
const ILLEGAL = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** GitLab shows only the text, so that repeats the message. */
type Result = [tag: "failure" | "error" | "skipped", message: string, text: string];

interface Case {
  name: string;
  classname: string;
  /** What went out. */
  output?: string;
  results: Result[];
}

/**
 * A report as JUnit XML, with a test case for each object and each error. A root cause is a `failure`, work that was left
 * unfinished an `error`, and work that was blocked or skipped is `skipped`. If the run did not wait, the first case is
 * `readiness`, which is `skipped` too. `title` names the test suite.
 */
export function toJUnit(report: ProgressReport, title = report.run?.title ?? "kube-progress"): string {
  const summary = summaryOf(report);
  const { outcome, run, contexts, objects, causes, unchecked, startedAt, durationMs = 0 } = summary;
  const warnings = listedWarningsOf(summary);
  const failure = (cause: RootCause): Result => ["failure", captionOf(cause), accountOf(cause).join("\n")];
  const unfinished = new Set(summary.unfinished);
  const namesakes = groupBy(objects, ({ name }) => [name]);
  const byObject = groupBy(causes, (it) => [objectOf(it, namesakes.get(it.object ?? "") ?? [])]);

  const cases = objects.map((object): Case => {
    const { state, operation, change: output } = object;
    const name = nameAmong(namesakes.get(object.name) ?? [], object);
    const why = [state, detailOf(operation)].filter(Boolean).join(": ");
    const shortfall: Result = [unfinished.has(object) ? "error" : "skipped", state, why];
    const results = byObject.get(object)?.map(failure) ?? (isAchieved(operation) ? [] : [shortfall]);
    return { name, classname: operation.Kind || "release", output, results };
  });
  for (const [i, cause] of (byObject.get(undefined) ?? []).entries())
    cases.push({ name: `error ${i + 1}`, classname: "run", results: [failure(cause)] });
  // A run that was cut short must not look green.
  const why = warnings[0] ?? outcome;
  if (outcome !== "Succeeded" && outcome !== "Failed" && unfinished.size === 0)
    cases.push({ name: outcome, classname: "run", results: [["error", why, why]] });
  if (unchecked) cases.unshift({ name: "readiness", classname: "run", results: [["skipped", NOT_CHECKED, ""]] });
  // Jenkins fails a job whose file has no test case.
  if (cases.length === 0) cases.push({ name: headlineOf(summary), classname: "run", results: [] });

  const count = (tag: string): number => cases.filter(({ results }) => results[0]?.[0] === tag).length;
  const time = durationMs / 1000;
  const totals = { name: title, tests: cases.length, failures: count("failure"), errors: count("error"), time };
  const { commit, url, labels = {} } = run ?? {};
  const facts = { outcome, summary: headlineOf(summary), contexts: contexts?.join(", "), commit, url };
  const properties = [
    ...definedIn(facts).map(([name, value]) => element("property", { name, value })),
    ...definedIn(labels).map(([key, value]) => element("property", { name: `label.${key}`, value })),
  ];
  const suite = element("testsuite", { ...totals, skipped: count("skipped"), timestamp: startedAt?.slice(0, 19) }, [
    element("properties", {}, properties),
    ...cases.map(({ results, output, ...names }) =>
      element("testcase", names, [
        ...results.map(([tag, message, text]) => element(tag, { message }, text)),
        ...(output ? [element("system-out", {}, output)] : []),
      ]),
    ),
    ...(warnings.length > 0 ? [element("system-err", {}, warnings.join("\n"))] : []),
  ]);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", totals, [suite])}\n`;
}

/** Which of the objects that have its object's name a cause is about. */
function objectOf({ operation }: RootCause, namesakes: readonly ObjectSummary[]): ObjectSummary | undefined {
  const failed = namesakes.filter((it) => operation && !isAchieved(it.operation) && maybeSame(it.operation, operation));
  return failed.find((it) => it.operation === operation) ?? failed[0] ?? namesakes[0];
}

/** GitLab keeps only the first test of a name, so namesakes get what tells them apart, or else a number. */
function nameAmong(namesakes: readonly ObjectSummary[], object: ObjectSummary): string {
  if (namesakes.length === 1) return object.name;
  const marksOf = ({ operation: { scope, Group } }: ObjectSummary) => [scope?.context, scope?.release, Group];
  const isOwn = (mark: string | undefined, i: number): boolean =>
    !!mark && namesakes.every((it) => it === object || marksOf(it)[i] !== mark);
  return `${object.name} (${marksOf(object).find(isOwn) ?? `#${namesakes.indexOf(object) + 1}`})`;
}

/** `content`: text, or elements. */
function element(tag: string, attributes: object, content: string | string[] = ""): string {
  const pairs = definedIn(attributes).map(([name, value]) => ` ${name}="${escaped(`${value}`, /[<>&"\t\n\r]/g)}"`);
  const head = tag + pairs.join("");
  if (content.length === 0) return `<${head}/>`;
  return `<${head}>${typeof content === "string" ? escaped(content, /[<>&]/g) : `\n${content.join("\n")}\n`}</${tag}>`;
}

function definedIn(record: object): [name: string, value: unknown][] {
  return Object.entries(record).filter(([, value]) => value !== undefined);
}

function escaped(text: string, special: RegExp): string {
  return text.replace(ILLEGAL, "\ufffd").replace(special, (char) => `&#${char.charCodeAt(0)};`);
}
