import * as z from "zod";
import { causeOf } from "../../kube/causes/cause.js";
import { toCause } from "../../kube/finding.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import { surroundingsOf } from "../../kube/surroundings.js";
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
  const finding = object && causeOf(object, surroundingsOf(generated, []));
  return finding && toCause(finding);
}
