import type { DType } from '../../core/dtype.js';
import { broadcasted, copyRun } from '../../core/movement.js';
import { formatShape, sameShape, sizeOf, type Shape } from '../../core/shape.js';
import { internal, invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { compareBytes } from '../../core/text.js';
import { copyOf } from '../../kernel/variable-cell.js';
import { combineHash64, hash64 } from '../../numerics/hash/hash64.js';
import { checkKeyType, type LookupTable } from './hash-table.js';

export interface DenseTableOptions {
  /** Marks a bucket that was never used, and gives the keys their dtype and shape. */
  readonly emptyKey: Tensor;
  /** Marks a bucket whose key was removed. The first version of the op has none. */
  readonly deletedKey: Tensor | undefined;
  readonly valueType: DType;
  readonly valueShape: Shape;
  readonly buckets: number;
  readonly maxLoad: number;
}

type KeyPart = Uint8Array | number | bigint;

const hashOfPart = (part: KeyPart): bigint =>
  part instanceof Uint8Array ? hash64(part).toBigInt() : BigInt.asUintN(64, BigInt(part));

function checkBucketCount(count: number): void {
  if (count < 4 || !Number.isInteger(Math.log2(count))) {
    throw invalidArgument(`the number of buckets must be a power of 2 and at least 4, not ${count}`);
  }
}

/** Checkpoints hold this table's buckets as they are, so it hashes, probes and grows exactly as TensorFlow's does. */
export class DenseHashTable implements LookupTable {
  readonly keyType: DType;
  readonly valueType: DType;
  readonly keyShape: Shape;
  readonly valueShape: Shape;
  size = 0;
  readonly #keyWidth: number;
  readonly #valueWidth: number;
  #keys!: Tensor;
  #values!: Tensor;

  constructor(private readonly options: DenseTableOptions) {
    const { emptyKey, deletedKey, valueShape, maxLoad } = options;
    ({ dtype: this.keyType, shape: this.keyShape, size: this.#keyWidth } = emptyKey);
    this.valueType = options.valueType;
    this.valueShape = valueShape;
    this.#valueWidth = sizeOf(valueShape);
    checkKeyType(this.keyType);
    if (!(maxLoad > 0 && maxLoad < 1)) throw invalidArgument(`max_load_factor must be between 0 and 1, not ${maxLoad}`);
    if (valueShape.length > 1 || emptyKey.shape.length > 1) {
      throw invalidArgument('the keys and values of a dense table must be scalars or vectors');
    }
    if (deletedKey && (!sameShape(deletedKey.shape, emptyKey.shape) || this.#equal(emptyKey, 0, deletedKey, 0))) {
      throw invalidArgument('empty_key and deleted_key must have one shape, and differ');
    }
    checkBucketCount(options.buckets);
    this.#allocate(options.buckets);
  }

  held(): unknown {
    return [this.#keys, this.#values];
  }

  find(keys: Tensor, fallback: Tensor, result: Tensor): void {
    const width = this.#valueWidth;
    for (let i = 0, count = this.#countKeys(keys); i < count; i++) {
      const bucket = this.#probe(keys, i, false);
      if (bucket < 0) copyRun(result, i * width, fallback, 0, width);
      else copyRun(result, i * width, this.#values, bucket * width, width);
    }
  }

  insert(keys: Tensor, values: Tensor): void {
    const count = this.#countKeys(keys);
    let buckets = this.#keys.shape[0];
    while (this.size + count > Math.fround(buckets * this.options.maxLoad)) buckets *= 2;
    if (buckets > this.#keys.shape[0]) {
      const [oldKeys, oldValues] = [this.#keys, this.#values];
      this.#allocate(buckets);
      for (let i = 0; i < oldKeys.shape[0]; i++) if (!this.#isMarker(oldKeys, i)) this.#put(oldKeys, oldValues, i);
    }
    for (let i = 0; i < count; i++) this.#put(keys, values, i);
  }

  remove(keys: Tensor): void {
    const { deletedKey } = this.options;
    if (!deletedKey) throw invalidArgument('the table has no deleted_key');
    for (let i = 0, count = this.#countKeys(keys); i < count; i++) {
      const bucket = this.#probe(keys, i, false);
      if (bucket < 0) continue;
      copyRun(this.#keys, bucket * this.#keyWidth, deletedKey, 0, this.#keyWidth);
      this.size--;
    }
  }

  import(keys: Tensor, values: Tensor): void {
    const [buckets = 0] = keys.shape;
    if (!sameShape(keys.shape, [buckets, this.#keyWidth]) || !sameShape(values.shape, [buckets, this.#valueWidth])) {
      const shapes = `${formatShape(keys.shape)} and ${formatShape(values.shape)}`;
      throw invalidArgument(`expected buckets of [n, ${this.#keyWidth}] and [n, ${this.#valueWidth}], not ${shapes}`);
    }
    checkBucketCount(buckets);
    [this.#keys, this.#values] = [copyOf(keys), copyOf(values)];
    this.size = 0;
    for (let i = 0; i < buckets; i++) if (!this.#isMarker(keys, i)) this.size++;
  }

  export(): [Tensor, Tensor] {
    return [copyOf(this.#keys), copyOf(this.#values)];
  }

  #allocate(buckets: number): void {
    const values = Tensor.allocate(this.valueType, [buckets, this.#valueWidth]);
    this.#keys = broadcasted(this.options.emptyKey, [buckets, this.#keyWidth]);
    this.#values = values;
    this.size = 0;
  }

  #countKeys(keys: Tensor): number {
    const [count = 1] = keys.shape;
    if (keys.size === count * this.#keyWidth) return count;
    throw invalidArgument(
      `expected keys of shape ${formatShape([count, ...this.keyShape])}, not ${formatShape(keys.shape)}`,
    );
  }

  #equal(a: Tensor, i: number, b: Tensor, j: number): boolean {
    const width = this.#keyWidth;
    for (let k = 0; k < width; k++) {
      const x = a.elements[i * width + k];
      const y = b.elements[j * width + k];
      if (x !== y && !(x instanceof Uint8Array && !compareBytes(x, y as Uint8Array))) return false;
    }
    return true;
  }

  #isMarker(keys: Tensor, i: number): boolean {
    const { emptyKey, deletedKey = emptyKey } = this.options;
    return this.#equal(keys, i, emptyKey, 0) || this.#equal(keys, i, deletedKey, 0);
  }

  #hash(keys: Tensor, i: number): number {
    const [width, parts] = [this.#keyWidth, keys.elements as ArrayLike<KeyPart>];
    let hash = width === 1 ? hashOfPart(parts[i]) : 0n;
    if (width > 1) for (let k = 0; k < width; k++) hash = combineHash64(hash, hashOfPart(parts[i * width + k]));
    return Number(BigInt.asUintN(31, hash));
  }

  /** The bucket that holds key `i`, or -1. With `orFree`, the first free bucket on the way will do. */
  #probe(keys: Tensor, i: number, orFree: boolean): number {
    if (this.#isMarker(keys, i)) throw invalidArgument("a table's empty_key and deleted_key cannot be used as keys");
    const mask = this.#keys.shape[0] - 1;
    for (let step = 1, bucket = this.#hash(keys, i) & mask; step <= mask + 1; bucket = (bucket + step++) & mask) {
      if (this.#equal(this.#keys, bucket, keys, i) || (orFree && this.#isMarker(this.#keys, bucket))) return bucket;
      if (this.#equal(this.#keys, bucket, this.options.emptyKey, 0)) break;
    }
    return -1;
  }

  #put(keys: Tensor, values: Tensor, i: number): void {
    const bucket = this.#probe(keys, i, true);
    if (bucket < 0) throw internal('the dense table has no free bucket');
    if (this.#isMarker(this.#keys, bucket)) this.size++;
    copyRun(this.#keys, bucket * this.#keyWidth, keys, i * this.#keyWidth, this.#keyWidth);
    copyRun(this.#values, bucket * this.#valueWidth, values, i * this.#valueWidth, this.#valueWidth);
  }
}
