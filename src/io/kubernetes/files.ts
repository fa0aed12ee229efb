import { readFileSync, statSync } from "node:fs";
import { InputError } from "../../core/limits.js";
import { describeSystemError } from "../system.js";

/** Whether an absolute path means something else to each process. */
export function isPerProcess(path: string): boolean {
  return /^\/(dev\/stdin$|dev\/fd\/|proc\/)/.test(path);
}

/**
 * Reads a file that a deploy command reads too, so never a pipe: that would take the command's input, or block.
 * `what` names it in an {@link InputError}, and `path` is absolute.
 */
export function readShared(what: string, path: string): Buffer {
  let cause = "it is a pipe, or otherwise not a regular file";
  try {
    if (path === "/dev/null" || (!isPerProcess(path) && statSync(path).isFile())) return readFileSync(path);
  } catch (error) {
    cause = describeSystemError(error);
  }
  throw new InputError(`cannot read the ${what} ${path}: ${cause}`);
}

/** In base64, what a kubeconfig gives as a path or in place. */
export function dataOf(what: string, path: string | undefined, data: string | undefined): string | undefined {
  return data || (path && readShared(what, path).toString("base64")) || undefined;
}
