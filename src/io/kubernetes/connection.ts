import { request as http, type IncomingMessage } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { catchError, concat, concatMap, defer, Observable, take, takeWhile, throwError } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import { parseJson } from "../../core/text.js";
import type { ChildOptions } from "../child.js";
import { type ClusterOptions, loadAccess } from "./credentials.js";
import type { Credential } from "./plugin.js";

/** An API server's refusal. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Whether the server refused with one of these status codes. */
export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

export interface RequestSettings {
  /** Leaves out all but each object's metadata. A Secret's data can still arrive, in its last-applied annotation. */
  metadataOnly?: boolean;
}

/** Read-only access to an API server: it can send nothing but GET. Unsubscribing ends a request. */
export interface Connection {
  /** The namespace of what names none. */
  readonly namespace: string;
  /** The server's clock, in milliseconds, as far as its answers show it. */
  now(): number;
  /** One answer's body. Errors with an {@link ApiError} if the server refuses. */
  text(path: string, settings?: RequestSettings): Observable<string>;
  /** A watch's body, as it comes. It starts with an empty piece once the server has agreed. */
  stream(path: string, settings?: RequestSettings): Observable<Uint8Array>;
}

const ANSWER_MS = 15_000;
/** The server is asked to end a watch sooner, so one that is silent for this long has been cut off. */
const WATCH_SILENCE_MS = 90_000;
/** An HTTP date has whole seconds, so a smaller difference between the clocks cannot be told. */
const CLOCK_SLACK_MS = 2000;

export async function connect(options: ClusterOptions & ChildOptions): Promise<Connection> {
  const { config, credential } = await loadAccess(options);
  // The server's URL may have a path, as behind Rancher.
  const base = config.getCurrentCluster()?.server.replace(/\/+$/, "") ?? "";
  let skew = 0;

  const send = (path: string, watch: boolean, { metadataOnly }: RequestSettings, { token, cert, key }: Credential) =>
    defer(async () => {
      const form = `application/json;as=PartialObjectMetadata${watch ? "" : "List"};g=meta.k8s.io;v=v1`;
      const headers = {
        accept: metadataOnly ? form : "application/json, */*",
        "user-agent": "kube-progress",
        ...(token && { authorization: `Bearer ${token}` }),
      };
      const timeout = watch ? WATCH_SILENCE_MS : ANSWER_MS;
      const settings: RequestOptions = { method: "GET", headers, timeout, cert, key };
      await config.applyToHTTPSOptions(settings);
      return settings;
    }).pipe(
      concatMap(
        (settings) =>
          new Observable<IncomingMessage>((subscriber) => {
            const request = (base.startsWith("http:") ? http : https)(base + path, settings, (response) => {
              const difference = Date.parse(response.headers.date ?? "") - Date.now();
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
    return credential.pipe(concatMap((it) => sendWith(it).pipe(catchError((error) => again(it, error)))));
  };

  return {
    namespace: options.namespace ?? config.getContextObject(config.currentContext)?.namespace ?? "default",
    now: () => Date.now() + skew,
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
  const { statusCode = 0, statusMessage } = response;
  const status = parseJson(await text(response).catch(() => "")) as { message?: unknown } | undefined;
  return new ApiError(
    statusCode,
    typeof status?.message === "string" ? status.message : `${statusCode} ${statusMessage}`,
  );
}
