import { fingerprint } from "../core/text.js";

/** What a pod template says, in a form that lets a manifest be compared with a live object, and that holds no value. */
export interface TemplateContent {
  /** Each image's last name and its tag, since an admission webhook may change its registry or add its digest. */
  images: string[];
  /** A fingerprint of each text in it, with its path. */
  texts: number[];
}

/** The server rewrites these: it respells quantities, drops empty texts, and reads YAML 1.1's words as booleans. */
const QUANTITY = /\.(?:resources|sizeLimit|divisor|overhead)\b/;
const NO_TEXT = /^(?:|y|n|yes|no|on|off|0\d+)$/i;

export function contentOf(template: unknown): TemplateContent {
  const content: TemplateContent = { images: [], texts: [] };
  const walk = (value: unknown, path: string): void => {
    if (Array.isArray(value)) for (const item of value) walk(item, path);
    else if (typeof value === "object") for (const key in value) walk(Object(value)[key], `${path}.${key}`);
    else if (typeof value !== "string" || NO_TEXT.test(value.trim()) || QUANTITY.test(path)) return;
    else if (/ontainers\.image$/.test(path)) content.images.push(value.replace(/^.*\/|(?<=:[^/@]+)@.*/g, ""));
    else content.texts.push(fingerprint(`${path}=${value}`));
  };
  walk(template, "");
  return content;
}

export function fingerprintsOf(template: unknown): { whole: number; pod: number } {
  return { whole: fingerprint(canonical(template)), pod: fingerprint(canonical(Object(template).spec)) };
}

/** A client's typed classes put the server's fields in an order of their own, and may drop a null. */
export function canonical(value: unknown): string {
  if (typeof value !== "object" || !value) return `${JSON.stringify(value)}`;
  const fields = Object.entries(value).flatMap(([key, it]) => (it == null ? [] : `${key}:${canonical(it)}`));
  return `{${fields.sort()}}`;
}

/**
 * A custom resource's template is stored as it was given, until its controller writes it back from Go's types. That
 * adds and drops empty values and respells quantities, so this gives a form that is the same before and after.
 */
export function normalised(value: unknown, path = ""): unknown {
  if (typeof value !== "object" || !value) return (QUANTITY.test(path) && amountOf(`${value}`)) || value || undefined;
  const fields = Object.entries(value).map(([key, it]) => [key, normalised(it, `${path}.${key}`)]);
  return fields.some(([, it]) => it !== undefined) ? Object.fromEntries(fields) : undefined;
}

/** `0.5` and `500m` are one amount, and so are `1Gi` and `1024Mi`. */
function amountOf(quantity: string): string | undefined {
  const [, digits, prefix, binary] = /^([\d.]+(?:e\d+)?)([mkKMGTPE]?)(i?)$/.exec(quantity) ?? [];
  const power = prefix === "m" ? -1 : " KMGTPE".indexOf(prefix?.toUpperCase() || " ");
  return digits && (Number(digits) * (binary ? 1024 : 1000) ** power).toPrecision(12);
}
