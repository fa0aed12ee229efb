/**
 * A token as it goes into `Authorization: Bearer`. A header loses the spaces around it and holds only Latin-1, so a
 * token with other letters goes as its UTF-8 bytes, which is what curl sends.
 */
export function headerForm(token: string): string {
  return /[^\0-\xff]/.test(token) ? asBytes(token.trim()) : token.trim();
}

export function asBytes(text: string): string {
  return String.fromCharCode(...new TextEncoder().encode(text));
}
