import type { Identifier } from "../../kube/identity.js";
import { guessKind, parseKind } from "../../kube/names.js";
import { identify } from "./debug-lines.js";

/** An object that Helm's error names, and what it says of it. */
export interface Blamed {
  identifier: Identifier;
  /** Whether its wait failed, rather than its apply. */
  wait: boolean;
  timedOut?: boolean;
  message: string;
}

/** Errors that only Helm prints. Its others start with a plain `Error: `. */
export const HELM_ERROR =
  /^Error: (?:(?:UPGRADE|INSTALLATION) FAILED: |uninstall: |uninstallation completed with|release \S{1,64} failed, and has been|failed (?:pre|post)-(?:install|upgrade|delete): |an error occurred while (?:rolling back|uninstalling) the release)/;

/** The release that an error names. Most name none. */
export function releaseIn(error: string): string | undefined {
  return /\brelease ([\w.-]{1,64}) failed, and has been|"([\w.-]{1,64})" has no deployed releases/
    .exec(error)
    ?.slice(1)
    .find(Boolean);
}

export const TIMED_OUT = /context deadline exceeded|timed out waiting for the condition/;

type Form = [pattern: RegExp, read: (...parts: string[]) => Omit<Blamed, "message"> & { message?: string }];

const FORMS: Form[] = [
  [
    /resource (\w+)\/([\w-]*)\/(\S+) not ready\. status: (\w+), message: (.*)/,
    (kind, namespace, name, status, message) => ({
      identifier: identify(kind, name, namespace),
      wait: true,
      timedOut: status !== "Failed",
      message,
    }),
  ],
  [
    /resource not ready, name: (\S+), kind: (\w+), status: (\w+)/,
    (name, kind, status) => ({ identifier: identify(kind, name), wait: true, timedOut: status !== "Failed" }),
  ],
  [
    /\b(job|pod) (\S+) failed\b.*/,
    (kind, name) => ({ identifier: { ...parseKind(kind === "job" ? "job.batch" : kind), name }, wait: true }),
  ],
  [
    /cannot patch "([^"]+)" with kind (\w+): (.*)/,
    (name, kind, message) => ({ identifier: identify(kind, name), wait: false, message }),
  ],
  [
    /(?:failed for|while applying) object ([\w-]*)\/(\S+) (\S+), Kind=(\w+): (.*)/,
    (namespace, name, apiVersion, kind, message) => ({
      identifier: identify(kind, name, namespace, apiVersion),
      wait: false,
      message,
    }),
  ],
  [
    /(\w+) "([^"]+)" in namespace "([^"]*)" exists and cannot be imported.*/,
    (kind, name, namespace) => ({ identifier: identify(kind, name, namespace), wait: false }),
  ],
  [
    /resource mapping not found for name: "([^"]+)" .*? kind "(\w+)" in version "([^"]+)"/,
    (name, kind, apiVersion) => ({ identifier: identify(kind, name, undefined, apiVersion), wait: false }),
  ],
  [
    /\b([A-Z]\w*)(?:\.([\w.-]+))? "([^"]+)" is invalid: .*/,
    (kind, group, name) => ({ identifier: { ...identify(kind, name), ...(group && { group }) }, wait: false }),
  ],
  [
    /\b([a-z]+s(?:\.[\w.-]+)?) "([^"]+)" (?:is forbidden: .*|already exists)/,
    (resource, name) => ({ identifier: { ...guessKind(resource), name }, wait: false }),
  ],
];

/** The objects that an error names. Helm joins its errors with `&&`, or gives each a line. */
export function objectsIn(error: string): Blamed[] {
  return error.split(/\n| && /).flatMap((part) => {
    for (const [pattern, read] of FORMS) {
      const found = pattern.exec(part.slice(0, 4096));
      if (found) return { message: found[0], ...read(...found.slice(1)) };
    }
    return [];
  });
}
