/** A command's word is not enough: a `kubectl` that adds flags of its own writes where we do not look. */
import { changedAt, type KubeObject, reportedAt } from "../objects.js";
import { hasTexts, missingImages, type TemplateContent } from "../template.js";

/** What a command says that it did to an object. */
export interface ClaimedWrite {
  /** When the command began, in milliseconds. */
  since: number;
  /**
   * `surely`: the server has changed the object. `perhaps`: a write that changes nothing leaves no trace, and kubectl
   * calls it `configured` all the same. `no`: it was as it should be already.
   */
  wrote: "surely" | "perhaps" | "no";
  /** The pod template that it was given, if that is known. */
  given?: TemplateContent;
}

/** The server's times are cut to the second, and its clock may be up to a second behind unnoticed. */
const SLACK_MS = 2000;

/** Why a live object is not what the command says that it wrote, if it is not. */
export function whyUnwritten(object: KubeObject, { since, wrote, given }: ClaimedWrite): string | undefined {
  const live = object.template?.content;
  const [image] = given && live ? missingImages(given, live) : [];
  if (image) return `it does not have the image ${image}`;
  if (wrote === "no" || isWrittenSince(object, since) || object.metadata.managedFields.length === 0) return undefined;
  // Taking a field away dates no entry of `managedFields`, but the controller's answer does.
  if (wrote === "surely" && reportedAt(object) > since - SLACK_MS) return undefined;
  const differs = wrote === "surely" || (given && live && !hasTexts(live, given));
  return differs ? "it has not been written since the command began" : undefined;
}

export function isWrittenSince(object: KubeObject, since: number): boolean {
  return changedAt(object) > since - SLACK_MS;
}
