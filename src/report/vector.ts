const BITS = 3;
const WIDTH = 1 << BITS;
const MASK = WIDTH - 1;

type Node = unknown[];

/**
 * An immutable list whose versions share all but the path to what changed, so a change costs O(log n). The leaf that
 * changed last is kept outside the tree: changes mostly come in order, and then only that leaf is copied.
 */
export class Vector<T> {
  private constructor(
    public size: number,
    private readonly shift: number,
    private readonly root: Node,
    /** The number of the leaf that is outside the tree, and that leaf. */
    private readonly focus: number,
    private readonly leaf: T[],
  ) {}

  static from<T>(items: readonly T[]): Vector<T> {
    return items.reduce((vector, item) => vector.with(vector.size, item, true), new Vector<T>(0, BITS, [], 0, []));
  }

  get(index: number): T | undefined {
    return index >= 0 && index < this.size ? this.leafAt(index >>> BITS)[index & MASK] : undefined;
  }

  /**
   * Replaces an item, or appends one if `index` is the size. `unshared` promises that this version came from `with` and
   * that nobody else holds it, so that it may be changed in place.
   */
  with(index: number, item: T, unshared = false): Vector<T> {
    const focus = index >>> BITS;
    if (unshared && focus === this.focus) {
      this.leaf[index & MASK] = item;
      this.size = Math.max(this.size, index + 1);
      return this;
    }
    const leaf = this.leafAt(focus).slice();
    leaf[index & MASK] = item;
    const size = Math.max(this.size, index + 1);
    if (focus === this.focus) return new Vector(size, this.shift, this.root, focus, leaf);
    const shift = index === WIDTH << this.shift ? this.shift + BITS : this.shift;
    return new Vector(size, shift, this.wholeTree(shift), focus, leaf);
  }

  toArray(from = 0): T[] {
    const items = new Array<T>(this.size - from);
    let leaf = this.leafAt(from >>> BITS);
    for (let index = from; index < this.size; index++) {
      if ((index & MASK) === 0) leaf = this.leafAt(index >>> BITS);
      items[index - from] = leaf[index & MASK] as T;
    }
    return items;
  }

  /** Visits, in order, each index at which the two differ. Shared branches are passed over. */
  compare(newer: Vector<T>, visit: Visitor<T>): void {
    if (this.root === newer.root && this.focus === newer.focus) {
      walk(this.leaf, newer.leaf, 0, this.focus << BITS, visit);
    } else {
      const shift = Math.max(this.shift, newer.shift);
      walk(this.wholeTree(shift), newer.wholeTree(shift), shift, 0, visit);
    }
  }

  private leafAt(number: number): T[] {
    if (number === this.focus) return this.leaf;
    if (number << BITS >= this.size) return [];
    let node = this.root;
    for (let shift = this.shift - BITS; shift >= 0; shift -= BITS) node = node[(number >>> shift) & MASK] as Node;
    return node as T[];
  }

  /** The tree with the outside leaf put back, grown to a given height. */
  private wholeTree(top: number): Node {
    let root = this.root.slice();
    let node = root;
    for (let shift = this.shift - BITS; shift > 0; shift -= BITS) {
      const slot = (this.focus >>> shift) & MASK;
      const child = (node[slot] as Node | undefined)?.slice() ?? [];
      node[slot] = child;
      node = child;
    }
    node[this.focus & MASK] = this.leaf;
    for (let shift = this.shift; shift < top; shift += BITS) root = [root];
    return root;
  }
}

type Visitor<T> = (index: number, before: T | undefined, after: T | undefined) => void;

function walk<T>(a: Node | undefined, b: Node | undefined, shift: number, offset: number, visit: Visitor<T>): void {
  const width = Math.max(a?.length ?? 0, b?.length ?? 0);
  for (let slot = 0; slot < width; slot++) {
    const before = a?.[slot];
    const after = b?.[slot];
    if (before === after) continue;
    if (shift > 0) walk(before as Node, after as Node, shift - BITS, offset + (slot << shift), visit);
    else visit(offset + slot, before as T, after as T);
  }
}
