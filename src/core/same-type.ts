/** With every field present and writable, and unions of strings as they are, so that no difference can hide. */
type Filled<T> = T extends string ? T : T extends object ? { -readonly [Key in keyof T]-?: Filled<T[Key]> } : T;

type Mutual<A, B> = [A, B] extends [B, A] ? true : false;

/** `true satisfies SameType<A, B>` compiles only while the two have the same fields, of the same types, at any depth. */
export type SameType<A, B> = Mutual<A, B> extends true ? Mutual<Filled<A>, Filled<B>> : false;
