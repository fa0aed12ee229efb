import {
  concat,
  concatMap,
  delay,
  EMPTY,
  finalize,
  firstValueFrom,
  from,
  ignoreElements,
  merge,
  mergeAll,
  type Observable,
  of,
  Subject,
  tap,
} from "rxjs";
import { backlog } from "../../../core/channel.js";
import { InputError } from "../../../core/limits.js";
import type { SeenCall } from "../../../io/stand-in/seen-call.js";
import { ObjectIndex, type ScopedRef } from "../../../kube/identity.js";
import type { EventOf } from "../../../mapping/event.js";
import type { DeployNews } from "../../cluster/news.js";
import type { UnseenWork } from "../../cluster/targets.js";
import { type Admitted, admit, prepare, readWhole, type Understood, understand } from "../call/call.js";
import type { WrapperContext } from "../context.js";
import { chunksOf, type Piece, toPieces } from "../reading.js";
import { Claims } from "./claims.js";
import { ScriptSequel } from "./sequel.js";

/** How long a call that changes something may go on in the background, once the script has ended. */
const LINGER_MS = 10_000;

type Input = Promise<Uint8Array | undefined>;

/** Follows the calls that a script's stand-ins tell of. Each is a source of plans of its own, beside the others. */
export class SeenCalls {
  /** The steps of them all, which end after {@link finish}. */
  readonly news: Observable<DeployNews>;
  readonly sequel = new ScriptSequel();
  /** The calls whose work only the cluster can show. */
  readonly unseen: UnseenWork[] = [];
  readonly claims = new Claims();
  /** The objects that they have acted on. */
  readonly objects = new ObjectIndex<ScopedRef>();
  count = 0;
  /** Why a call was not allowed to run, if one was not. */
  refusal: InputError | undefined;
  readonly #calls = new Subject<Observable<DeployNews>>();
  /** For each call that has printed something and may print more, the end of its output. */
  readonly #printing = new Set<Observable<never>>();

  constructor(private readonly context: WrapperContext) {
    this.news = backlog(this.#calls.pipe(mergeAll()));
  }

  readonly add = (seen: SeenCall): void => {
    this.context.secrets.learnCommand(seen.words, seen.env);
    // A relay that gets no answer in time starts the program anyway, so its output is buffered from this moment.
    const allClaimed = new Subject<never>();
    allClaimed.subscribe({ complete: () => this.#printing.delete(allClaimed) });
    const printed = tap<Uint8Array>(() => this.#printing.add(allClaimed));
    const streams = {
      stdout: backlog(seen.streams.stdout.pipe(printed)),
      stderr: backlog(seen.streams.stderr.pipe(printed)),
    };
    const input = readWhole(seen.streams.stdin);
    const news = from(understand(seen.words, seen)).pipe(
      concatMap((call) => {
        if (!call) seen.start("none");
        if (!call) return EMPTY;
        const claim = (stream: "stdout" | "stderr") =>
          seen.discarded.includes(stream) ? undefined : this.claims.open();
        const pieces = chunksOf(streams, call.driver.logsFirst?.(call.line, seen.env)).pipe(
          toPieces(this.context.settings.reading, {}, claim),
          finalize(() => allClaimed.complete()),
        );
        return this.#admit(call, seen, backlog(pieces), input);
      }),
      finalize(() => {
        allClaimed.complete();
        seen.release();
      }),
    );
    this.#calls.next(news);
  };

  /** Settles once the calls that have printed anything so far have had all their lines claimed. */
  readonly whenClaimed = (): Promise<unknown> => firstValueFrom(merge(...this.#printing), { defaultValue: 0 });

  /** To be called when the script has exited, and no more calls can come. */
  finish(succeeded: boolean): void {
    this.sequel.finish(succeeded);
    this.#calls.complete();
  }

  #admit(call: Understood, seen: SeenCall, pieces: Observable<Piece>, input: Input): Observable<DeployNews> {
    try {
      const admitted = admit(call, this.context);
      return call.purpose === "unknown"
        ? this.#noteUnseen(admitted, seen)
        : this.#follow(admitted, seen, pieces, input);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.count++;
      this.refusal ??= error;
      seen.refuse(error.message);
      return of({ is: "step", step: { time: undefined, changes: [{ kind: "doubt", message: error.message }] } });
    }
  }

  /** Notes when and where a plugin ran, so that the cluster can be asked what it wrote. */
  #noteUnseen({ access, scope, line }: Admitted, seen: SeenCall): Observable<never> {
    const { scheduler, told } = this.context.settings;
    const began = scheduler.now();
    const namespace = line.scope.namespace || told.namespace;
    const abandoned = this.sequel.ended.pipe(delay(LINGER_MS)).subscribe(() => seen.release());
    seen.start("none");
    return from(seen.exit).pipe(
      tap(() => {
        abandoned.unsubscribe();
        if (!access) return;
        const way = access instanceof Error || !namespace ? access : { ...access, namespace };
        const place = { access: way, namespaceKnown: true, clusterKnown: true, began };
        this.unseen.push({
          place,
          scope: { ...scope, release: undefined },
          ended: scheduler.now(),
          named: !!namespace,
        });
      }),
      ignoreElements(),
    );
  }

  #follow(call: Admitted, seen: SeenCall, pieces: Observable<Piece>, input: Input): Observable<DeployNews> {
    const { context, sequel } = this;
    const { line, driver, purpose } = call;
    const side = ++this.count;
    sequel.began.next();
    const piped = !!driver.readsInput?.(line);
    if (piped) seen.start("all");
    const wantsForecast = context.settings.plan !== false;
    const prepared = prepare(call, { input: piped ? input : undefined, wantsForecast }, context);
    const onlyWaits = purpose === "waits" || purpose === "awaits-failure";
    const abandoned = sequel.ended.pipe(delay(onlyWaits ? 0 : LINGER_MS)).subscribe(() => seen.release());
    const exit = seen.exit.then((it): EventOf<"exit"> => ({ type: "exit", code: null, signal: null, ...it }));
    const learn = sequel.follow(call.scope, purpose);
    let interrupted = purpose === "awaits-failure" || purpose === "attaches";
    const interrupt = (): string | undefined => {
      if (interrupted) return undefined;
      interrupted = true;
      seen.interrupt();
      return `${line.tool} ${line.verb}`;
    };
    return from(prepared).pipe(
      concatMap((it) => {
        if (!piped) seen.start(purpose === "attaches" ? "none" : "output");
        return it.toNews(concat(pieces, exit), { side, interrupt, sequel: sequel.of(call.scope, seen.release) });
      }),
      tap(({ step }) => {
        for (const it of step.changes) if (it.kind === "add") this.objects.add(it.object);
        learn(step);
      }),
      finalize(() => abandoned.unsubscribe()),
    );
  }
}
