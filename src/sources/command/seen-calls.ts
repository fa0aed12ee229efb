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
  pipe,
  Subject,
  tap,
} from "rxjs";
import { backlog } from "../../core/channel.js";
import type { Stream } from "../../io/stand-in/protocol.js";
import type { SeenCall } from "../../io/stand-in/seen-call.js";
import type { ScopedRef } from "../../kube/identity.js";
import { ObjectIndex } from "../../kube/identity.js";
import type { Heard } from "../log/decode.js";
import type { Understood } from "./call.js";
import { prepare, understand, whole } from "./call.js";
import { Claims } from "./claims.js";
import type { PlacedStep, WrapperContext } from "./context.js";
import type { Piece } from "./output.js";
import { inOrder, outputReader } from "./output.js";

/** How long a call that changes something may go on in the background, once the script has ended. */
const LINGER_MS = 10_000;

/**
 * Scripts race `kubectl wait --for=condition=Failed` against `--for=condition=Complete`. That the first times out, or
 * is killed, is no failure.
 */
const FEARED = /^--for (?!.*=false$).*(?:fail|degraded|stalled)/;

const ignore = (): void => {};

function passOver(seen: SeenCall): Observable<never> {
  seen.start("none");
  return EMPTY;
}

/** Follows the calls that a script's stand-ins tell of. Each is a source of plans of its own, beside the others. */
export class SeenCalls {
  /** The steps of them all, which end after {@link finish}. */
  readonly steps: Observable<PlacedStep>;
  /** Emits as each call that acts begins. */
  readonly began = new Subject<void>();
  readonly claims = new Claims();
  /** The objects that they have acted on. */
  readonly objects = new ObjectIndex<ScopedRef>();
  count = 0;
  readonly #calls = new Subject<Observable<PlacedStep>>();
  /** Whether the script exited with 0, once it has. */
  readonly #ended = new AsyncSubject<boolean>();

  constructor(private readonly context: WrapperContext) {
    this.steps = backlog(this.#calls.pipe(mergeAll()));
  }

  readonly add = (seen: SeenCall): void => {
    // A relay that gets no answer in time starts the program anyway, so its output is buffered from this moment.
    const streams = { stdout: backlog(seen.streams.stdout), stderr: backlog(seen.streams.stderr) };
    const input = whole(seen.streams.stdin);
    const steps = from(understand(seen.words, seen)).pipe(
      concatMap((call) =>
        call ? this.#follow(call, { ...seen, streams: { ...seen.streams, ...streams } }, input) : passOver(seen),
      ),
      finalize(seen.release),
    );
    this.#calls.next(steps);
  };

  /** To be called when the script has exited, and no more calls can come. */
  finish(succeeded: boolean): void {
    this.#ended.next(succeeded);
    this.#ended.complete();
    this.#calls.complete();
  }

  #follow(call: Understood, seen: SeenCall, input: Promise<Uint8Array | undefined>): Observable<PlacedStep> {
    const { context } = this;
    const { line, driver } = call;
    const side = ++this.count;
    this.began.next();
    // Nothing is printed from here. What the user should see also comes in the script's own output, and what the script
    // sent to a file stays there.
    const reader = outputReader({ ...context.options, onDiagnostic: ignore, onPrompt: ignore, onWarning: ignore });
    const claim = (stream: Stream) => {
      const add = this.claims.open();
      return tap((it: Piece) => "type" in it || seen.discarded.includes(stream) || add(it));
    };
    const pieces = inOrder(
      seen.streams,
      (stream) => pipe(reader.toPieces, claim(stream)),
      driver.logsFirst?.(line, seen.env),
    );

    const piped = !!driver.readsInput?.(line);
    if (piped) seen.start("all");
    const prepared = prepare(
      call,
      { input: piped ? input : undefined, wantsForecast: context.options.plan !== false },
      context,
    );
    const onlyWaits = !!driver.onlyWaits?.(line);
    const abandoned = this.#ended.pipe(delay(onlyWaits ? 0 : LINGER_MS)).subscribe(() => seen.release());
    const feared = onlyWaits && FEARED.test(line.qualifier ?? "");
    const heard = concat(feared ? pieces.pipe(ignoreElements()) : pieces, this.#endOf(seen, onlyWaits, feared));
    return from(prepared).pipe(
      concatMap((it) => {
        if (!piped) seen.start("output");
        return it.toSteps(heard, reader);
      }),
      tap(({ changes }) => {
        for (const it of changes) if (it.kind === "add") this.objects.add(it.object);
      }),
      map((step) => ({ ...step, side })),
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
