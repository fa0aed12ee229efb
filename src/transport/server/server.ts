import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Observable } from "rxjs";
import { InputError } from "../../core/limits.js";
import { SCHEMAS, type SchemaName } from "../../report/forms.js";
import { type Annotated, completeInfo, DEFAULT_MAX_RUNS, expendable, type RunInfo } from "../../report/run.js";
import { type RunArchive, runSummaryOf } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { type AccessOptions, restrict } from "./access.js";
import { pageDocument } from "./document.js";
import { Feed } from "./feed.js";
import { selectRuns } from "./list.js";

/** The bundle of `src/outputs/page/main.tsx`, put in by the build. */
declare const PAGE_SCRIPT: string;

/** Options of {@link createReportServer}. */
export interface ReportServerOptions extends AccessOptions {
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

const NO_SCRIPT = "<noscript>This page needs JavaScript. The same reports are at api/runs.</noscript>";

/** Makes a handler that listens on nothing by itself. */
export function createReportServer(options: ReportServerOptions = {}): ReportServer {
  return serverFor(options);
}

/** What the CLI's servers have over the library's. */
interface Role {
  /** For `serve`: it supplies the list of runs, and has a run added when that is asked for. */
  archive?: RunArchive;
  /** For `--serve`: no second run will be added. */
  single?: true;
}

export function serverFor(options: ReportServerOptions, { archive, single }: Role = {}): ReportServer {
  const { maxSubscribers = 2000, maxRuns = DEFAULT_MAX_RUNS, heartbeatMs = 15_000 } = options;
  const feeds = new Map<string, Feed>();

  const drop = (feed: Feed | undefined): void => {
    feed?.drop();
    if (feed && feeds.get(feed.info.id) === feed) feeds.delete(feed.info.id);
  };
  const status: RunArchive["status"] = () => archive?.status() ?? { current: true, single };
  const feedOf = async (id: string): Promise<Feed> => {
    if (!feeds.has(id)) await archive?.recall(id);
    const [feed, { current, reason }] = [feeds.get(id), status()];
    if (feed) return feed;
    throw current ? new HTTPException(404, { message: "no such run" }) : new HTTPException(503, { message: reason });
  };

  const app = new Hono();
  restrict(app, options);
  app.use("/api/*", (context, next) => {
    context.header("cache-control", "no-store, no-transform");
    context.header("x-content-type-options", "nosniff");
    context.header("x-current", String(status().current));
    return next();
  });

  app.get("/", (context) => {
    const { html, policy } = pageDocument(PAGE_SCRIPT, NO_SCRIPT, "self");
    return context.body(html, 200, { "content-type": "text/html; charset=utf-8", "content-security-policy": policy });
  });
  app.get("/api/status", (context) => context.json(status()));
  app.get("/api/runs", async (context) => {
    const id = context.req.query("id");
    if (id && !feeds.has(id)) await archive?.recall(id);
    const runs = archive?.summaries() ?? [...feeds.values()].map((it) => runSummaryOf(it.info, it.latest, it.ended));
    const { selected, total } = selectRuns(runs, context.req.query(), maxRuns);
    return context.json(selected, 200, { "x-total-count": String(total) });
  });
  app.get("/api/runs/:id", async (context) => {
    const { latest } = await feedOf(context.req.param("id"));
    const schema = context.req.query("schema") ?? "full";
    if (Object.hasOwn(SCHEMAS, schema)) return context.json(SCHEMAS[schema as SchemaName](latest));
    throw new InputError(`schema must be one of ${Object.keys(SCHEMAS).join(", ")}`);
  });
  app.get("/api/runs/:id/events", async (context) => {
    const feed = await feedOf(context.req.param("id"));
    const subscribers = [...feeds.values()].reduce((sum, { listeners }) => sum + listeners.size, 0);
    if (subscribers >= maxSubscribers)
      throw new HTTPException(503, { message: `the limit of ${maxSubscribers} subscribers is reached` });
    const { method, signal } = context.req.raw;
    const events = method === "HEAD" ? null : feed.events(heartbeatMs, signal, "clock" in context.req.query());
    return context.newResponse(events, 200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
  });
  app.notFound((context) => context.json({ error: "no such route" }, 404));
  app.onError((error, context) => {
    const status = error instanceof HTTPException ? error.status : error instanceof InputError ? 400 : 500;
    return context.json({ error: error.message }, status, status === 503 ? { "retry-after": "5" } : {});
  });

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
