const BITS = 4;
const WIDTH = 1 << BITS;
const MASK = WIDTH - 1;

type Node = unknown[];

/** An immutable list whose versions share all but the path to what changed, so a change costs O(log n). */
export class Vector<T> {
  private constructor(
    readonly size: number,
    private readonly shift: number,
    private readonly root: Node,
  ) {}

  static from<T>(items: readonly T[]): Vector<T> {
    return new Vector<T>(0, 0, []).concat(items);
  }

  get(index: number): T | undefined {
    if (!(index >= 0 && index < this.size)) return undefined;
    let node = this.root;
    for (let shift = this.shift; shift > 0; shift -= BITS) node = node[(index >>> shift) & MASK] as Node;
    return node[index & MASK] as T;
  }

  /** Replaces an item, or appends one if `index` is the size. */
  with(index: number, item: T): Vector<T> {
    const full = index === WIDTH << this.shift;
    const top = full ? this.shift + BITS : this.shift;
    const root = full ? [this.root] : this.root.slice();
    let node = root;
    for (let shift = top; shift > 0; shift -= BITS) {
      const slot = (index >>> shift) & MASK;
      const child = (node[slot] as Node | undefined)?.slice() ?? [];
      node[slot] = child;
      node = child;
    }
    node[index & MASK] = item;
    return new Vector(Math.max(this.size, index + 1), top, root);
  }

  concat(items: readonly T[]): Vector<T> {
    return items.reduce<Vector<T>>((vector, item) => vector.with(vector.size, item), this);
  }

  toArray(): T[] {
    const items = new Array<T>(this.size);
    let size = 0;
    const collect = (node: Node, shift: number): void => {
      for (const child of node) {
        if (shift > 0) collect(child as Node, shift - BITS);
        else items[size++] = child as T;
      }
    };
    collect(this.root, this.shift);
    return items;
  }

  /** Visits, in order, each index at which the two differ. Shared branches are passed over. */
  compare(newer: Vector<T>, visit: (index: number, before: T | undefined, after: T | undefined) => void): void {
    const walk = (a: Node | undefined, b: Node | undefined, shift: number, offset: number): void => {
      const width = Math.max(a?.length ?? 0, b?.length ?? 0);
      for (let slot = 0; slot < width; slot++) {
        const before = a?.[slot];
        const after = b?.[slot];
        if (before === after) continue;
        if (shift > 0) walk(before as Node, after as Node, shift - BITS, offset + (slot << shift));
        else visit(offset + slot, before as T, after as T);
      }
    };
    const top = Math.max(this.shift, newer.shift);
    walk(this.raisedTo(top), newer.raisedTo(top), top, 0);
  }

  private raisedTo(top: number): Node {
    let node = this.root;
    for (let shift = this.shift; shift < top; shift += BITS) node = [node];
    return node;
  }
}
