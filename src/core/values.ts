// Between tensors and the JavaScript values that kernels compute with.
import { isBigInt, isComplex, isHalf } from './dtype.js';
import type { BigIntArray, DType, FloatArray, NumberArray, Opaque, TypedArray } from './dtype.js';
import { MAX_INLINE_BYTES } from './elements.js';
import { narrowToHalves, widenHalves } from './half.js';
import { allocateArray, chargeHeap } from './meter.js';
import { formatShape, type Shape } from './shape.js';
import { internal, invalidArgument } from './status.js';
import { Tensor } from './tensor.js';
import { encodeText } from './text.js';

/** For an array of 64-bit values. */
export const MAX_INLINE_LENGTH = MAX_INLINE_BYTES / 8;

/**
 * The elements as numbers, to read and not to write. Half types widen, complex types interleave, and 64-bit
 * integers round past 2^53, which suits indices and sizes only.
 */
export function numbersOf(tensor: Tensor): NumberArray {
  const { dtype, elements } = tensor;
  if (Array.isArray(elements)) throw invalidArgument(`expected numbers, but got a ${dtype} tensor`);
  if (isHalf(dtype)) return widenHalves(dtype, elements as Uint16Array);
  if (!isBigInt(dtype)) return elements as NumberArray;
  const numbers = allocateArray(Float64Array, elements.length);
  if (numbers.length <= MAX_INLINE_LENGTH) {
    for (let i = 0; i < numbers.length; i++) numbers[i] = Number(elements[i]);
    return numbers;
  }
  const low = new Uint32Array(elements.buffer, elements.byteOffset, 2 * elements.length);
  const high = dtype === 'int64' ? new Int32Array(elements.buffer, elements.byteOffset, low.length) : low;
  for (let i = 0; i < numbers.length; i++) numbers[i] = high[2 * i + 1] * 2 ** 32 + low[2 * i];
  return numbers;
}

export const floatsOf = (tensor: Tensor): FloatArray => numbersOf(tensor) as FloatArray;
export const bigIntsOf = (tensor: Tensor): BigIntArray => tensor.elements as BigIntArray;
export const stringsOf = (tensor: Tensor): Uint8Array[] => tensor.elements as Uint8Array[];
export const opaquesOf = (tensor: Tensor): Opaque[] => tensor.elements as Opaque[];

/** The storage as 32-bit words, so that 64-bit integers need no bigints. The low word of each comes first. */
export function wordsOf(tensor: Tensor): Int32Array {
  const { buffer, byteOffset, byteLength } = tensor.elements as TypedArray;
  return new Int32Array(buffer, byteOffset, byteLength / 4);
}

/** The elements as a plain array, for axes, sizes and other short lists. */
export function listOf(tensor: Tensor): number[] {
  const numbers = numbersOf(tensor);
  chargeHeap(2 * numbers.length, 'slot');
  const list: number[] = [];
  for (let i = 0; i < numbers.length; i++) list.push(numbers[i]);
  return list;
}

/** The elements of a tensor that must be a vector. */
export function vectorOf(tensor: Tensor, what: string): number[] {
  if (tensor.shape.length !== 1)
    throw invalidArgument(`${what} must be a vector, but has shape ${formatShape(tensor.shape)}`);
  return listOf(tensor);
}

export function requireScalar<T extends Tensor>(tensor: T, what: string): T {
  if (tensor.shape.length)
    throw invalidArgument(`${what} must be a scalar, but has shape ${formatShape(tensor.shape)}`);
  return tensor;
}

export const numberOf = (tensor: Tensor, what: string): number => numbersOf(requireScalar(tensor, what))[0];
export const stringOf = (tensor: Tensor, what: string): Uint8Array => stringsOf(requireScalar(tensor, what))[0];

function storeBigInts(tensor: Tensor, numbers: ArrayLike<number>): void {
  const elements = bigIntsOf(tensor);
  const words = numbers.length > MAX_INLINE_LENGTH ? wordsOf(tensor) : undefined;
  for (let i = 0; i < numbers.length; i++) {
    const number = numbers[i];
    if (words && number === (number | 0)) {
      words[2 * i] = number;
      words[2 * i + 1] = number >> 31;
    } else {
      elements[i] = BigInt(Math.trunc(number));
    }
  }
}

/** Copies numbers into a tensor, rounding or wrapping them to `dtype`. Complex values interleave. */
export function fromNumbers<D extends DType>(dtype: D, shape: Shape, numbers: ArrayLike<number>): Tensor<D> {
  if (isHalf(dtype)) return Tensor.wrap(dtype, shape, narrowToHalves(dtype, numbers));
  const tensor = Tensor.allocate<DType>(dtype, shape);
  const { elements } = tensor;
  if (Array.isArray(elements) || elements.length !== numbers.length) {
    throw internal(`${numbers.length} numbers do not make a ${dtype} tensor of shape ${formatShape(shape)}`);
  }
  if (isBigInt(dtype)) storeBigInts(tensor, numbers);
  else (elements as NumberArray).set(numbers);
  return tensor as Tensor<D>;
}

export function scalar<D extends DType>(dtype: D, value: number): Tensor<D> {
  return fromNumbers(dtype, [], isComplex(dtype) ? [value, 0] : [value]);
}

export const vector = <D extends DType>(dtype: D, values: ArrayLike<number>): Tensor<D> =>
  fromNumbers(dtype, [values.length], values);

export const fromStrings = (shape: Shape, strings: readonly (string | Uint8Array)[]): Tensor<'string'> =>
  Tensor.wrap('string', shape, strings.map(encodeText));
