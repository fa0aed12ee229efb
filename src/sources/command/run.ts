import { asapScheduler, catchError, defer, EMPTY, merge, mergeAll, type Observable, observeOn, tap } from "rxjs";
import { InputError } from "../../core/limits.js";
import { messageOf } from "../../core/warning.js";
import type { ProgressReport } from "../../report/schema.js";
import { Clusters } from "../cluster/clusters.js";
import { liveClusters } from "../cluster/live.js";
import { watchDeploy } from "../cluster/watch.js";
import { parseCall } from "./call/call.js";
import { type Host, WrapperContext } from "./context.js";
import { startDirect } from "./direct.js";
import { readGivenForecast } from "./given-forecast.js";
import { maskSteps } from "./masking.js";
import type { RunOptions } from "./options.js";
import { startScript } from "./script/script.js";

/** `runApplier`, for a host with a screen and signals of its own. Each subscriber starts the command. */
export function runCommand(words: readonly string[], options: RunOptions, host: Host): Observable<ProgressReport> {
  return defer(() => {
    if (!Array.isArray(words))
      throw new InputError('the command is one string; give a list, such as ["kubectl", "apply", "-f", "app.yaml"]');
    if (!words[0]) throw new InputError("there is no command to run");
    const context = new WrapperContext(options, host);
    const listening = host.signals.subscribe((signal) => context.stopper.onSignal(signal));
    const complete = (): void => {
      if (context.refusal) throw context.refusal;
    };
    const finalize = (): void => {
      context.stopper.close();
      listening.unsubscribe();
    };
    return defer(() => begin(words, context)).pipe(mergeAll(), tap({ complete, finalize }));
  });
}

/** Starts the command. Its steps and the cluster's account make one report, which gets no verdict until both have ended. */
async function begin(words: readonly string[], context: WrapperContext): Promise<Observable<ProgressReport>> {
  const { settings, secrets, stopper, guess } = context;
  const { scheduler, waiting, observes, reports } = settings;
  const { health } = waiting.judging;
  secrets.learnCommand(words, settings.process.env);
  const clusters = new Clusters(liveClusters(context.connect), { scheduler, health });
  const parsed = await parseCall(words, settings.process, settings);
  // A plugin is a program like any other, and is seen as a script's call would be.
  const call = parsed?.purpose === "unknown" ? undefined : parsed;
  const given = await readGivenForecast(call, context);
  const news = await (call ? startDirect(words, call, given, context) : startScript(words, given, context));
  const stop = (limit: string): unknown => stopper.interrupt() && stopper.warn(`the command was stopped by ${limit}`);
  // The stopper may have news while a report is being handed out, and must not break into that.
  return merge(stopper.news.pipe(observeOn(asapScheduler)), news).pipe(
    watchDeploy({ ...waiting, scheduler, reports, clusters, observes, guess, stop, clean: maskSteps(secrets) }),
    catchError((error) => {
      context.warn(`the reports stopped early, and the command went on: ${messageOf(error)}`);
      return EMPTY;
    }),
  );
}
