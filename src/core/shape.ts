import type { DType } from './dtype.js';
import { chargeHeap } from './meter.js';
import { invalidArgument } from './status.js';

export type Shape = readonly number[];
/** A shape that may be partly known: -1 is an unknown dimension, and null an unknown rank. */
export type PartialShape = Shape | null;

export interface TensorSpec<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: PartialShape;
}

/** TensorFlow's own bound. */
export const MAX_RANK = 254;

/** The number of elements in dimensions `from` up to `to`. */
export function sizeOf(shape: Shape, from = 0, to = shape.length): number {
  let size = 1;
  for (let i = from; i < to; i++) size *= shape[i];
  return size;
}

/** Row-major strides, in elements. */
export function stridesOf(shape: Shape): number[] {
  const strides = new Array<number>(shape.length);
  for (let i = shape.length - 1, stride = 1; i >= 0; stride *= shape[i--]) strides[i] = stride;
  return strides;
}

export function range(length: number, start = 0): number[] {
  if (length > MAX_RANK) chargeHeap(length, 'slot');
  // `Array.from` takes several times as long.
  const values: number[] = [];
  for (let i = 0; i <= length - 1; i++) values.push(start + i);
  return values;
}

export function sameShape(a: Shape, b: Shape): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

export function formatShape(shape: PartialShape): string {
  return shape ? `[${shape.map((size) => (size === -1 ? '?' : size)).join(', ')}]` : '<unknown rank>';
}

export const formatSpec = ({ dtype, shape }: TensorSpec): string => `${dtype} ${formatShape(shape)}`;

/** Refuses what cannot be the shape of a tensor, and gives its size. */
export function checkedSize(shape: Shape): number {
  if (shape.length > MAX_RANK) throw invalidArgument(`a shape has at most ${MAX_RANK} dimensions, not ${shape.length}`);
  let size = 1;
  for (let i = 0; i < shape.length; i++) {
    if (!Number.isSafeInteger(shape[i]) || shape[i] < 0) {
      throw invalidArgument(
        `the dimensions of a shape must be whole numbers from 0 to 2^53, not [${shape.join(', ')}]`,
      );
    }
    size *= shape[i];
  }
  if (!(size <= Number.MAX_SAFE_INTEGER)) throw invalidArgument(`shape ${formatShape(shape)} has too many elements`);
  return size;
}

/** Turns an axis in [-rank, rank) into one in [0, rank). */
export function normalizeAxis(axis: number, rank: number, what = 'axis'): number {
  if (!(axis >= -rank && axis < rank)) throw invalidArgument(`${what} ${axis} is not in [${-rank}, ${rank})`);
  return axis < 0 ? axis + rank : axis;
}

/** `rank` may be the length that a model declares for a vector, so it can be anything. */
export function unknownShape(rank: number): number[] {
  if (rank > MAX_RANK) throw invalidArgument(`a shape has at most ${MAX_RANK} dimensions, not ${rank}`);
  return new Array<number>(rank).fill(-1);
}

export const isFullyDefined = (shape: PartialShape): shape is Shape => shape !== null && !shape.includes(-1);

export function isCompatible(a: PartialShape, b: PartialShape): boolean {
  return !a || !b || (a.length === b.length && a.every((size, i) => size === b[i] || size < 0 || b[i] < 0));
}

/** What is known of two dimensions that must be equal. */
export function mergeDims(a: number, b: number, what = 'dimensions'): number {
  if (a !== b && a >= 0 && b >= 0) throw invalidArgument(`${what} must be equal, but are ${a} and ${b}`);
  return a < 0 ? b : a;
}

/** What is known of two shapes that must be equal. */
export function mergeShapes(a: PartialShape, b: PartialShape, what = 'shapes'): PartialShape {
  if (!isCompatible(a, b))
    throw invalidArgument(`${what} must be equal, but are ${formatShape(a)} and ${formatShape(b)}`);
  return a && b ? a.map((size, i) => (size < 0 ? b[i] : size)) : (a ?? b);
}

/** What holds for a value that has either shape. */
export function relaxShapes(a: PartialShape, b: PartialShape): PartialShape {
  return a && b && a.length === b.length ? a.map((size, i) => (size === b[i] ? size : -1)) : null;
}

export function withRank(shape: PartialShape, rank: number, what: string): Shape {
  if (shape && shape.length !== rank)
    throw invalidArgument(`${what} must have rank ${rank}, but has shape ${formatShape(shape)}`);
  return shape ?? unknownShape(rank);
}

export function withRankAtLeast<S extends PartialShape>(shape: S, rank: number, what: string): S {
  if (shape && shape.length < rank) {
    throw invalidArgument(`${what} must have rank ${rank} or more, but has shape ${formatShape(shape)}`);
  }
  return shape;
}

export const addDims = (...sizes: number[]): number => (sizes.includes(-1) ? -1 : sizes.reduce((a, b) => a + b, 0));

/** The product of dimensions that may be unknown. */
export function multiplyDims(sizes: PartialShape): number {
  if (sizes?.includes(0)) return 0;
  return isFullyDefined(sizes) ? sizeOf(sizes) : -1;
}

/** NumPy's broadcasting, for shapes that may be partly known. */
export function broadcastShapes(a: Shape, b: Shape): Shape;
export function broadcastShapes(a: PartialShape, b: PartialShape): PartialShape;
export function broadcastShapes(a: PartialShape, b: PartialShape): PartialShape {
  if (!a || !b) return null;
  const result = new Array<number>(Math.max(a.length, b.length));
  for (let back = 1; back <= result.length; back++) {
    const x = back <= a.length ? a[a.length - back] : 1;
    const y = back <= b.length ? b[b.length - back] : 1;
    if (x !== y && x !== 1 && y !== 1 && x >= 0 && y >= 0) {
      throw invalidArgument(`incompatible shapes: ${formatShape(a)} and ${formatShape(b)}`);
    }
    result[result.length - back] = x === 1 ? y : y === 1 ? x : Math.max(x, y);
  }
  return result;
}

/** The strides that read a tensor of `shape` as if it were broadcast to `rank` dimensions. */
export function broadcastStrides(shape: Shape, rank: number): number[] {
  const strides = stridesOf(shape).map((stride, i) => (shape[i] === 1 ? 0 : stride));
  return [...new Array<number>(rank - shape.length).fill(0), ...strides];
}
