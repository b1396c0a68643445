// Checking indices that come from data, and turning them into row numbers.
import type { NumberArray } from '../../core/dtype.js';
import { formatShape, isCompatible, stridesOf, sizeOf, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Tensor } from '../../core/tensor.js';
import { MAX_INLINE_LENGTH, numbersOf, wordsOf } from '../../core/values.js';

/** Names the element at a flat position, as in `indices[2, 0]`. */
function elementName(what: string, shape: Shape, position: number): string {
  const coordinates = stridesOf(shape).map((stride, axis) => Math.floor(position / stride) % shape[axis]);
  return shape.length ? `${what}[${coordinates.join(', ')}]` : what;
}

/** An engine computes with what it reads from a Float64Array as doubles, and indexes by those slowly. */
const rowNumbers = (count: number, limit: number): Int32Array | Float64Array =>
  limit <= 2 ** 31 ? temporaryArray(Int32Array, count) : temporaryArray(Float64Array, count);

/** Every `step`th element of an int64 tensor, in one pass; undefined unless all are in [0, limit) and fit in a word. */
export function narrowIndices(indices: Tensor, limit: number, step = 1): Int32Array | undefined {
  if (indices.dtype !== 'int64' || indices.size <= MAX_INLINE_LENGTH) return undefined;
  const [words, rows] = [wordsOf(indices), temporaryArray(Int32Array, indices.size / step)];
  const last = Math.min(limit - 1, 2 ** 31 - 1) | 0;
  let faults = 0;
  for (let i = 0, at = 0; i < rows.length; i++, at += 2 * step) {
    const low = (rows[i] = words[at]);
    faults |= words[at + 1] | ((low | (last - low)) >> 31);
  }
  return faults ? undefined : rows;
}

/** The elements of `indices`, which must all be in [0, limit). */
export function checkedIndices(indices: Tensor, limit: number, what = 'indices'): NumberArray {
  const narrow = narrowIndices(indices, limit);
  if (narrow) return narrow;
  const values = numbersOf(indices);
  for (let i = 0; i < values.length; i++) {
    if (values[i] < 0 || values[i] >= limit) {
      throw invalidArgument(`${elementName(what, indices.shape, i)} = ${indices.elements[i]} is not in [0, ${limit})`);
    }
  }
  if (!(values instanceof Float64Array)) return values;
  const rows = rowNumbers(values.length, limit);
  rows.set(values);
  return rows;
}

/** The elements of the tensors that `countingUpTo` has made. */
const counted = new WeakSet<object>();

export function countingUpTo(count: number): Tensor {
  const numbers = Tensor.allocate('int64', [count]);
  const words = wordsOf(numbers);
  for (let i = 0; i < count; i++) words[2 * i] = i;
  counted.add(numbers.elements);
  return numbers;
}

/** Whether `indices` is known to take each of `count` rows in turn, as when a mask has kept them all. */
export const takesAllInOrder = (indices: Tensor, count: number): boolean =>
  indices.shape.length === 1 && indices.size === count && counted.has(indices.elements);

/** Whether a `bad_indices_policy` attr asks to pass over indices that are out of range. */
export function ignoresBadIndices(policy: string): boolean {
  if (!['', 'DEFAULT', 'ERROR', 'IGNORE'].includes(policy)) {
    throw invalidArgument(`bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is '${policy}'`);
  }
  return policy === 'IGNORE';
}

/**
 * The last dimension of `indices` holds coordinates in the leading dimensions of `shape`. Gives the row-major number
 * of the slice that each names, or -1 for one that is out of range and ignored.
 */
export function sliceNumbers(indices: Tensor, shape: Shape, ignoreBad = false): NumberArray {
  const outer = indices.shape.slice(0, -1);
  const depth = indices.shape[outer.length];
  const coordinates = numbersOf(indices);
  const numbers = rowNumbers(sizeOf(outer), sizeOf(shape, 0, depth));
  for (let i = 0; i < numbers.length; i++) {
    let number = 0;
    for (let axis = 0; axis < depth && number >= 0; axis++) {
      const index = coordinates[i * depth + axis];
      number = index >= 0 && index < shape[axis] ? number * shape[axis] + index : -1;
    }
    if (number < 0 && !ignoreBad) {
      const index = indices.elements.slice(i * depth, (i + 1) * depth).join(', ');
      throw invalidArgument(`${elementName('indices', outer, i)} = [${index}] is outside shape ${formatShape(shape)}`);
    }
    numbers[i] = number;
  }
  return numbers;
}

/** The shape of the slice of `data` that each element of `numbers` stands for. */
export function sliceShape(data: PartialShape, numbers: PartialShape, what: string): PartialShape {
  if (!data || !numbers) return null;
  if (!isCompatible(data.slice(0, numbers.length), numbers)) {
    throw invalidArgument(
      `the shape of data, ${formatShape(data)}, must start with that of ${what}, ${formatShape(numbers)}`,
    );
  }
  return data.slice(numbers.length);
}
