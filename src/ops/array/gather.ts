// Ops that pick elements by index, or find the indices of elements.
import { slotsOf } from '../../core/dtype.js';
import { allocateToOverwrite } from '../../core/fast-loops.js';
import { copyRows } from '../../core/movement.js';
import { formatShape, mergeShapes, normalizeAxis, sizeOf, unknownShape, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf, wordsOf } from '../../core/values.js';
import { emit, shapeVector } from '../../kernel/builder.js';
import { IndexedSlices, type Gradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { checkedIndices, countingUpTo, ignoresBadIndices, sliceNumbers, takesAllInOrder } from './indices.js';
import { holding, knownNumber } from './operands.js';

/** Copies the `rows` of `width` elements, counted from `from`, to consecutive places. A negative row gives zeros. */
function gatherRows(
  target: Tensor,
  at: number,
  source: Tensor,
  from: number,
  rows: ArrayLike<number>,
  width: number,
): void {
  if (width) copyRows(target, source, { indexed: 'source', rows, width, targetOffset: at, sourceOffset: from });
}

/** The slices of `source` along its first dimension that the caller has checked. A negative row gives zeros. */
export function takeRows(source: Tensor, rows: ArrayLike<number>): Tensor {
  const result = allocateToOverwrite(source.dtype, source.shape.toSpliced(0, 1, rows.length));
  gatherRows(result, 0, source, 0, rows, sizeOf(source.shape, 1));
  return result;
}

function normalizeBatchDims(batchDims: number, rank: number): number {
  if (Math.abs(batchDims) > rank) throw invalidArgument(`batch_dims ${batchDims} is not in [${-rank}, ${rank}]`);
  return batchDims < 0 ? batchDims + rank : batchDims;
}

/** An undefined `dim` is an unknown axis. */
export function gatherShape(
  params: PartialShape,
  indices: PartialShape,
  dim: number | undefined,
  batchDims = 0,
): PartialShape {
  withRankAtLeast(params, 1, 'params');
  if (!params || !indices) return null;
  const batch = normalizeBatchDims(batchDims, indices.length);
  if (dim === undefined) return unknownShape(params.length + indices.length - 1 - batch);
  const axis = normalizeAxis(dim, params.length);
  if (axis < batch) throw invalidArgument(`batch_dims ${batch} must not exceed axis ${axis}`);
  const shared = mergeShapes(
    params.slice(0, batch),
    indices.slice(0, batch),
    'the batch dimensions of params and indices',
  )!;
  return [...shared, ...params.slice(batch, axis), ...indices.slice(batch), ...params.slice(axis + 1)];
}

/** Always a new tensor, so a variable's buffer does not escape through it. */
export function gather(params: Tensor, indices: Tensor, dim = 0, batchDims = 0): Tensor {
  const result = allocateToOverwrite(params.dtype, gatherShape(params.shape, indices.shape, dim, batchDims)!);
  if (!result.size) return result;
  const { shape } = params;
  const axis = normalizeAxis(dim, shape.length);
  const batch = normalizeBatchDims(batchDims, indices.shape.length);
  const values = checkedIndices(indices, shape[axis]);
  const [count, outer, inner] = [sizeOf(indices.shape, batch), sizeOf(shape, batch, axis), sizeOf(shape, axis + 1)];
  for (let first = 0, slab = 0; first < values.length; first += count) {
    const rows = values.subarray(first, first + count);
    for (let i = 0; i < outer; i++, slab++) {
      gatherRows(result, slab * count * inner, params, slab * shape[axis] * inner, rows, inner);
    }
  }
  return result;
}

implementOp('Gather', {
  shape: ({ inputs: [params, indices] }) => [holding(gatherShape(params.shape, indices.shape, 0), params)],
  kernel: (_, [params, indices]) => [gather(params, indices)],
});

implementOp('GatherV2', {
  shape: ({ inputs: [params, indices, axis], attrs }) => [
    holding(gatherShape(params.shape, indices.shape, knownNumber(axis, 'axis'), attrs.batch_dims), params),
  ],
  kernel({ attrs }, [params, indices, axis]) {
    const [dim, batchDims] = [numberOf(axis, 'axis'), attrs.batch_dims];
    const keepsAll = dim === 0 && !batchDims && takesAllInOrder(indices, params.shape[0]);
    return [keepsAll ? params : gather(params, indices, dim, batchDims)];
  },
});

export function gatherNdShape(params: PartialShape, indices: PartialShape): PartialShape {
  const depth = withRankAtLeast(indices, 1, 'indices')?.at(-1) ?? -1;
  if (!params || !indices || depth < 0) return null;
  if (depth > params.length)
    throw invalidArgument(`indices of ${depth} coordinates do not fit shape ${formatShape(params)}`);
  return [...indices.slice(0, -1), ...params.slice(depth)];
}

/** Always a new tensor. */
export function gatherNd(params: Tensor, indices: Tensor, badIndicesPolicy = ''): Tensor {
  const ignoreBad = ignoresBadIndices(badIndicesPolicy);
  const shape = gatherNdShape(withRankAtLeast(params.shape, 1, 'params'), indices.shape)!;
  const result = allocateToOverwrite(params.dtype, shape);
  if (!params.size && sizeOf(indices.shape.slice(0, -1))) {
    throw invalidArgument(`cannot gather from empty params of shape ${formatShape(params.shape)}`);
  }
  gatherRows(
    result,
    0,
    params,
    0,
    sliceNumbers(indices, params.shape, ignoreBad),
    sizeOf(params.shape, indices.shape.at(-1)),
  );
  return result;
}

implementOp('GatherNd', {
  shape: ({ inputs: [params, indices] }) => [gatherNdShape(params.shape, indices.shape)],
  kernel: ({ attrs }, [params, indices]) => [gatherNd(params, indices, attrs.bad_indices_policy)],
});

/** One byte for each element, and zeros up to a whole word. */
function nonzeroFlags(input: Tensor): Uint8Array {
  const [values, slots, { size }] = [numbersOf(input), slotsOf(input.dtype), input];
  const flags = temporaryArray(Uint8Array, 4 * Math.ceil(size / 4));
  if (values instanceof Uint8Array) flags.set(values);
  else for (let i = 0; i < size; i++) flags[i] = Number(values[slots * i] !== 0 || values[slots * (i + 1) - 1] !== 0);
  return flags;
}

function nonzeroPositions(input: Tensor): Uint32Array {
  const flags = nonzeroFlags(input);
  // A mask is often nearly all false, so four flags are passed over at a time.
  const words = new Int32Array(flags.buffer, flags.byteOffset, flags.length / 4);
  let count = 0;
  for (let word = 0; word < words.length; word++) {
    // The top bit of each byte that is not zero, and then the sum of those.
    const tops = (((words[word] & 0x7f7f7f7f) + 0x7f7f7f7f) | words[word]) & 0x80808080;
    count += Math.imul(tops >>> 7, 0x01010101) >>> 24;
  }
  // Each position is written, and kept only if it counts: which do cannot be foreseen, so a branch would be slower.
  const positions = temporaryArray(Uint32Array, count + 1);
  for (let word = 0, found = 0; found < count; word++) {
    if (words[word] === 0) continue;
    for (let i = 4 * word; i < 4 * word + 4; i++) {
      positions[found] = i;
      found += +(flags[i] !== 0);
    }
  }
  return positions.subarray(0, count);
}

implementOp('Where', {
  shape: ({ inputs: [{ shape }] }) => [[-1, shape?.length ?? -1]],
  kernel(_, [input]) {
    const { shape } = input;
    if (shape.length === 1 && input.dtype === 'bool' && !(input.elements as Uint8Array).includes(0))
      return [countingUpTo(input.size).reshaped([input.size, 1])];
    const positions = nonzeroPositions(input);
    const result = Tensor.allocate('int64', [positions.length, shape.length]);
    // Coordinates fit the low words, which spares a bigint for each.
    const words = wordsOf(result);
    const rank = shape.length;
    // Each pass takes the last coordinate off the positions. They ascend, so it seldom has to divide.
    for (let axis = rank - 1; axis >= 0; axis--) {
      const size = shape[axis];
      for (let row = 0, outer = 0, start = 0; row < positions.length; row++) {
        const position = positions[row];
        if (position - start >= size) start = (outer = (position / size) >>> 0) * size;
        words[2 * (row * rank + axis)] = position - start;
        positions[row] = outer;
      }
    }
    return [result];
  },
});

/** The gradient of the rows that `indices` took from a tensor of this shape. */
export function slicesOf(dy: Tensor, shape: Tensor, indices: Tensor): IndexedSlices {
  const rows = indices.dtype === 'int64' ? indices : ops.cast(indices, 'int32');
  if (ops.rank(rows) === 1) return new IndexedSlices(dy, rows, shape);
  const values = ops.reshape(dy, ops.size(rows), ops.dims(dy, ops.rank(rows)));
  return new IndexedSlices(values, ops.reshape(rows, -1), shape);
}

/** The dense gradient of a gather along any axis. `axis` and `batchDims` count from the front. */
export function ungather(dy: Tensor, params: Tensor, indices: Tensor, axis: ops.Size, batchDims: ops.Size): Tensor {
  const [batch, outer] = [ops.size(params, 0, batchDims), ops.size(params, batchDims, axis)];
  const [slabs, length] = [ops.times(batch, outer), ops.dim(params, axis)];
  const taken = ops.size(indices, batchDims);
  // The dimensions up to the axis make one long list of rows.
  const firstRows = ops.reshape(ops.mul(ops.count(slabs), length), batch, outer, 1);
  const rows = ops.add(firstRows, ops.reshape(ops.cast(indices, 'int32'), batch, 1, taken));
  const values = ops.reshape(dy, batch, outer, taken, ops.size(params, ops.plus(axis, 1)));
  return ops.reshapeLike(emit('UnsortedSegmentSum', [values, rows, ops.times(slabs, length)]), params);
}

implementGradient('Gather', ({ inputs: [params, indices] }, [dy]) => [slicesOf(dy, ops.dims(params), indices)]);

implementGradient('GatherV2', ({ inputs: [params, indices, dim], attrs }, [dy]) => {
  const axis = ops.axisOf(params, ops.int(dim));
  if (axis === 0) return [slicesOf(dy, ops.dims(params), indices)];
  return [ungather(dy, params, indices, axis, ops.axisOf(indices, attrs.batch_dims))];
});

export function ungatherNd(
  dy: Tensor,
  params: Tensor,
  indices: Tensor,
  attrs: { readonly bad_indices_policy: string },
): Gradient[] {
  const depth = ops.dim(indices, -1);
  if (depth === 0) return [ops.unbroadcast(dy, params)];
  if (depth === 1 && !ignoresBadIndices(attrs.bad_indices_policy)) {
    return [slicesOf(dy, ops.dims(params), ops.reshape(indices, ops.dims(indices, 0, -1)))];
  }
  // A scatter wants a list of indices, where a gather also takes a single one.
  const list = [indices, dy].map((x) => ops.expand(x, 0));
  return ops.related('ScatterNd', [...list, shapeVector(params, indices.dtype)], attrs);
}

implementGradient('GatherNd', ({ inputs: [params, indices], attrs }, [dy]) => ungatherNd(dy, params, indices, attrs));
