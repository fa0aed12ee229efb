import { cleanLog } from "../../../kube/redact/index.js";
import type { Secrets } from "../../../kube/redact/values.js";

const LINES = 5;
/** Much more than those lines is kept, since a secret can start earlier. */
const KEPT_BYTES = 16 << 10;
/** What `set -x` prints has the values of the script's variables. */
const TRACE = /^\++ .*/gm;

/** The end of a script's standard error. Its standard output may hold anything, such as a Secret that it has read. */
export class LastLines {
  #kept = Buffer.alloc(0);

  readonly add = (bytes: Uint8Array): void => {
    this.#kept = Buffer.concat([this.#kept, bytes.subarray(-KEPT_BYTES)]).subarray(-KEPT_BYTES);
  };

  masked(secrets: Secrets): string[] {
    const text = this.#kept.toString();
    const whole = this.#kept.length < KEPT_BYTES ? text : text.replace(/^[^\n]*/, "");
    return cleanLog(secrets.mask(whole).replace(TRACE, ""), LINES);
  }
}
