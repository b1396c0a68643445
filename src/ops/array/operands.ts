// Reading the small integer operands of array ops, in kernels and shape functions alike.
import { isInteger } from '../../core/dtype.js';
import { formatShape, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { listOf } from '../../core/values.js';
import type { ShapeInput, ShapeOutput } from '../../kernel/definition.js';

/** An input as a kernel sees it, or as a shape function does. */
export type Operand = Tensor | ShapeInput;

export const valueOf = (operand: Operand): Tensor | null => (operand instanceof Tensor ? operand : operand.value);

/** The elements of an operand that must have `rank` dimensions, where they are known. */
export function knownList(operand: Operand, what: string, rank = 1): number[] | null {
  withRank(operand.shape, rank, what);
  const value = valueOf(operand);
  return value && listOf(value);
}

/** The value of a scalar operand, where it is known. */
export const knownNumber = (operand: Operand, what: string): number | undefined => knownList(operand, what, 0)?.[0];

/** The value of an operand that has one element in any number of dimensions, where it is known. */
export function knownSingle(operand: Operand, what: string): number | undefined {
  const value = valueOf(operand);
  if (value && value.size !== 1) {
    throw invalidArgument(`${what} must have one element, but has shape ${formatShape(value.shape)}`);
  }
  return value ? listOf(value)[0] : undefined;
}

/** What is known of a vector of sizes. Unlike `valueAsShape`, it refuses a constant -1. */
export function knownSizes(operand: Operand, what: string): PartialShape {
  if (!isInteger(operand.dtype)) throw invalidArgument(`${what} must be integers, but is ${operand.dtype}`);
  const sizes = knownList(operand, what);
  if (sizes?.some((size) => size < 0))
    throw invalidArgument(`${what} must not be negative, but is [${sizes.join(', ')}]`);
  return sizes ?? (operand as ShapeInput).valueAsShape;
}

/** Kernels take a one-element vector for some scalars, as early versions of TensorFlow did. */
export const lenientScalar = (tensor: Tensor): Tensor =>
  tensor.shape.length === 1 && tensor.size === 1 ? tensor.reshaped([]) : tensor;

/** Kernels likewise take a scalar for some vectors. */
export const lenientVector = (tensor: Tensor): Tensor => (tensor.shape.length ? tensor : tensor.reshaped([1]));

/** An output whose resources or variants come from `source`. */
export const holding = (shape: PartialShape, source: ShapeInput): ShapeOutput => ({
  shape,
  handleData: source.handleData,
});

/** The elements of an integer tensor, exactly. */
export function bigListOf(tensor: Tensor): bigint[] {
  const { elements } = tensor;
  const list: bigint[] = [];
  for (let i = 0; i < elements.length; i++) list.push(BigInt(elements[i] as number | bigint));
  return list;
}

export const int64Vector = (values: readonly bigint[]): Tensor =>
  Tensor.wrap('int64', [values.length], BigInt64Array.from(values));
