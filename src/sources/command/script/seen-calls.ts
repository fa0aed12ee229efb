import { concat, defer, delay, finalize, mergeAll, type Observable, Subject, Subscription, tap } from "rxjs";
import { backlog } from "../../../core/channel.js";
import { InputError } from "../../../core/limits.js";
import { transform } from "../../../core/transform.js";
import type { SeenCall } from "../../../io/stand-in/seen-call.js";
import { ObjectIndex, type ScopedRef } from "../../../kube/identity.js";
import type { EventOf } from "../../../mapping/event.js";
import type { DeployNews } from "../../cluster/news.js";
import type { UnseenWork } from "../../cluster/targets.js";
import type { Heard } from "../../log/decode.js";
import { parseCall, placeOf, type ToolCall } from "../call/call.js";
import type { Tolerates } from "../call/events.js";
import { prepare, readWhole } from "../call/follow.js";
import type { WrapperContext } from "../context.js";
import { chunksOf, type Piece, piecesOf } from "../reading.js";
import { Claims } from "./own-lines.js";
import { RestOfScript } from "./rest-of-script.js";

/** How long a call that changes something may go on in the background, once the script has ended. */
const LINGER_MS = 10_000;

/** Follows the calls that a script's stand-ins tell of. Each is a source of plans of its own, beside the others. */
export class SeenCalls {
  readonly #calls = new Subject<Observable<DeployNews>>();
  readonly #allEnded = new Subject<never>();
  /** The steps of them all, which end after {@link finish}. */
  readonly news = backlog(this.#calls.pipe(mergeAll())).pipe(finalize(() => this.#allEnded.complete()));
  readonly rest = new RestOfScript();
  /** The calls whose work only the cluster can show. */
  readonly unseen: UnseenWork[] = [];
  readonly claims = new Claims();
  /** The objects that they have acted on. */
  readonly objects = new ObjectIndex<ScopedRef>();
  /** How many have acted or were refused, plugins aside. */
  count = 0;

  constructor(private readonly context: WrapperContext) {}

  readonly add = (seen: SeenCall): void => {
    this.context.secrets.learnCommand(seen.words, seen.env);
    const lifetime = new Subscription(seen.release);
    const news = defer(() => this.#follow(seen, lifetime)).pipe(mergeAll());
    this.#calls.next(news.pipe(finalize(() => lifetime.unsubscribe())));
  };

  /** Of the script's output, gives the lines that no seen call printed, and `seen-call` wherever one shows that it went on. */
  readonly ownLines = transform<Piece, Heard>((emit, subscription) => {
    let unreadable: Heard | undefined;
    subscription.add(this.rest.callBegan.subscribe(() => emit({ type: "seen-call" })));
    return {
      next: (piece) => {
        if ("type" in piece) unreadable ??= piece;
        else emit(this.claims.take(piece) ? { type: "seen-call" } : piece);
      },
      // A script may print an archive. That matters only if the verdict rests on what it prints.
      end: () => unreadable && this.count === 0 && emit(unreadable),
    };
  });

  /** To be called when the script has exited, and no more calls can come. The result completes once all have ended. */
  finish(succeeded: boolean): Observable<never> {
    this.rest.ended.next(succeeded);
    this.#calls.complete();
    return this.#allEnded;
  }

  async #follow(seen: SeenCall, lifetime: Subscription): Promise<Observable<DeployNews> | DeployNews[]> {
    const { context, rest } = this;
    const { settings } = context;
    // A relay that gets no answer in time starts the program anyway, so its streams are kept from this moment.
    const claim = this.claims.open(seen);
    lifetime.add(claim.close);
    const streams = { stdout: backlog(seen.streams.stdout), stderr: backlog(seen.streams.stderr) };
    const stdin = readWhole(seen.streams.stdin);

    const call = await parseCall(seen.words, seen, settings);
    if (!call) {
      seen.start("none");
      return [];
    }
    const { line, driver, purpose, scope } = call;
    const chunks = chunksOf(streams, driver.logsFirst?.(line, seen.env));
    const pieces = backlog(piecesOf(chunks, settings.reading, claim.add).pipe(finalize(claim.close)));
    const onlyWaits = purpose === "waits" || purpose === "awaits-failure";
    lifetime.add(rest.ended.pipe(delay(onlyWaits ? 0 : LINGER_MS)).subscribe(seen.release));
    if (call.mismatch instanceof InputError) return this.#refuse(call.mismatch, seen);
    if (purpose === "unknown") return this.#followPlugin(call, seen);

    let mayInterrupt = purpose !== "awaits-failure" && purpose !== "attaches";
    const interrupt = (): string | undefined => {
      if (!mayInterrupt) return undefined;
      mayInterrupt = false;
      seen.interrupt();
      return call.name;
    };
    const tolerates: Tolerates = (error, terms) => {
      // The script cannot go on while its call is kept waiting.
      seen.release();
      return rest.tolerates(error, terms, scope);
    };
    const side = ++this.count;
    rest.callBegan.next();
    const wantsForecast = settings.plan !== false;
    const input = driver.readsInput?.(line) ? stdin : undefined;
    if (input) seen.start("all");
    const toNews = await prepare(call, { side, input, wantsForecast, interrupt, tolerates }, context);
    if (!input) seen.start(purpose === "attaches" ? "none" : "output");

    const exit = seen.exit.then((it): EventOf<"exit"> => ({ type: "exit", code: null, signal: null, ...it }));
    const noteWrites = purpose === "rehearses" || purpose === "marks" ? undefined : rest.noteWrites(scope);
    return toNews(concat(pieces, exit)).pipe(
      tap(({ step }) => {
        for (const it of step.changes) if (it.kind === "add") this.objects.add(it.object);
        noteWrites?.(step);
      }),
    );
  }

  #refuse(error: InputError, seen: SeenCall): DeployNews[] {
    this.count++;
    this.context.refusal ??= error;
    seen.start({ refusal: error.message });
    return [{ is: "step", step: { time: undefined, changes: [{ kind: "doubt", message: error.message }] } }];
  }

  /** Notes when and where a plugin ran, so that the cluster can be asked what it wrote, and whether it failed. */
  async #followPlugin({ access, scope, line, name }: ToolCall, seen: SeenCall): Promise<DeployNews[]> {
    const { scheduler, stated } = this.context.settings;
    const began = scheduler.now() - seen.ageMs();
    seen.start("none");
    const code = (await seen.exit)?.code;
    const namespace = line.scope.namespace || stated.namespace;
    const place = access && placeOf(access, began, namespace);
    if (place)
      this.unseen.push({ place, scope: { ...scope, release: undefined }, ended: scheduler.now(), named: !!namespace });
    seen.release();
    if (code) await this.rest.tolerates(`${name} exited with code ${code}`, {}, scope);
    return [];
  }
}
