// What a cluster keeps for each set of input shapes. A small model's call is a few microseconds, so finding allocates nothing.
import { isInteger } from '../../core/dtype.js';
import { mixHash } from '../../core/hash.js';
import type { Tensor } from '../../core/tensor.js';
import type { Body } from '../../graph/body.js';
import { Origin } from './eligibility.js';
import { Specialization } from './specialization.js';

/** Compiled code, or the body with its refused nodes on the plain path. */
export type Entry = Specialization | Body;

const MAX_ENTRIES = 256;
const MAX_STEPS = 200_000;
/** Integers that come from shapes are part of the key, up to this many in one tensor. */
const MAX_KEYED_SIZE = 16;

interface Row {
  readonly key: readonly (number | bigint)[];
  readonly entry: Entry;
  usedAt: number;
}

export class EntryTable {
  /** By the hash of the key. Of two keys with one hash, the later one stays. */
  readonly #rows = new Map<number, Row>();
  /** That of the inputs at hand. */
  readonly #key: (number | bigint)[] = [];
  #uses = 0;
  #steps = 0;

  constructor(private readonly origins: readonly Origin[]) {}

  /** Whether the values of the `i`th input are part of the key, as well as its shape. */
  isKeyed({ size, dtype }: Tensor, i: number): boolean {
    return this.origins[i] === Origin.Shape && size <= MAX_KEYED_SIZE && (isInteger(dtype) || dtype === 'bool');
  }

  /** Fills in the key, and gives its hash. */
  #takeKey(inputs: readonly Tensor[]): number {
    const key = this.#key;
    let length = 0;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      key[length++] = input.shape.length;
      for (const size of input.shape) key[length++] = size;
      if (this.isKeyed(input, i)) for (const value of input.elements) key[length++] = value as number | bigint;
    }
    if (key.length > length) key.length = length;
    let hash = 0;
    for (const part of key) hash = mixHash(hash, Number(part));
    // An engine keeps a number of this size without a box.
    return hash >> 2;
  }

  find(inputs: readonly Tensor[]): Entry | undefined {
    const row = this.#rows.get(this.#takeKey(inputs));
    const key = this.#key;
    if (row?.key.length !== key.length) return undefined;
    for (let i = 0; i < key.length; i++) if (row.key[i] !== key[i]) return undefined;
    row.usedAt = ++this.#uses;
    return row.entry;
  }

  /** Makes room by dropping those that were used longest ago. */
  keep(inputs: readonly Tensor[], entry: Entry): void {
    const hash = this.#takeKey(inputs);
    this.#drop(hash);
    if (entry instanceof Specialization) this.#steps += entry.stepCount;
    while (this.#rows.size && (this.#rows.size >= MAX_ENTRIES || this.#steps > MAX_STEPS))
      this.#drop([...this.#rows].reduce((oldest, other) => (other[1].usedAt < oldest[1].usedAt ? other : oldest))[0]);
    this.#rows.set(hash, { key: [...this.#key], entry, usedAt: ++this.#uses });
  }

  #drop(hash: number): void {
    const entry = this.#rows.get(hash)?.entry;
    this.#rows.delete(hash);
    if (!(entry instanceof Specialization)) return;
    this.#steps -= entry.stepCount;
    entry.free();
  }

  /** Returns the memory and code of all that was compiled. */
  clear(): void {
    for (const hash of this.#rows.keys()) this.#drop(hash);
  }
}
