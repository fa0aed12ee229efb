/** Ten times the work should cost at most about twelve times the time. */
import { decodeApplierLog, replayLog, toProgressReports, toRecording } from "kube-progress";
import { toKouplelessReports } from "kube-progress/koupleless";
import { toMaestroReports } from "kube-progress/maestro";
import { from, of } from "rxjs";
import * as logs from "./logs.js";
import { drain, ms, race, replay, row, temporary } from "./measure.js";

const { kptJson, kptText, objects, run, status, waited } = logs;
const oneStage = (count) => run([objects(count)]);
const smallStages = (count) => run(objects(count).map((it) => [it]));
const oneObject = (count, event) =>
  run([objects(1)], ([it]) => [...Array.from({ length: 5 * count }, (_, i) => event(it, i)), waited(it, "Successful")]);

/** Each of these takes a size, prepares its input, and returns the work to time. */
const piped = (logOf, optionsOf, outcome) => (count) => {
  const [log, options] = [logOf(count), optionsOf?.(count)];
  return () => drain(of(log).pipe(decodeApplierLog(), toProgressReports(options)), outcome);
};
const sourced = (operator, inputOf) => (count) => {
  const input = inputOf(objects(count));
  return () => drain(from(input).pipe(operator()));
};
const printed =
  (...flags) =>
  (count) => {
    const file = temporary(kptJson(oneStage(count)));
    return () => replay(file, ...flags);
  };

const CASES = {
  "kpt JSON, one huge stage": piped((count) => kptJson(oneStage(count))),
  "kpt text": piped((count) => kptText(oneStage(count))),
  "Go's JSON": piped((count) => logs.goJson(oneStage(count))),
  "Go's `String()`": piped((count) => logs.goString(oneStage(count))),
  "Config Sync": piped((count) => logs.configSync(oneStage(count))),
  kubectl: piped((count) => logs.kubectl(objects(count))),
  "Helm, with `--debug`": piped((count) => logs.helm(objects(count))),
  Maestro: sourced(toMaestroReports, logs.maestro),
  Koupleless: sourced(toKouplelessReports, logs.koupleless),
  "One-object stages": piped((count) => kptJson(smallStages(count))),
  "One-object stages, planned": piped(
    (count) => kptJson(smallStages(count)),
    (count) => ({ plan: kptJson(smallStages(count)) }),
  ),
  "One name in every namespace, as text": piped((count) =>
    kptText(run([objects(count).map((it) => ({ ...it, name: "app" }))])),
  ),
  "A flapping wait": piped((count) =>
    kptJson(oneObject(count, (it, i) => waited(it, ["Pending", "Failed", "Successful"][i % 3]))),
  ),
  "A storm of statuses": piped((count) =>
    kptJson(oneObject(count, (it, i) => status(it, "InProgress", `Available: ${i}`))),
  ),
  "A run that departs from its plan": piped(
    (count) =>
      kptJson(
        run(
          objects(2 * count)
            .slice(count / 2, -count / 2)
            .reverse()
            .map((it) => [it]),
        ),
      ),
    (count) => ({ plan: kptJson(oneStage(count)) }),
    "Incomplete",
  ),
  "Runs that each leave a failure": piped(
    (count) =>
      objects(count / 6)
        .map(({ name }) => `configmap/ok unchanged\nThe Service "${name}" is invalid: no\n`)
        .join(""),
    undefined,
    "Failed",
  ),
  "A recording, written and replayed": (count) => {
    const log = kptJson(oneStage(count / 5));
    return () => {
      const lines = [];
      replayLog(log)
        .pipe(toRecording())
        .subscribe((line) => lines.push(line));
      drain(replayLog(lines.join("")));
    };
  },
  ...Object.fromEntries(
    ["plain", "tty", "json", "patches"].map((output) => [`\`--output ${output}\``, printed("--output", output)]),
  ),
  "`--schema stages`": printed("--output", "json", "--schema", "stages"),
};

const SMALL = 3000;
for (const [name, prepare] of Object.entries(CASES).filter(([name]) => name.includes(process.argv[2] ?? ""))) {
  const [small, large] = [prepare(SMALL), prepare(10 * SMALL)];
  // Ten small runs make as much garbage as one large one, so both pay for collecting it.
  const tenTimes = () => {
    for (let i = 0; i < 10; i++) small();
  };
  const [tenSmall, oneLarge] = await race([tenTimes, large], 3);
  row(name, `${ms(oneLarge)} / ${ms(tenSmall / 10)}`, (10 * oneLarge) / tenSmall, { most: 12 });
}
