import type * as z from "zod";
import { parseApiVersion } from "../../kube/api.js";
import { type ObjectRef, refOf } from "../../kube/identity.js";
import { readSpec, type Spec } from "../../kube/object-schema.js";
import type { Finding } from "./finding.js";
import type { manifestSchema } from "./schema.js";

/** One object that the server wants applied or deleted. Nothing else of its manifest is kept. */
export interface Target {
  ref: ObjectRef;
  spec: Spec;
  /** Whether its live status will be reported. If not, only its presence can be tracked. */
  hasStatus: boolean;
  /** In a bundle, the name under which that status comes. */
  feedback?: string;
}

interface About {
  consumer: string;
  /** The UID of a resource, or the id of a bundle. */
  id: string;
  generation: string;
  deletion: boolean;
  time: string | undefined;
}

/** The server asks for something. */
export interface Request extends About {
  kind: "request";
  /** None if a bundle's deletion does not repeat them. */
  targets: Target[];
  /** Tells different content under one generation apart. */
  digest?: number;
  /** For a bundle, whose generations count up. */
  release?: "CreateRelease" | "UpdateRelease" | "DeleteRelease";
}

/** The agent answers. */
export interface Answer extends About {
  kind: "answer";
  /** Higher is newer. */
  order: bigint | undefined;
  /** When the live object was made. */
  createdAt?: string;
  /** Nothing if it says nothing of this target. */
  findingFor(target: Target, ordinal: number): Finding | undefined;
}

/** What both of Maestro's protocols come down to. */
export type Signal = Request | Answer;

export function targetOf({ apiVersion, kind, metadata, spec }: z.infer<typeof manifestSchema>): Target {
  const ref = refOf({ ...parseApiVersion(apiVersion), kind, name: metadata.name, namespace: metadata.namespace ?? "" });
  return { ref, spec: readSpec(spec), hasStatus: true };
}

export function isOlder(order: Answer["order"], than: Answer["order"]): boolean {
  return order !== undefined && than !== undefined && order < than;
}
