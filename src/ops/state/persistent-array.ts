import { chargeHeap } from '../../core/meter.js';
import { range } from '../../core/shape.js';

type Node = readonly unknown[];

const BITS = 4;
const MASK = (1 << BITS) - 1;

function withItem(node: Node | undefined, shift: number, index: number, item: unknown): Node {
  const copy = node ? node.slice() : [];
  const slot = (index >>> shift) & MASK;
  copy[slot] = shift ? withItem(copy[slot] as Node | undefined, shift - BITS, index, item) : item;
  return copy;
}

/** Of two trees of one depth. */
function merged<T>(a: unknown, b: unknown, shift: number, combine: (a: T, b: T) => T): unknown {
  if (!a || !b) return a ?? b;
  if (shift < 0) return combine(a as T, b as T);
  chargeHeap(MASK + 1, 'slot');
  const [left, right] = [a, b] as Node[];
  return range(MASK + 1).map((slot) => merged(left[slot], right[slot], shift - BITS, combine));
}

/** An immutable array with holes, as a shallow tree: a change copies one path and shares the rest. */
export class PersistentArray<T> {
  private constructor(
    readonly length: number,
    private readonly root: Node,
    /** Where in an index the root's digit lies. */
    private readonly shift: number,
  ) {}

  static of<T>(items: readonly (T | undefined)[]): PersistentArray<T> {
    let level: Node = items;
    let shift = 0;
    for (; level.length > MASK + 1; shift += BITS) {
      const children = level;
      level = Array.from({ length: Math.ceil(children.length / (MASK + 1)) }, (_, i) =>
        children.slice(i << BITS, (i + 1) << BITS),
      );
    }
    return new PersistentArray(items.length, level, shift);
  }

  /** `index` must be less than the length. */
  get(index: number): T | undefined {
    let node: Node | undefined = this.root;
    for (let shift = this.shift; node && shift; shift -= BITS) node = node[(index >>> shift) & MASK] as Node;
    return node?.[index & MASK] as T | undefined;
  }

  /** Grows, if `index` is past the end. */
  with(index: number, item: T): PersistentArray<T> {
    const { length, root, shift } = index < this.length ? this : this.resized(index + 1);
    return new PersistentArray(length, withItem(root, shift, index, item), shift);
  }

  resized(length: number): PersistentArray<T> {
    let { root, shift } = this;
    if (length === this.length - 1) root = withItem(root, shift, length, undefined);
    else if (length < this.length) return PersistentArray.of(this.toArray(length));
    for (; length > 2 ** (shift + BITS); shift += BITS) root = [root];
    return new PersistentArray(length, root, shift);
  }

  /** With one of the same length. It takes no time where either has only holes, as in each step of a loop's gradient. */
  merge(other: PersistentArray<T>, combine: (a: T, b: T) => T): PersistentArray<T> {
    const shift = Math.max(this.shift, other.shift);
    const [a, b] = [this, other].map((array) => array.#rootAt(shift));
    return new PersistentArray(this.length, merged(a, b, shift, combine) as Node, shift);
  }

  #rootAt(shift: number): Node {
    return shift > this.shift ? [this.#rootAt(shift - BITS)] : this.root;
  }

  held(): unknown {
    return this.root;
  }

  toArray(length = this.length): (T | undefined)[] {
    chargeHeap(3 * length, 'slot');
    const items: (T | undefined)[] = [];
    for (let i = 0; i < length; i++) items.push(this.get(i));
    return items;
  }
}
