// Ops that reshape, spread and collect gradients.
import { isFullyDefined, range, sameShape, type PartialShape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { emit, emitAll, staticShape } from '../../kernel/builder.js';
import { cast, equal, sub, where } from './arithmetic.js';
import { count, dim, dims, ints, knownInts, minus, rank, type Size } from './sizes.js';

export { zerosLike } from '../../kernel/builder.js';

function haveOneShape(a: Tensor, b: Tensor): boolean {
  const [first, second] = [staticShape(a), staticShape(b)];
  return isFullyDefined(first) && second !== null && sameShape(first, second);
}

export const reshape = (x: Tensor, ...shape: Size[]): Tensor => emit('Reshape', [x, ints(...shape)]);
export const reshapeLike = (x: Tensor, like: Tensor): Tensor => (haveOneShape(x, like) ? x : reshape(x, dims(like)));
export const broadcastLike = (x: Tensor, like: Tensor): Tensor =>
  haveOneShape(x, like) ? x : emit('BroadcastTo', [x, dims(like)]);
export const expand = (x: Tensor, axis: number): Tensor => emit('ExpandDims', [x, axis]);

/** Appends dimensions of 1, so that `x` broadcasts against the front of a tensor of that rank. */
export const withRank = (x: Tensor, wanted: Size): Tensor =>
  reshape(x, dims(x), emit('Fill', [ints(minus(wanted, rank(x))), cast(1, 'int32')]));

export const concat = (parts: readonly Tensor[], axis: Size): Tensor =>
  parts.length > 1 ? emit('ConcatV2', [...parts, axis]) : parts[0];
export const split = (x: Tensor, sizes: readonly Size[], axis: Size): Tensor[] =>
  emitAll('SplitV', [x, ints(...sizes), axis], { num_split: sizes.length });
export const unpack = (x: Tensor, num: number, axis: number): Tensor[] => emitAll('Unpack', [x], { num, axis });

/** Puts `x` at `begin` among zeros of `shape`. */
export function placed(x: Tensor, shape: Tensor, begin = emit('ZerosLike', [shape])): Tensor {
  return emit('Pad', [x, emit('Pack', [begin, sub(sub(shape, begin), dims(x))], { axis: 1 })]);
}

export const sum = (x: Tensor, axes: Size, keep_dims = false): Tensor => emit('Sum', [x, axes], { keep_dims });
export const sumAll = (x: Tensor): Tensor => sum(x, count(rank(x)));

/** For each of `length` dimensions, whether `axes` names it. */
export function axisMask(axes: Tensor, length: Size): Tensor {
  return emit('Any', [equal(emit('FloorMod', [expand(ints(axes), 1), length]), count(length)), 0]);
}

/** Gives a reduction of `input` the dimensions of 1 that make it broadcast against `input`. */
export function unreduced(reduction: Tensor, input: Tensor, axes: Tensor): Tensor {
  const [shape, known] = [staticShape(input), knownInts(axes)];
  if (staticShape(reduction)?.length === 0) return reduction;
  if (!shape || !known) return reshape(reduction, where(axisMask(axes, rank(input)), 1, dims(input)));
  if (staticShape(reduction)?.length === shape.length) return reduction;
  const reduced = range(shape.length).filter((axis) => known.includes(axis) || known.includes(axis - shape.length));
  return reshape(reduction, ...range(shape.length).map((axis) => (reduced.includes(axis) ? 1 : dim(input, axis))));
}

/** The axes along which `operand` was stretched to `result`, unless unknown sizes leave that open. */
function stretchedAxes(
  result: PartialShape,
  operand: PartialShape,
  partners: readonly PartialShape[],
): number[] | null {
  if (!result || !operand || operand.length > result.length) return null;
  const axes = [];
  for (let axis = 0; axis < result.length; axis++) {
    const sizeIn = (shape: PartialShape): number => (shape ? (shape.at(axis - result.length) ?? 1) : -1);
    if (result[axis] === 1) continue;
    if (sizeIn(operand) === 1) axes.push(axis);
    else if (sizeIn(operand) < 0 && partners.some((partner) => sizeIn(partner) !== 1)) return null;
  }
  return axes;
}

/** Sums a gradient over the dimensions along which `operand` was broadcast. Knowing with what can spare ops. */
export function unbroadcast(gradient: Tensor, operand: Tensor, partners = [gradient]): Tensor {
  const [shape, wanted] = [staticShape(gradient), staticShape(operand)];
  const axes = stretchedAxes(shape, wanted, partners.map(staticShape));
  if (!axes) {
    const [, found] = emitAll('BroadcastGradientArgs', [dims(gradient), dims(operand)]);
    return reshapeLike(sum(gradient, found), operand);
  }
  const added = shape!.length - wanted!.length;
  if (!added) return axes.length ? sum(gradient, ints(...axes), true) : gradient;
  const summed = sum(gradient, ints(...new Set([...range(added), ...axes])));
  return axes.some((axis) => axis >= added) ? reshapeLike(summed, operand) : summed;
}

/** Adds the slices of a gradient into the rows of `source` that they came from. A negative row takes none. */
export const sumIntoRows = (gradient: Tensor, rows: Tensor, source: Tensor): Tensor =>
  emit('UnsortedSegmentSum', [gradient, rows, dim(source, 0)]);

/** The number of each row. An op that only moves rows about shows, when given these, where each one went. */
export const rowNumbers = (x: Tensor): Tensor => count(dim(x, 0));

/** One where `condition` holds and zero elsewhere, in the dtype of `like`. */
export const indicator = (condition: Tensor, like: Tensor): Tensor => cast(condition, like.dtype);
