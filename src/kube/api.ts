import * as z from "zod";

/** For fields of other systems' objects, where a missing or wrongly typed value is no reason to refuse the rest. */
export function loose<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return z.optional(schema).catch(undefined);
}

/** A nil slice marshals as null, or is left out. */
export function goSlice<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

/** Go writes an unset time as null, and some programs as "". */
export const looseTime = loose(z.iso.datetime({ offset: true }));

export const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: loose(z.string()),
  message: loose(z.string()),
  observedGeneration: loose(z.int()),
  lastTransitionTime: looseTime,
});
export type Condition = z.infer<typeof conditionSchema>;

export function conditionOf(conditions: readonly Condition[] | null | undefined, type: string): Condition | undefined {
  return conditions?.find((it) => it.type === type);
}

export function explain({ type, status, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(": ") || `${type} is ${status}`;
}

export function parseApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(0, slash)), version: apiVersion.slice(slash + 1) };
}
