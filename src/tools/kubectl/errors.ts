import { anyOf } from "../../core/text.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { groupOfKind, guessKind, kindOfResource, parseKind } from "../../kube/names.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { objectOf } from "../contract/dialect.js";

/** Errors that only a command that changes or waits prints. With several, kubectl drops the `error: ` of each. */
export const ERROR_FORMS: string = anyOf([
  /error when (?:creating|deleting|patching|replacing|applying patch|retrieving current configuration)/,
  /resource mapping not found for name|unable to (?:recognize|decode) "|the namespace from the provided object "/,
  /error validating "|error parsing \S{1,512}: |the path ".{1,4096}" does not exist|error reading \[/,
  /(?<=error: )error reading \S{1,512}: no such file or directory$/,
  /no objects passed to |Apply failed with \d|from \S{1,253}: cannot use generate name|resource name may not be empty/,
  /must build at directory|accumulating resources|unable to find one of 'kustomization/,
  /failed to create (?!.{0,64}(?:container|sandbox|task|client|listener))[a-z ]{1,40}:? [\w.-]{1,320} (?:"|is forbidden)/,
  /failed to patch \w{1,16} update to pod template|unable to find container named "|Expected replicas to be \d/,
  /'\S{1,320}' already has a value \(|--overwrite is false but found/,
  /you cannot rollback a paused|unable to find specified revision \d|no rollout history found for/,
  /timed out waiting for the condition$|client rate limiter Wait returned an error|no matching resources found$/,
]).source;
const PAUSED = /\S{1,320} "\S{1,253}" can't restart paused/.source;
export const OWN_ERROR = new RegExp(
  `^(?:Error from server(?: \\(\\w{1,64}\\))?: |error: )?(?:${ERROR_FORMS}|${PAUSED})` +
    '|^The (?:request|\\w{1,128} "[^"]{0,512}") is invalid|^Error from server \\(AlreadyExists\\): ',
);
export const ERROR_CUES: readonly RegExp[] = [new RegExp(`^(?:Error from server|error: |The |${ERROR_FORMS})`), / "/];

/** The forms in which an error names its object. The last gives a kind or a resource, and says what is wrong. */
const PATCHED =
  /GroupVersionKind: "(?<apiVersion>[^",]{1,320}), Kind=(?<kind>\w{1,128})"\s{1,2}Name: "(?<name>[^"]{1,512})", Namespace: "(?<namespace>[^"]{0,63})"/;
const UNMAPPED =
  /^resource mapping not found for name: "(?<name>[^"]{1,512})" namespace: "(?<namespace>[^"]{1,63})?".{0,4096}? kind "(?<kind>\w{1,128})" in version "(?<apiVersion>[^"]{1,320})"/;
const REFUSED =
  /(?:^The|: {1,2}|pod template|create secret) ?([\w.-]{1,320}) "([^"]{1,512})" (is invalid|is forbidden|already exists|not found)/;

export const COMPLAINTS = {
  absent: /\(NotFound\)|[:"] not found$|no matching resources found/,
  present: /" already exists$|already has a value \(|--overwrite is false/,
  late: /timed out waiting|context deadline exceeded|rate limiter Wait/,
};
const SUBJECT = /([\w.-]{1,320}) "([^"]{1,512})" (?:already exists|not found)$/;

export function subjectOf(error: string): Identifier | undefined {
  const [, resource, name] = SUBJECT.exec(error.slice(-1024)) ?? [];
  return resource && name ? { ...guessKind(resource), name } : undefined;
}

export function readKubectlError(text: string): ApplierEvent {
  const producer = "kubectl";
  const error = text.replace(/^error: /, "");
  const deleting = error.includes("error when deleting");
  const identifier = objectIn(error, deleting);
  if (!identifier) return { type: "error", producer, error, fatal: false };
  return { type: deleting ? "delete" : "apply", producer, identifier, operation: "Failed", error };
}

/** The object that an error is about. Many name only a file. */
function objectIn(error: string, deleting: boolean): Identifier | undefined {
  const exact = (PATCHED.exec(error) ?? UNMAPPED.exec(error))?.groups;
  if (exact) {
    const { apiVersion = "", kind = "", name = "", namespace } = exact;
    return { kind, name, namespace, ...parseApiVersion(apiVersion) };
  }
  const [, subject = "", name = "", complaint] = REFUSED.exec(error) ?? [];
  if (complaint === "is invalid") {
    const { group, kind } = kindOfResource(subject) ?? parseKind(subject);
    return { group: group || (groupOfKind(kind) ?? ""), kind, name };
  }
  // What a create does not find is the object's namespace, not the object.
  if (complaint === "not found" && !deleting && !error.includes("when replacing")) return undefined;
  const resource = kindOfResource(subject);
  return resource && objectOf(resource, name);
}
