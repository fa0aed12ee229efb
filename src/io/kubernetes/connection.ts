import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { catchError, concat, concatMap, type Observable, retry, take, takeWhile, throwError, timer } from "rxjs";
import type { ZodType } from "zod";
import { fromChannel } from "../../core/channel.js";
import { parseJson } from "../../core/text.js";
import type { Access } from "./access.js";
import { type Credential, send } from "./transport.js";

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

const ANSWER_MS = 15_000;
/** The server is asked to end a watch sooner, so one that is silent for this long has been cut off. */
const WATCH_SILENCE_MS = 40_000;
const RETRIES = 10;
/** An HTTP date has whole seconds, so a smaller difference between the clocks cannot be told. */
const CLOCK_SLACK_MS = 2000;

/** Loads the official client first, so that no time limit is spent on that. It sends nothing yet. */
export async function connect(access: Access): Promise<Connection> {
  await import("#kube-config");
  return new Connection(access);
}

/**
 * Read-only access to an API server: it can send nothing but GET. Unsubscribing ends a request. One that the server asks
 * to have repeated later is repeated, up to ten times.
 */
export class Connection {
  #skew = 0;

  constructor(readonly access: Access) {}

  /** How far the server's clock is ahead of this machine's, in milliseconds, as far as its answers show it. */
  skew(): number {
    return this.#skew;
  }

  /** One answer's body. Errors with an {@link ApiError} if the server refuses. */
  text(path: string, metadataOnly?: boolean): Observable<string> {
    return this.#get(path, ANSWER_MS, metadataOnly && "PartialObjectMetadataList").pipe(concatMap(text), take(1));
  }

  /** A watch's body, as it comes. It starts with an empty piece once the server has agreed. */
  stream(path: string, metadataOnly?: boolean): Observable<Uint8Array> {
    return this.#get(path, WATCH_SILENCE_MS, metadataOnly && "PartialObjectMetadata").pipe(
      concatMap((response) => concat([new Uint8Array()], fromChannel<Uint8Array>(response), [undefined])),
      takeWhile((bytes) => bytes !== undefined),
    );
  }

  #get(path: string, timeout: number, form: string | false | undefined): Observable<IncomingMessage> {
    const { cluster, login } = this.access;
    const accept = form ? `application/json;as=${form};g=meta.k8s.io;v=v1` : "application/json, */*";
    const settings = { method: "GET", headers: { accept, ...login.headers }, timeout };
    const sendWith = (credential: Credential): Observable<IncomingMessage> =>
      send(cluster, cluster.server + path, settings, { ...login.fixed, ...credential }).pipe(
        concatMap(({ response, asked }) => {
          // The answer was dated at some time since the request. A busy machine may read it seconds later.
          const dated = Date.parse(response.headers.date ?? "");
          const difference = dated - Math.min(Math.max(dated, asked), Date.now());
          this.#skew = Math.abs(difference) > CLOCK_SLACK_MS ? difference : 0;
          return response.statusCode === 200 ? [response] : rejectRefusal(response);
        }),
      );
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
  }
}

async function rejectRefusal(response: IncomingMessage): Promise<never> {
  const { statusCode = 0, statusMessage, headers } = response;
  const seconds = /^\d+$/.exec(headers["retry-after"] ?? "")?.[0];
  const status = parseJson(await text(response).catch(() => "")) as { message?: unknown } | undefined;
  throw new ApiError(
    statusCode,
    typeof status?.message === "string" ? status.message : `${statusCode} ${statusMessage}`,
    seconds && (statusCode === 429 || statusCode >= 500) ? Number(seconds) * 1000 : undefined,
  );
}
