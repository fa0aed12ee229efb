/** The bytes of `a`, then those of `b`. */
export function joinBytes(a: Uint8Array, b: Uint8Array): Uint8Array {
  // A short `b` is copied, since it will be held and its owner may reuse it.
  if (a.length === 0 && b.length >= 4) return b;
  const both = new Uint8Array(a.length + b.length);
  both.set(a);
  both.set(b, a.length);
  return both;
}
