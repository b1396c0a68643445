// Arithmetic on shapes. What is known now is worked out now, so real tensors cost no ops.
import { isFullyDefined, range, sizeOf } from '../../core/shape.js';
import { unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, vector } from '../../core/values.js';
import { emit, shapeVector, staticShape, staticValue } from '../../kernel/builder.js';
import type { OpName } from '../../kernel/registry.js';
import { cast } from './arithmetic.js';

/** An integer: a number if it is known now, or else an int32 scalar. */
export type Size = number | Tensor;

const isKnown = (size: Size): size is number => typeof size === 'number';

const folding =
  (op: OpName, fold: (a: number, b: number) => number) =>
  (a: Size, b: Size): Size =>
    isKnown(a) && isKnown(b) ? fold(a, b) : emit(op, [a, b]);

export const plus = folding('AddV2', (a, b) => a + b);
export const minus = folding('Sub', (a, b) => a - b);
export const times = folding('Mul', (a, b) => a * b);

/** The elements of an integer tensor, if they are known now. */
export function knownInts(x: Tensor): number[] | null {
  const value = staticValue(x);
  return value && listOf(value);
}

/** The one element of an integer tensor. */
export const int = (x: Tensor): Size => knownInts(x)?.[0] ?? emit('Reshape', [cast(x, 'int32'), ints()]);

function int32Vector(values: readonly number[]): Tensor {
  const large = values.find((value) => value !== (value | 0));
  if (large !== undefined) throw unimplemented(`gradients need sizes and indices that fit int32, unlike ${large}`);
  return vector('int32', values);
}

/** An int32 vector of numbers, and of the elements of integer tensors. */
export function ints(...parts: Size[]): Tensor {
  const lists = parts.map((part) => (isKnown(part) ? [part] : knownInts(part)));
  if (lists.every((list) => list !== null)) return int32Vector(lists.flat());
  const vectors = parts.map((part) => {
    if (isKnown(part)) return ints(part);
    const rank = staticShape(part)?.length;
    const values = cast(part, 'int32');
    return rank === 1 ? values : rank === 0 ? emit('Pack', [values]) : emit('Reshape', [values, ints(-1)]);
  });
  return vectors.length > 1 ? emit('ConcatV2', [...vectors, 0]) : vectors[0];
}

/** The int32 vector from `start` up to `end`. */
export const count = (end: Size, start: Size = 0): Tensor =>
  isKnown(end) && isKnown(start) ? vector('int32', range(end - start, start)) : emit('Range', [start, end, 1]);

export const rank = (x: Tensor): Size => staticShape(x)?.length ?? emit('Rank', [x]);

/** Counts an axis of `x` from the front. */
export function axisOf(x: Tensor, axis: Size): Size {
  if (!isKnown(axis)) return emit('FloorMod', [axis, rank(x)]);
  return axis < 0 ? plus(axis, rank(x)) : axis;
}

/** Part of the shape, as `slice` would give it. */
export function dims(x: Tensor, from: Size = 0, to?: Size): Tensor {
  if (isKnown(from) && (to === undefined || isKnown(to))) {
    const known = staticShape(x)?.slice(from, to) ?? null;
    if (isFullyDefined(known)) return int32Vector(known);
  }
  if (from === 0 && to === undefined) return shapeVector(x);
  return emit('StridedSlice', [shapeVector(x), ints(from), ints(to ?? 0), ints(1)], {
    end_mask: Number(to === undefined),
  });
}

/** The product of part of the shape. */
export function size(x: Tensor, from?: Size, to?: Size): Size {
  const part = dims(x, from, to);
  const known = knownInts(part);
  return known ? sizeOf(known) : emit('Prod', [part, 0]);
}

export function dim(x: Tensor, axis: Size): Size {
  const known = isKnown(axis) ? (staticShape(x)?.at(axis) ?? -1) : -1;
  return known >= 0 ? known : emit('GatherV2', [shapeVector(x), axisOf(x, axis), 0]);
}
