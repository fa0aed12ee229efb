import { basename } from "node:path";
import type { ObservableInput } from "rxjs";
import {
  AsyncSubject,
  concat,
  concatMap,
  delay,
  EMPTY,
  finalize,
  firstValueFrom,
  from,
  ignoreElements,
  map,
  merge,
  mergeAll,
  type Observable,
  of,
  Subject,
  tap,
} from "rxjs";
import { backlog } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import type { SeenCall } from "../../io/stand-in/seen-call.js";
import { ObjectIndex, type ScopedRef } from "../../kube/identity.js";
import type { DeployNews } from "../cluster/watch.js";
import type { Heard } from "../log/decode.js";
import { type Admitted, admit, prepare, type Understood, understand, whole } from "./call.js";
import { Claims } from "./claims.js";
import type { WrapperContext } from "./context.js";
import { chunksOf, type Piece, toPieces } from "./reading.js";

/** How long a call that changes something may go on in the background, once the script has ended. */
const LINGER_MS = 10_000;

/**
 * Scripts race `kubectl wait --for=condition=Failed` against `--for=condition=Complete`. That the first times out, or
 * is killed, is no failure.
 */
const FEARED = /^--for (?!.*=false$).*(?:fail|degraded|stalled)/;

type Input = Promise<Uint8Array | undefined>;

/** Follows the calls that a script's stand-ins tell of. Each is a source of plans of its own, beside the others. */
export class SeenCalls {
  /** The steps of them all, which end after {@link finish}. */
  readonly news: Observable<DeployNews>;
  /** Emits as each call that acts begins. */
  readonly began = new Subject<void>();
  readonly claims = new Claims();
  /** The objects that they have acted on. */
  readonly objects = new ObjectIndex<ScopedRef>();
  count = 0;
  /** Why a call was not allowed to run, if one was not. */
  refusal: InputError | undefined;
  readonly #calls = new Subject<Observable<DeployNews>>();
  /** For each call that has printed something and may print more, the end of its output. */
  readonly #printing = new Set<Promise<unknown>>();
  /** Whether the script exited with 0, once it has. */
  readonly #ended = new AsyncSubject<boolean>();

  constructor(private readonly context: WrapperContext) {
    this.news = backlog(this.#calls.pipe(mergeAll()));
  }

  readonly add = (seen: SeenCall): void => {
    this.context.secrets.learnCommand(seen.words, seen.env);
    // A relay that gets no answer in time starts the program anyway, so its output is buffered from this moment.
    const told = new AsyncSubject<void>();
    const end: Promise<unknown> = firstValueFrom(told, { defaultValue: undefined }).then(() =>
      this.#printing.delete(end),
    );
    const printed = tap<Uint8Array>(() => this.#printing.add(end));
    const streams = {
      stdout: backlog(seen.streams.stdout.pipe(printed)),
      stderr: backlog(seen.streams.stderr.pipe(printed)),
    };
    const input = whole(seen.streams.stdin);
    const news = from(understand(seen.words, seen)).pipe(
      concatMap((call) => {
        if (!call) seen.start("none");
        if (!call) return EMPTY;
        const claim = (stream: "stdout" | "stderr") =>
          seen.discarded.includes(stream) ? undefined : this.claims.open();
        const pieces = chunksOf(streams, call.driver.logsFirst?.(call.line, seen.env)).pipe(
          toPieces(this.context.settings.reading, {}, claim),
          finalize(() => told.complete()),
        );
        return this.#admit(call, seen, backlog(pieces), input);
      }),
      finalize(() => {
        told.complete();
        seen.release();
      }),
    );
    this.#calls.next(news);
  };

  /** Settles once the calls that have printed anything so far have had all their lines claimed. */
  readonly whenTold = (): Promise<unknown> => Promise.all(this.#printing);

  /** To be called when the script has exited, and no more calls can come. */
  finish(succeeded: boolean): void {
    this.#ended.next(succeeded);
    this.#ended.complete();
    this.#calls.complete();
  }

  #admit(call: Understood, seen: SeenCall, pieces: Observable<Piece>, input: Input): Observable<DeployNews> {
    const side = ++this.count;
    this.began.next();
    try {
      return this.#follow(admit(call, this.context), side, seen, pieces, input);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.refusal ??= error;
      seen.refuse(error.message);
      return of({ is: "step", step: { time: undefined, changes: [{ kind: "doubt", message: error.message }] } });
    }
  }

  #follow(
    call: Admitted,
    side: number,
    seen: SeenCall,
    pieces: Observable<Piece>,
    input: Input,
  ): Observable<DeployNews> {
    const { context } = this;
    const { line, driver } = call;
    const piped = !!driver.readsInput?.(line);
    if (piped) seen.start("all");
    const wantsForecast = context.settings.plan !== false;
    const prepared = prepare(call, { input: piped ? input : undefined, wantsForecast }, context);
    const onlyWaits = !!driver.onlyWaits?.(line);
    const abandoned = this.#ended.pipe(delay(onlyWaits ? 0 : LINGER_MS)).subscribe(() => seen.release());
    const feared = onlyWaits && FEARED.test(line.qualifier ?? "");
    const heard = concat(feared ? pieces.pipe(ignoreElements()) : pieces, this.#endOf(seen, onlyWaits, feared));
    let interrupted = false;
    const interrupt = (): string | undefined => {
      if (interrupted || feared) return undefined;
      interrupted = true;
      seen.interrupt();
      return `${line.tool} ${line.verb}`;
    };
    return from(prepared).pipe(
      concatMap((it) => {
        if (!piped) seen.start("output");
        return it.toNews(heard, { side, interrupt });
      }),
      tap(({ step }) => {
        for (const it of step.changes) if (it.kind === "add") this.objects.add(it.object);
      }),
      finalize(() => abandoned.unsubscribe()),
    );
  }

  /** Whether an error is tolerated depends on what the script does next, so a call that failed is left open until then. */
  #endOf(seen: SeenCall, onlyWaits: boolean, feared: boolean): Observable<Heard> {
    return from(seen.exit).pipe(
      concatMap((exit): ObservableInput<Heard> => {
        const { code = null, signal = null } = exit ?? {};
        if (feared && code !== 0) return [{ type: "exit", code: null, signal: null }];
        // The script killed a `kubectl wait`. Its objects stay unfinished, unless a later wait sees them ready.
        if (onlyWaits && code === null && !this.context.stopping.aborted) return [];
        if (!exit)
          return [
            { type: "malformed", message: `the end of a call of ${basename(seen.words[0] ?? "")} was not seen` },
            { type: "exit", code, signal },
          ];
        if (!code) return [{ type: "exit", code, signal }];
        const wentOn = firstValueFrom(merge(this.began.pipe(map(() => true)), this.#ended));
        seen.release();
        return from(wentOn).pipe(map((wentOn) => ({ type: "exit", code, signal, wentOn })));
      }),
    );
  }
}
