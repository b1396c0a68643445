import { byteWidthOf, type DType, type TypedArray } from '../../core/dtype.js';
import { allocateElements, bytesOf } from '../../core/elements.js';
import { HASH_SEED } from '../../core/hash.js';
import { Tensor } from '../../core/tensor.js';
import { stringsOf } from '../../core/values.js';

/** FNV-1a, with a shift at each step that lets high bits reach the low ones, which pick the slot. */
function hashOf(bytes: Uint8Array, from: number, to: number): number {
  let hash = HASH_SEED;
  for (let i = from; i < to; i++) {
    hash = Math.imul(hash ^ bytes[i], 0x01000193);
    hash ^= hash >>> 15;
  }
  hash = Math.imul(hash, 0x9e3779b1);
  return hash ^ (hash >>> 16);
}

function withRoom<T extends Uint8Array | Int32Array | Float64Array>(array: T, dtype: DType, length: number): T {
  if (length <= array.length) return array;
  const grown = allocateElements(dtype, Math.max(length, 2 * array.length)) as T;
  grown.set(array);
  return grown;
}

/**
 * Numbers distinct keys in the order in which they are added. Strings and integers alike are compared by their bytes,
 * which lie in one pool: a million words are a few arrays, and no work for the garbage collector.
 */
export class KeyIndex {
  count = 0;
  /** Open addressing, at most half full. A slot holds a key's number plus one. */
  #slots: Int32Array = new Int32Array(8);
  #hashes: Int32Array = new Int32Array(4);
  #starts: Float64Array = new Float64Array(4);
  #pool: Uint8Array = new Uint8Array(32);

  constructor(readonly dtype: DType) {}

  /** The number of each key. One that is new gets the next number if `add`, and is otherwise -1. */
  numbersOf(keys: Tensor, add = false): Int32Array {
    const numbers = allocateElements('int32', keys.size);
    if (this.dtype === 'string') {
      const strings = stringsOf(keys);
      for (let i = 0; i < numbers.length; i++) numbers[i] = this.#find(strings[i], 0, strings[i].length, add);
    } else {
      const [bytes, width] = [bytesOf(keys.elements as TypedArray), byteWidthOf(this.dtype)];
      for (let i = 0; i < numbers.length; i++) numbers[i] = this.#find(bytes, i * width, (i + 1) * width, add);
    }
    return numbers;
  }

  keysOf(numbers: ArrayLike<number>): Tensor {
    const keys = Tensor.allocate(this.dtype, [numbers.length]);
    const packed = this.dtype === 'string' ? undefined : bytesOf(keys.elements as TypedArray);
    for (let i = 0; i < numbers.length; i++) {
      const bytes = this.#pool.subarray(this.#starts[numbers[i]], this.#starts[numbers[i] + 1]);
      if (packed) packed.set(bytes, i * bytes.length);
      else stringsOf(keys)[i] = bytes;
    }
    return keys;
  }

  held(): unknown {
    return [this.#slots, this.#hashes, this.#starts, this.#pool];
  }

  #find(bytes: Uint8Array, from: number, to: number, add: boolean): number {
    const hash = hashOf(bytes, from, to);
    const slots = this.#slots;
    let slot = hash & (slots.length - 1);
    for (; slots[slot]; slot = (slot + 1) & (slots.length - 1)) {
      const number = slots[slot] - 1;
      if (this.#hashes[number] === hash && this.#matches(number, bytes, from, to)) return number;
    }
    if (!add) return -1;
    this.#append(hash, bytes, from, to);
    slots[slot] = this.count;
    if (2 * this.count > slots.length) this.#spread();
    return this.count - 1;
  }

  #matches(number: number, bytes: Uint8Array, from: number, to: number): boolean {
    const pool = this.#pool;
    const shift = this.#starts[number] - from;
    if (this.#starts[number + 1] !== to + shift) return false;
    for (let i = from; i < to; i++) if (pool[i + shift] !== bytes[i]) return false;
    return true;
  }

  #append(hash: number, bytes: Uint8Array, from: number, to: number): void {
    const shift = this.#starts[this.count] - from;
    const pool = (this.#pool = withRoom(this.#pool, 'uint8', to + shift));
    this.#hashes = withRoom(this.#hashes, 'int32', this.count + 1);
    this.#starts = withRoom(this.#starts, 'float64', this.count + 2);
    for (let i = from; i < to; i++) pool[i + shift] = bytes[i];
    this.#hashes[this.count] = hash;
    this.#starts[++this.count] = to + shift;
  }

  #spread(): void {
    const slots = allocateElements('int32', 2 * this.#slots.length);
    for (let number = 0; number < this.count; number++) {
      let slot = this.#hashes[number] & (slots.length - 1);
      while (slots[slot]) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = number + 1;
    }
    this.#slots = slots;
  }
}
