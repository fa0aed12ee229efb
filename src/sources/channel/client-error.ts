import { parseJson } from "../../core/text.js";
import { messageOf } from "../../core/warning.js";

/** How `@kubernetes/client-node` words a refusal. The body is JSON, or a JSON string that holds JSON. */
const API_EXCEPTION = /HTTP-Code: (\d+)\nMessage: .*\nBody: (.*)\nHeaders: .*/;

/** The text of an error. Of a Kubernetes client's, only the server's message is kept, without its body or headers. */
export function serverMessageOf(error: unknown): string {
  const parse = (it: unknown): unknown => (typeof it === "string" ? parseJson(it) : it);
  return messageOf(error).replace(API_EXCEPTION, (_, code: string, body: string) => {
    const { message } = Object(parse(parse(body)));
    return typeof message === "string" && message ? message : `the server answered with status ${code}`;
  });
}
