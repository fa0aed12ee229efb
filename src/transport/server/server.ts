import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import type { Observable } from "rxjs";
import { InputError } from "../../core/limits.js";
import { SCHEMAS, type SchemaName } from "../../report/forms.js";
import {
  type Annotated,
  completeInfo,
  DEFAULT_MAX_RUNS,
  expendable,
  type RunInfo,
  type ServerStatus,
} from "../../report/run.js";
import { type RunArchive, runSummaryOf } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { checkHost, checkToken } from "./access.js";
import { eventStream } from "./events.js";
import { Feed } from "./feed.js";
import { selectRuns } from "./list.js";
import { pageResponse } from "./page.js";

/** Options of {@link createReportServer}. */
export interface ReportServerOptions {
  /** Required of every API request, as `Authorization: Bearer`. */
  token?: string;
  /** Host names to answer to, besides loopback. With a token and none of these, any. */
  allowedHosts?: readonly string[];
  /** Origins whose pages may read the API. Default: none. */
  allowedOrigins?: readonly string[];
  /** Past this many event streams, a new one gets 503. Default: 2,000. */
  maxSubscribers?: number;
  /** Past this many runs, the oldest is dropped, ended ones first. Default: 100. */
  maxRuns?: number;
  /** Default: 15,000. */
  heartbeatMs?: number;
}

/** Serves runs as JSON, as Server-Sent Events and as a page. */
export interface ReportServer {
  /** The handler, for any server that speaks web-standard Request and Response. */
  fetch(request: Request): Promise<Response>;
  /**
   * Subscribes to a run's reports and serves them, in place of any run with the same id. A run that is replaced or
   * evicted is no longer served, but only `remove` unsubscribes from it. `speed` is that of a paced replay, for
   * the page's clock.
   */
  add(
    reports: Observable<ProgressReport>,
    info?: RunInfo & Annotated & { speed?: number },
  ): { id: string; remove(): void };
}

const RETRY_SOON = { "retry-after": "5" };

/** Makes a handler that listens on nothing by itself. */
export function createReportServer(options: ReportServerOptions = {}): ReportServer {
  return serverFor(options);
}

/** What the CLI's servers have over the library's. */
export interface Role {
  /** For `serve`: it supplies the list of runs, and has a run added when that is asked for. */
  archive?: RunArchive;
  /** For `--serve`: no second run will be added. */
  single?: true;
}

export function serverFor(options: ReportServerOptions, { archive, single }: Role = {}): ReportServer {
  const {
    token,
    allowedHosts = [],
    allowedOrigins = [],
    maxSubscribers = 2000,
    maxRuns = DEFAULT_MAX_RUNS,
    heartbeatMs = 15_000,
  } = options;
  if (token?.trim() === "") throw new InputError("the token is empty");
  const feeds = new Map<string, Feed>();

  const drop = (feed: Feed | undefined): void => {
    feed?.drop();
    if (feed && feeds.get(feed.info.id) === feed) feeds.delete(feed.info.id);
  };
  const status = (): ServerStatus => archive?.status() ?? { current: true, single };
  const withFeed = (respond: (context: Context, feed: Feed) => Response) => async (context: Context) => {
    const id = context.req.param("id") ?? "";
    if (!feeds.has(id)) await archive?.recall(id);
    const [feed, { current, reason }] = [feeds.get(id), status()];
    if (feed) return respond(context, feed);
    return current ? context.json({ error: "no such run" }, 404) : context.json({ error: reason }, 503, RETRY_SOON);
  };

  const app = new Hono();
  app.use(checkHost(allowedHosts, token !== undefined));
  if (allowedOrigins.length > 0) {
    app.use(
      "/api/*",
      cors({
        origin: allowedOrigins.includes("*") ? "*" : [...allowedOrigins],
        allowMethods: ["GET"],
        exposeHeaders: ["x-total-count", "x-current"],
      }),
    );
  }
  if (token) app.use("/api/*", checkToken(token));
  app.use("/api/*", (context, next) => {
    context.header("cache-control", "no-store, no-transform");
    context.header("x-content-type-options", "nosniff");
    context.header("x-current", String(status().current));
    return next();
  });

  app.get("/", pageResponse);
  app.get("/api/status", (context) => context.json(status()));
  app.get("/api/runs", async (context) => {
    const id = context.req.query("id");
    if (id && !feeds.has(id)) await archive?.recall(id);
    const runs = archive?.summaries() ?? [...feeds.values()].map((it) => runSummaryOf(it.info, it.latest, it.ended));
    const { selected, total } = selectRuns(runs, context.req.query(), maxRuns);
    return context.json(selected, 200, { "x-total-count": String(total) });
  });
  app.get(
    "/api/runs/:id",
    withFeed((context, { latest }) => {
      const schema = context.req.query("schema") ?? "full";
      if (Object.hasOwn(SCHEMAS, schema)) return context.json(SCHEMAS[schema as SchemaName](latest));
      return context.json({ error: `schema must be one of ${Object.keys(SCHEMAS).join(", ")}` }, 400);
    }),
  );
  app.get(
    "/api/runs/:id/events",
    withFeed((context, feed) => {
      const subscribers = [...feeds.values()].reduce((sum, { listeners }) => sum + listeners.size, 0);
      if (subscribers >= maxSubscribers)
        return context.json({ error: `the limit of ${maxSubscribers} subscribers is reached` }, 503, RETRY_SOON);
      const { method, signal } = context.req.raw;
      const clocked = context.req.query("clock") !== undefined;
      const headers = { "content-type": "text/event-stream", "x-accel-buffering": "no" };
      return context.newResponse(
        method === "HEAD" ? null : eventStream(feed, heartbeatMs, signal, clocked),
        200,
        headers,
      );
    }),
  );
  app.notFound((context) => context.json({ error: "no such route" }, 404));
  app.onError((error, context) => context.json({ error: error.message }, error instanceof InputError ? 400 : 500));

  return {
    fetch: async (request) => app.fetch(request),
    add(reports, given = {}) {
      const { run = (reports as ReportStream).run } = given;
      const info = completeInfo(given, run);
      drop(feeds.get(info.id) ?? (feeds.size >= maxRuns && !archive ? expendable(feeds.values()) : undefined));
      const feed = new Feed(info, reports, { ...given, run });
      feeds.set(info.id, feed);
      return {
        id: info.id,
        remove() {
          drop(feed);
          feed.subscription.unsubscribe();
        },
      };
    },
  };
}
