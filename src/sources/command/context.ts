import { map, type Observable, type OperatorFunction, pipe } from "rxjs";
import { attempt } from "../../core/attempt.js";
import type { Warning } from "../../core/warning.js";
import type { Step } from "../../engine/model/change.js";
import type { CommandOptions } from "../../io/command.js";
import { type Scope, scopeOf } from "../../kube/identity.js";
import { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { type ReaderLink, toSteps } from "../../mapping/to-steps.js";
import type { Invocation } from "../../tools/contract/command-line.js";
import { PRODUCERS } from "../../tools/index.js";
import { type Place, sharedConnections, tryAccess } from "../cluster/place.js";
import { maskOutput } from "./masking.js";
import { type RunOptions, type RunSettings, settingsOf } from "./options.js";
import { type Screen, withoutEvents } from "./showing.js";
import { type Command, Stopper } from "./stopping.js";

/** What the process that wraps a command provides. */
export interface Host {
  /** Each asks for the run to end. */
  signals: Observable<NodeJS.Signals>;
  screen: Screen;
  /** Whether the command is to outlast a hang-up. */
  nohup?: boolean;
}

/** What all the parts of one wrapped run share. */
export class WrapperContext {
  readonly settings: RunSettings;
  readonly stopper: Stopper;
  readonly secrets = new Secrets();
  readonly connect = sharedConnections();
  /** Why a script's call was not allowed to run, if one was not. The reports end with this error. */
  refusal: Error | undefined;
  readonly #began: number;
  readonly #guesses = new Map<string, Place>();

  constructor(
    private readonly options: RunOptions,
    readonly host: Host,
  ) {
    this.settings = settingsOf(options);
    this.stopper = new Stopper(this.settings.scheduler, this.warn);
    this.#began = this.settings.scheduler.now();
  }

  /** Tells the user at once, and not through the report. A listener that throws must not stop the reading of the command. */
  readonly onWarning = (warning: Warning): void =>
    attempt(() => this.options.onWarning?.({ ...warning, message: this.secrets.mask(warning.message) }));

  readonly warn = (message: string): void => this.onWarning({ message });

  /** Where a command that no stand-in saw has probably acted, by its echo and the flags of `run`. */
  readonly guess = (scope: Scope | undefined): Place => {
    const { stated, process } = this.settings;
    const { kubeconfig = stated.kubeconfig, context = stated.context, namespace = stated.namespace } = scope ?? {};
    const key = JSON.stringify([kubeconfig, context, namespace]);
    const place = this.#guesses.get(key) ?? {
      access: tryAccess({ kubeconfig, context, namespace }, process),
      namespaceKnown: !!namespace,
      clusterKnown: !!(kubeconfig || context || stated.namespace),
      scope: scopeOf({ kubeconfig, context }),
      began: this.#began,
    };
    this.#guesses.set(key, place);
    return place;
  };

  /** Starts the user's command and shows its output, unless a signal has come first. `call` is given if it is a tool's. */
  async start(words: readonly string[], how: Omit<CommandOptions, "outlet">, call?: Invocation): Promise<Command> {
    const { screen, nohup } = this.host;
    const command = await this.stopper.start(words, { ...how, outlet: screen, nohup }, this.options.onExit);
    const masked = maskOutput(this.secrets);
    if (screen.stdout) command.stdout.subscribe(screen.stdout);
    else command.stdout.pipe(withoutEvents(this.settings.reading, call), masked).subscribe(screen.stderr);
    command.stderr.pipe(masked).subscribe(screen.stderr);
    return command;
  }
}

/** The steps of a running command's events, dated by the run's clock, since kpt's own times have whole seconds. */
export function toLiveSteps(
  { settings: { scheduler, waiting } }: WrapperContext,
  forecast: Forecast | undefined,
  link?: ReaderLink,
): OperatorFunction<ApplierEvent, Step> {
  return pipe(
    map((event) => ({ ...event, time: undefined })),
    toSteps(PRODUCERS, { quietMs: Infinity, scheduler, forecast, link, checkedLater: waiting.waits }),
  );
}
