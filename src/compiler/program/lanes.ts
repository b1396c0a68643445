// Tensors to and from the 32-bit lanes that generated kernels compute in.
import { isHalf, type DType, type NumberArray, type TypedArray } from '../../core/dtype.js';
import { copyOf, MAX_INLINE_BYTES } from '../../core/elements.js';
import { allocateUncleared } from '../../core/fast-loops.js';
import { widenHalves } from '../../core/half.js';
import type { Shape } from '../../core/shape.js';
import { Storage } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, MAX_INLINE_LENGTH, wordsOf } from '../../core/values.js';

/** An int64 is held in 32 bits, where the compiler can show that it fits. A boolean is a mask, and a half is widened. */
const LANE_DTYPES: ReadonlySet<DType> = new Set([
  'float32',
  'float16',
  'bfloat16',
  'int8',
  'int16',
  'int32',
  'int64',
  'uint8',
  'uint16',
  'bool',
]);

/** The largest magnitude of an int64 input to compiled code. It leaves room for one addition. */
export const INT64_INPUT_BOUND = 2 ** 30 - 1;
export const LANE_BOUND = 2 ** 31 - 1;

export const fitsInLanes = (dtype: DType): boolean => LANE_DTYPES.has(dtype);

/** Takes the low word of each pair, and gives false if the whole is past `bound`. */
function narrow(words: Int32Array, pairs: Int32Array, bound: number): boolean {
  const [least, most] = [-bound | 0, bound | 0];
  for (let i = 0, at = 0; at < pairs.length; i++, at += 2) {
    const low = pairs[at];
    if (pairs[at + 1] !== low >> 31 || low > most || low < least) return false;
    words[i] = low;
  }
  return true;
}

/** As `fromNumbers` does, whose loop is slower for meeting every kind of array. */
function widen(words: Int32Array, pairs: Int32Array): void {
  for (let i = 0, at = 0; i < words.length; i++, at += 2) pairs[at + 1] = (pairs[at] = words[i]) >> 31;
}

/** Elements that begin with those of `head`. Lanes take them without a copy in between. */
export abstract class LaneStorage extends Storage {
  abstract readonly head: Tensor;
  /** Adds the rest to an array that has the head. */
  abstract complete(array: TypedArray): void;
}

/** A run of lanes in a back end's memory. */
export class Lanes {
  readonly floats: Float32Array;

  constructor(private readonly words: Int32Array) {
    this.floats = new Float32Array(words.buffer, words.byteOffset, words.length);
  }

  get length(): number {
    return this.words.length;
  }

  part(start: number, length: number): Lanes {
    return new Lanes(this.words.subarray(start, start + length));
  }

  /** Gives false if an int64 is past `bound`. */
  write(tensor: Tensor, bound: number): boolean {
    const { words } = this;
    const { storage } = tensor;
    if (storage instanceof LaneStorage) {
      const fits = this.write(storage.head, bound);
      storage.complete(words);
      return fits;
    }
    const { dtype, elements } = tensor;
    if (dtype === 'float32') {
      this.floats.set(elements as Float32Array);
    } else if (isHalf(dtype)) {
      widenHalves(dtype, elements as Uint16Array, this.floats);
    } else if (dtype === 'bool') {
      for (let i = 0; i < elements.length; i++) words[i] = -(elements[i] as number) >> 31;
    } else if (dtype === 'int64') {
      if (elements.length > MAX_INLINE_LENGTH) return narrow(words, wordsOf(tensor), bound);
      for (let i = 0; i < elements.length; i++) {
        const value = Number(elements[i]);
        if (value > bound || value < -bound) return false;
        words[i] = value;
      }
    } else {
      words.set(elements as NumberArray);
    }
    return true;
  }

  /** For a constant. A weight that is still in its file is read straight from there, and is not kept. */
  load(tensor: Tensor): void {
    const { dtype, shape, storage } = tensor;
    const elements = storage instanceof Storage ? storage.read(this.floats) : storage;
    if (elements !== this.floats) this.write(Tensor.wrap(dtype, shape, elements), LANE_BOUND);
  }

  /** As `read`, for a step's output, whose array the run may use again. */
  handOut(dtype: DType, shape: Shape): Tensor {
    const tensor = dtype === 'float32' && this.length > MAX_INLINE_BYTES && allocateUncleared(dtype, shape);
    if (tensor) (tensor.elements as Float32Array).set(this.floats);
    return tensor || this.read(dtype, shape);
  }

  read(dtype: DType, shape: Shape): Tensor {
    if (dtype === 'float32') return Tensor.wrap(dtype, shape, copyOf(this.floats));
    const { words } = this;
    if (dtype === 'int64' && words.length > MAX_INLINE_LENGTH) {
      const wide = Tensor.allocate(dtype, shape);
      widen(words, wordsOf(wide));
      return wide;
    }
    if (dtype !== 'bool') return fromNumbers(dtype, shape, isHalf(dtype) ? this.floats : words);
    const tensor = Tensor.allocate(dtype, shape);
    const { elements } = tensor;
    // The engine narrows far more quickly than a loop does, which leaves a pass over a quarter as many words.
    elements.set(words);
    const quads =
      words.length > MAX_INLINE_BYTES ? new Int32Array(elements.buffer, elements.byteOffset, words.length >> 2) : [];
    for (let i = 0; i < quads.length; i++) quads[i] &= 0x01010101;
    for (let i = 4 * quads.length; i < words.length; i++) elements[i] &= 1;
    return tensor;
  }
}
