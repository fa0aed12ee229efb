import * as z from "zod";
import { causeOf, toCause } from "../../kube/causes/cause.js";
import { indexSurroundings } from "../../kube/causes/surroundings.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import type { Cause } from "../../report/schema.js";
import { objMetadata } from "./go-values.js";

const polledSchema = z.object({
  Identifier: objMetadata,
  Resource: z.looseObject({}),
  GeneratedResources: z.array(z.unknown()).nullish(),
});

/** A status event's `PollResourceInfo` holds the live object, and under it its ReplicaSets and their pods. */
function objectsIn(polled: unknown): KubeObject[] {
  const { data } = polledSchema.safeParse(polled);
  return data
    ? [readObject(data.Resource, data.Identifier), ...(data.GeneratedResources ?? []).flatMap(objectsIn)]
    : [];
}

/** Why the polled object is stuck, by those objects alone. With no clock, a crash is never taken to be long past. */
export function causeInPolled(polled: unknown): Cause | undefined {
  const [object, ...generated] = objectsIn(polled);
  const finding =
    object && causeOf(object, { ...indexSurroundings(generated, []), earlierRestarts: () => 0, now: Number.NaN });
  return finding && toCause(finding);
}
