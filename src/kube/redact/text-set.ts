/** Texts are found by their first so many characters, so none may be shorter. */
export const MIN_LENGTH = 8;
/** A shorter piece of a text is too likely to be there by chance. */
const MIN_OVERLAP = 4;
const HASH_BITS = 24;
const HASH_MASK = (1 << HASH_BITS) - 1;

/** Each character is shifted out after `MIN_LENGTH` more, so the hash rolls along a text. */
const roll = (hash: number, char: number): number =>
  ((hash << (HASH_BITS / MIN_LENGTH)) ^ (Math.imul(char, 0x9e3779b1) >>> 8)) & HASH_MASK;

/** Short texts that are all searched for in one pass, which takes about as long for thousands as for one. */
export class TextSet {
  readonly #texts = new Set<string>();
  /** The lengths of the texts, by the hash of their start. */
  readonly #lengths = new Map<number, number[]>();
  /** A bit for each key of `#lengths`, which is much faster to ask. */
  #starts: Uint8Array | undefined;

  protected add(text: string): void {
    if (text.length < MIN_LENGTH) return;
    let hash = 0;
    for (let i = 0; i < MIN_LENGTH; i++) hash = roll(hash, text.charCodeAt(i));
    const lengths = this.#lengths.get(hash) ?? [];
    if (!lengths.includes(text.length)) this.#lengths.set(hash, [...lengths, text.length]);
    this.#texts.add(text);
    this.#starts ??= new Uint8Array(1 << (HASH_BITS - 3));
    this.#starts[hash >> 3] = (this.#starts[hash >> 3] ?? 0) | (1 << (hash & 7));
  }

  get isEmpty(): boolean {
    return this.#texts.size === 0;
  }

  /** Where they occur, in order. Occurrences that touch or overlap are given as one. */
  protected find(text: string): [start: number, end: number][] {
    const found: [number, number][] = [];
    const starts = this.#starts;
    if (!starts) return found;
    for (let i = 0, hash = 0; i < text.length; i++) {
      hash = roll(hash, text.charCodeAt(i));
      if (((starts[hash >> 3] ?? 0) & (1 << (hash & 7))) === 0) continue;
      const start = i + 1 - MIN_LENGTH;
      for (const length of this.#lengths.get(hash) ?? []) {
        if (start < 0 || start + length > text.length || !this.#texts.has(text.slice(start, start + length))) continue;
        const last = found.at(-1);
        if (last && start <= last[1]) last[1] = Math.max(last[1], start + length);
        else found.push([start, start + length]);
      }
    }
    return found;
  }

  /** How many characters at the end of `text` are the start of one of them. It asks each, so it is for rare cases. */
  begunIn(text: string): number {
    return [...this.#texts].reduce((most, it) => Math.max(most, overlap(text, it)), 0);
  }

  /** How many characters at the start of `text` are the end of one of them. */
  protected endedIn(text: string): number {
    return [...this.#texts].reduce((most, it) => Math.max(most, overlap(it, text)), 0);
  }
}

/** The length of the longest end of `first` with which `second` starts. */
function overlap(first: string, second: string): number {
  const lead = second.slice(0, MIN_OVERLAP);
  if (lead.length < MIN_OVERLAP) return 0;
  for (let at = first.indexOf(lead, first.length - second.length); at >= 0; at = first.indexOf(lead, at + 1))
    if (second.startsWith(first.slice(at))) return first.length - at;
  return 0;
}
