// Taking a tensor apart along its first dimension and putting it together, for lists and arrays alike.
import { slotsOf, type DType } from '../../core/dtype.js';
import { chargeElements, MAX_INLINE_BYTES } from '../../core/elements.js';
import { copyRun, extractRun, joinRuns } from '../../core/movement.js';
import { formatShape, isFullyDefined, mergeShapes, sizeOf, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument, resourceExhausted } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { vectorOf } from '../../core/values.js';

/** An element that was never set stands for zeros. */
export type Item = Tensor | undefined;

/** Each element is an object of its own, and more of them would exhaust the engine's heap. */
const MAX_ITEMS = 2 ** 24;

export function checkItemCount(count: number): number {
  if (count < 0) throw invalidArgument(`the number of elements must not be negative, but is ${count}`);
  if (count > MAX_ITEMS) throw resourceExhausted(`${count} elements are too many for a list or an array of tensors`);
  return count;
}

export const withoutFirst = (shape: PartialShape, what: string): PartialShape =>
  withRankAtLeast(shape, 1, what)?.slice(1) ?? null;

export const joinShapes = (outer: PartialShape, inner: PartialShape): PartialShape =>
  outer && inner && [...outer, ...inner];

/** The one shape of `items`, which must be known from them or from `declared`. */
export function commonShape(declared: PartialShape, items: readonly (Pick<Tensor, 'shape'> | undefined)[]): Shape {
  let shape = declared;
  for (const item of items) if (item) shape = mergeShapes(shape, item.shape, 'the shapes of the elements');
  if (isFullyDefined(shape)) return shape;
  throw invalidArgument(`no element is set, and the element shape is not fully known: ${formatShape(shape)}`);
}

/** Rows of numbers share the tensor's buffer, unless they are so short that a copy is quicker. */
export function unstackRows(tensor: Tensor): Tensor[] {
  const shape = withoutFirst(tensor.shape, 'the tensor')!;
  const size = sizeOf(shape);
  const { dtype, elements } = tensor;
  const length = size * slotsOf(dtype);
  const rowAt = (_: unknown, i: number): Tensor => {
    if (Array.isArray(elements) || length * elements.BYTES_PER_ELEMENT <= MAX_INLINE_BYTES)
      return extractRun(tensor, i * size, shape);
    chargeElements(dtype, 0);
    return Tensor.wrap(dtype, shape, elements.subarray(i * length, (i + 1) * length));
  };
  return Array.from({ length: checkItemCount(tensor.shape[0]) }, rowAt);
}

/** Cuts a tensor into pieces of `lengths` rows. */
export function splitRows(tensor: Tensor, lengths: Tensor): Tensor[] {
  const rowShape = withoutFirst(tensor.shape, 'the tensor')!;
  const counts = vectorOf(lengths, 'lengths');
  if (counts.some((count) => count < 0) || counts.reduce((a, b) => a + b, 0) !== tensor.shape[0]) {
    throw invalidArgument(`lengths [${counts.slice(0, 20).join(', ')}] do not divide ${tensor.shape[0]} rows`);
  }
  let end = 0;
  return counts.map((count) => extractRun(tensor, ((end += count) - count) * sizeOf(rowShape), [count, ...rowShape]));
}

/** Joins items of `lengths` rows, or of one row each. Their shapes are already checked. */
export function joinRows(dtype: DType, rowShape: Shape, items: readonly Item[], lengths?: readonly number[]): Tensor {
  const shape = [lengths?.reduce((a, b) => a + b, 0) ?? items.length, ...rowShape];
  if (!items.includes(undefined)) return joinRuns(dtype, shape, items as Tensor[]);
  const result = Tensor.allocate(dtype, shape);
  const rowSize = sizeOf(rowShape);
  let at = 0;
  items.forEach((item, i) => {
    if (item) copyRun(result, at, item, 0, item.size);
    at += rowSize * (lengths?.[i] ?? 1);
  });
  return result;
}

/** The shape that `items` share past their first dimension. */
export function commonRowShape(declared: PartialShape, items: readonly Item[]): Shape {
  let shape = declared;
  for (const item of items) {
    if (item) shape = mergeShapes(shape, withoutFirst(item.shape, 'each element'), "the shapes of the elements' rows");
  }
  return commonShape(shape, []);
}
