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

/** The images of a manifest that a live template lacks. */
export function missingImages(given: TemplateContent, live: TemplateContent): string[] {
  const isLive = (image: string): boolean =>
    live.images.some((it) => it === image || it.startsWith(`${image}@`) || it === `${image}:latest`);
  return given.images.filter((it) => !isLive(it));
}

/** Whether a live template has all the texts of a manifest. It has more, since the server fills in defaults. */
export function hasTexts(live: TemplateContent, given: TemplateContent): boolean {
  const texts = new Set(live.texts);
  return given.texts.every((it) => texts.has(it));
}
