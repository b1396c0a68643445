// Tensors to and from the 32-bit lanes that generated kernels compute in.
import type { DType, NumberArray } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';

/** An int64 is held in 32 bits, where the compiler can show that it fits. A boolean is a mask. */
const LANE_DTYPES: ReadonlySet<DType> = new Set([
  'float32',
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

export const floatsOver = (words: Int32Array): Float32Array =>
  new Float32Array(words.buffer, words.byteOffset, words.length);

const halvesOf = (values: BigInt64Array): Int32Array =>
  new Int32Array(values.buffer, values.byteOffset, 2 * values.length);

/** A run of lanes in a back end's memory. */
export class Lanes {
  readonly #floats: Float32Array;

  constructor(private readonly words: Int32Array) {
    this.#floats = floatsOver(words);
  }

  /** Gives false if an int64 is past `bound`. */
  write({ dtype, elements }: Tensor, bound: number): boolean {
    const { words } = this;
    if (dtype === 'float32') {
      this.#floats.set(elements as Float32Array);
    } else if (dtype === 'bool') {
      for (let i = 0; i < elements.length; i++) words[i] = elements[i] ? -1 : 0;
    } else if (dtype === 'int64') {
      const halves = halvesOf(elements as BigInt64Array);
      for (let i = 0; i < elements.length; i++) {
        const low = halves[2 * i];
        if (halves[2 * i + 1] !== low >> 31 || low > bound || low < -bound) return false;
        words[i] = low;
      }
    } else {
      words.set(elements as NumberArray);
    }
    return true;
  }

  read(dtype: DType, shape: Shape): Tensor {
    if (dtype === 'float32') return Tensor.wrap(dtype, shape, this.#floats.slice());
    const { words } = this;
    const tensor = Tensor.allocate(dtype, shape);
    const elements = tensor.elements as NumberArray;
    if (dtype === 'bool') {
      for (let i = 0; i < words.length; i++) elements[i] = words[i] & 1;
    } else if (dtype === 'int64') {
      const halves = halvesOf(tensor.elements as BigInt64Array);
      for (let i = 0; i < words.length; i++) {
        halves[2 * i] = words[i];
        halves[2 * i + 1] = words[i] >> 31;
      }
    } else {
      elements.set(words);
    }
    return tensor;
  }
}
