import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { catchError, concat, concatMap, defer, Observable, retry, take, takeWhile, throwError, timer } from "rxjs";
import type { ZodType } from "zod";
import { fromChannel } from "../../core/channel.js";
import { parseJson } from "../../core/text.js";
import type { ChildOptions } from "../child.js";
import { type Access, type ClusterOptions, readAccess } from "./access.js";
import { type Credential, transportTo } from "./transport.js";

/** An API server's refusal. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    /** When to ask again, if it is busy or failing and says so. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** Whether the server refused with one of these status codes. */
export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Reads an answer's JSON. Its error quotes nothing, since the answer may hold a Secret. */
export function parsedBy<Shape>(schema: ZodType<Shape>): (body: string) => Shape {
  return (body) => {
    const { data } = schema.safeParse(parseJson(body));
    if (!data) throw new Error("the answer is not that of a Kubernetes API server");
    return data;
  };
}

export interface RequestSettings {
  /** Leaves out all but each object's metadata. A Secret's data can still arrive, in its last-applied annotation. */
  metadataOnly?: boolean;
}

/** Read-only access to an API server: it can send nothing but GET. Unsubscribing ends a request. */
export interface Connection {
  /** The namespace of what names none. */
  readonly namespace: string;
  /** How far the server's clock is ahead of this machine's, in milliseconds, as far as its answers show it. */
  skew(): number;
  /** One answer's body. Errors with an {@link ApiError} if the server refuses. */
  text(path: string, settings?: RequestSettings): Observable<string>;
  /** A watch's body, as it comes. It starts with an empty piece once the server has agreed. */
  stream(path: string, settings?: RequestSettings): Observable<Uint8Array>;
}

const ANSWER_MS = 15_000;
/** The server is asked to end a watch sooner, so one that is silent for this long has been cut off. */
const WATCH_SILENCE_MS = 40_000;
const RETRIES = 10;
/** An HTTP date has whole seconds, so a smaller difference between the clocks cannot be told. */
const CLOCK_SLACK_MS = 2000;

/** {@link connectTo} with the kubeconfig as it is now. */
export async function connect(options: ClusterOptions & ChildOptions): Promise<Connection> {
  const { kubeconfig, context, namespace } = options;
  return connectTo(readAccess({ kubeconfig, context, namespace }, options));
}

/** Sends nothing yet. A request that the server asks to have repeated later is repeated, up to ten times. */
export async function connectTo({ cluster, login, namespace }: Access): Promise<Connection> {
  const transport = await transportTo(cluster);
  let skew = 0;

  const send = (path: string, watch: boolean, { metadataOnly }: RequestSettings, credential: Credential) =>
    defer(() => {
      const form = `application/json;as=PartialObjectMetadata${watch ? "" : "List"};g=meta.k8s.io;v=v1`;
      const headers = {
        accept: metadataOnly ? form : "application/json, */*",
        ...login.headers,
      };
      const timeout = watch ? WATCH_SILENCE_MS : ANSWER_MS;
      return transport(cluster.server + path, { method: "GET", headers, timeout }, { ...login.fixed, ...credential });
    }).pipe(
      concatMap(
        (open) =>
          new Observable<IncomingMessage>((subscriber) => {
            const asked = Date.now();
            const request = open().on("response", (response) => {
              // The answer was dated at some time since the request. A busy machine may read it seconds later.
              const dated = Date.parse(response.headers.date ?? "");
              const difference = dated - Math.min(Math.max(dated, asked), Date.now());
              skew = Math.abs(difference) > CLOCK_SLACK_MS ? difference : 0;
              response.on("error", () => subscriber.error(new Error("the connection was lost")));
              if (response.statusCode === 200) subscriber.next(response);
              else refusalIn(response).then((error) => subscriber.error(error));
            });
            request.on("error", (error) => subscriber.error(error));
            request.on("timeout", () => subscriber.error(new Error("the API server does not answer")));
            request.end();
            return () => request.destroy();
          }),
      ),
    );

  const get = (path: string, watch: boolean, settings: RequestSettings = {}): Observable<IncomingMessage> => {
    const sendWith = (it: Credential) => send(path, watch, settings, it);
    // A token can expire on its way, or be revoked.
    const again = ({ renewed }: Credential, error: unknown) =>
      renewed && hasCode(error, 401) ? renewed.pipe(concatMap(sendWith)) : throwError(() => error);
    return login.credential.pipe(
      concatMap((it) => sendWith(it).pipe(catchError((error) => again(it, error)))),
      retry({
        count: RETRIES,
        delay: (error) => (error.retryAfterMs === undefined ? throwError(() => error) : timer(error.retryAfterMs)),
      }),
    );
  };

  return {
    namespace,
    skew: () => skew,
    text: (path, settings) =>
      get(path, false, settings).pipe(
        concatMap((response) => text(response)),
        take(1),
      ),
    stream: (path, settings) =>
      get(path, true, settings).pipe(
        concatMap((response) => concat([new Uint8Array()], fromChannel<Uint8Array>(response), [undefined])),
        takeWhile((bytes) => bytes !== undefined),
      ),
  };
}

async function refusalIn(response: IncomingMessage): Promise<ApiError> {
  const { statusCode = 0, statusMessage, headers } = response;
  const seconds = /^\d+$/.exec(headers["retry-after"] ?? "")?.[0];
  const status = parseJson(await text(response).catch(() => "")) as { message?: unknown } | undefined;
  return new ApiError(
    statusCode,
    typeof status?.message === "string" ? status.message : `${statusCode} ${statusMessage}`,
    seconds && (statusCode === 429 || statusCode >= 500) ? Number(seconds) * 1000 : undefined,
  );
}
