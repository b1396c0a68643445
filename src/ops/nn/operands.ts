// Checks and views of inputs that the ops of several families share.
import { GREATEST_FINITE, integerRange, isBigInt, isHalf, type DType, type NumberArray } from '../../core/dtype.js';
import { allocateElements } from '../../core/elements.js';
import { rounderOf } from '../../core/half.js';
import { mergeShapes, unknownShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { ShapeInput } from '../../kernel/definition.js';

/** What is known of an input that must have the `expected` shape. */
export const expectShape = (input: ShapeInput, expected: Shape, name: string): Shape =>
  mergeShapes(input.shape, expected, `the shape of ${name} and the expected shape`) as Shape;

/** What is known of the values of a vector of `length` sizes. */
export function sizesIn(input: ShapeInput, length: number, name: string): Shape {
  expectShape(input, [length], name);
  const sizes = input.valueAsShape ?? unknownShape(length);
  if (input.value && sizes.includes(-1)) {
    throw invalidArgument(`${name} must not be negative, but is [${sizes.join(', ')}]`);
  }
  return sizes;
}

/**
 * The elements, for a loop that only copies, compares and adds them. Those operators mean the same for the bigints
 * that 64-bit integers really are, so the loop is exact for them too.
 */
export const summandsOf = (tensor: Tensor): NumberArray => tensor.elements as NumberArray;

/** The lowest finite value of a real dtype, of the same JavaScript type as its `summandsOf`. */
export function lowestOf(dtype: DType): number {
  const greatest = GREATEST_FINITE[dtype];
  const lowest = greatest ? -greatest : integerRange(dtype)[0];
  return isBigInt(dtype) ? (lowest as number) : Number(lowest);
}

/** TensorFlow's max pool in three dimensions gives the whole gradient to each input that is this near to the maximum. */
export const TIE_DISTANCE = Math.fround(1e-5);

/** Rounds or wraps an intermediate value as storing it would, for where that decides a comparison. */
export function asStoredIn(dtype: DType): (value: number) => number {
  if (isHalf(dtype)) return rounderOf(dtype);
  const cell = allocateElements(dtype, 1) as NumberArray;
  return (value) => {
    cell[0] = value;
    return cell[0];
  };
}
