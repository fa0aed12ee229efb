/** A command's word is not enough: a `kubectl` that adds flags of its own writes where we do not look. */
import { changedAt, type KubeObject, reportedAt } from "../objects.js";
import type { TemplateContent } from "../template.js";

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
  const isLive = (image: string): boolean =>
    live?.images.some((it) => it === image || it.startsWith(`${image}@`) || it === `${image}:latest`) ?? true;
  const image = given?.images.find((it) => !isLive(it));
  if (image) return `it does not have the image ${image}`;
  if (wrote === "no" || isWrittenSince(object, since) || object.metadata.managedFields.length === 0) return undefined;
  // Taking a field away dates no entry of `managedFields`, but the controller's answer does.
  if (wrote === "surely" && reportedAt(object) > since - SLACK_MS) return undefined;
  // A live template has more texts than its manifest, since the server fills in defaults.
  const texts = new Set(live?.texts);
  const differs = wrote === "surely" || (live && given?.texts.some((it) => !texts.has(it)));
  return differs ? "it has not been written since the command began" : undefined;
}

export function isWrittenSince(object: KubeObject, since: number): boolean {
  return changedAt(object) > since - SLACK_MS;
}
