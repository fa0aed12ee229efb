import type { Identifier } from "../../kube/identity.js";
import { identify } from "./debug-lines.js";

/** An object that Helm's error names, and what it says of it. */
export interface Blamed {
  identifier: Identifier;
  /** Whether its wait failed, rather than its apply. */
  wait: boolean;
  reason: "Timeout" | "Error";
  message: string;
}

/** Errors that only Helm prints. Its others start with a plain `Error: `. */
export const HELM_ERROR =
  /^Error: (?:(?:UPGRADE|INSTALLATION) FAILED: |uninstall: |uninstallation completed with|release \S{1,64} failed, and has been|failed (?:pre|post)-(?:install|upgrade|delete): |an error occurred while (?:rolling back|uninstalling) the release)/;

/** The release that an error names. Most name none. */
export function releaseIn(error: string): string | undefined {
  const found = /\brelease ([\w.-]{1,64}) failed, and has been|"([\w.-]{1,64})" has no deployed releases/.exec(error);
  return found?.[1] ?? found?.[2];
}

export const TIMED_OUT = /context deadline exceeded|timed out waiting for the condition/;

/** Their groups are those of {@link identify}. A form with a `status` is about a wait. With no `message`, all of it is. */
const FORMS = [
  /resource (?<kind>\w+)\/(?<namespace>[\w-]*)\/(?<name>\S+) not ready\. status: (?<status>\w+), message: (?<message>.*)/,
  /resource not ready, name: (?<name>\S+), kind: (?<kind>\w+), status: (?<status>\w+)/,
  /\b(?<resource>job|pod) (?<name>\S+) (?<status>failed)\b.*/,
  /cannot patch "(?<name>[^"]+)" with kind (?<kind>\w+): (?<message>.*)/,
  /(?:failed for|while applying) object (?<namespace>[\w-]*)\/(?<name>\S+) (?<apiVersion>\S+), Kind=(?<kind>\w+): (?<message>.*)/,
  /(?<kind>\w+) "(?<name>[^"]+)" in namespace "(?<namespace>[^"]*)" exists and cannot be imported.*/,
  /resource mapping not found for name: "(?<name>[^"]+)" .*? kind "(?<kind>\w+)" in version "(?<apiVersion>[^"]+)"/,
  /\b(?<kind>[A-Z]\w*)(?:\.(?<group>[\w.-]+))? "(?<name>[^"]+)" is invalid: .*/,
  /\b(?<resource>[a-z]+s(?:\.[\w.-]+)?) "(?<name>[^"]+)" (?:is forbidden: .*|already exists)/,
];

/** The objects that an error names. Helm joins its errors with `&&`, or gives each a line. */
export function objectsIn(error: string): Blamed[] {
  return error.split(/\n| && /).flatMap((part) => {
    for (const form of FORMS) {
      const found = form.exec(part.slice(0, 4096));
      if (!found?.groups) continue;
      const { status, message = found[0] } = found.groups;
      const reason = status && status.toLowerCase() !== "failed" ? "Timeout" : "Error";
      return { identifier: identify(found.groups), wait: !!status, reason, message };
    }
    return [];
  });
}
