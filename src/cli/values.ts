/** Reads the values of flags. */
import { InvalidArgumentError } from "commander";
import { LONGEST_TIMER_MS } from "../core/time.js";

export function port(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Give a port number. Other arguments go before this flag.");
  return Number(text);
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function labels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError("Give KEY=VALUE, such as service=shop.");
  return { ...earlier, [key]: value };
}

export function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Give a number above 0.");
  return Number(text);
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Milliseconds, from `90`, `90s` or `1m30s`. */
export function duration(text: string): number {
  const parts = [...(/^[\d.]+$/.test(text) ? `${text}s` : text).matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)|./g)];
  const ms = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
  if (parts.length === 0 || !(ms <= LONGEST_TIMER_MS))
    throw new InvalidArgumentError("Give a time such as 30s or 1m30s, up to 596h.");
  return ms;
}
