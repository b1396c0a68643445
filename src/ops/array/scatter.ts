// Writing slices by index. Every index is checked before the first write, so a failure changes nothing.
import { copyRows } from '../../core/movement.js';
import {
  formatShape,
  isCompatible,
  mergeShapes,
  multiplyDims,
  sizeOf,
  withRank,
  withRankAtLeast,
} from '../../core/shape.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf, vector } from '../../core/values.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { runCombiner, type Combination } from './combine.js';
import { filled } from './fill.js';
import { checkedIndices, ignoresBadIndices, sliceNumbers } from './indices.js';
import { knownSizes } from './operands.js';
import { writableCopy } from './slice.js';

/** Combines consecutive slices of `updates` into the `rows` of `width` elements, passing over negative ones. */
export function combineRows(
  target: Tensor,
  rows: ArrayLike<number>,
  width: number,
  updates: Tensor,
  how: Combination,
): void {
  if (how === 'update')
    return copyRows(target, updates, { indexed: 'target', rows, width, targetOffset: 0, sourceOffset: 0 });
  const combine = runCombiner(how, target, updates);
  for (let i = 0; i < rows.length; i++) if (rows[i] >= 0) combine(rows[i] * width, i * width, width);
}

function checkUpdates(
  updates: PartialShape,
  expected: PartialShape,
  target: PartialShape,
  indices: PartialShape,
): void {
  if (isCompatible(updates, expected)) return;
  throw invalidArgument(
    `for indices ${formatShape(indices)} into shape ${formatShape(target)}, ` +
      `updates must have shape ${formatShape(expected)}, not ${formatShape(updates)}`,
  );
}

/** Refuses shapes that `scatterRows` would. */
export function checkScatterRows(target: PartialShape, indices: PartialShape, updates: PartialShape): void {
  withRankAtLeast(target, 1, 'the tensor to update');
  if (updates?.length) checkUpdates(updates, target && indices && [...indices, ...target.slice(1)], target, indices);
}

/** Combines `updates`, or one scalar, into slices along the first dimension of a tensor that the caller may write. */
export function scatterRows(target: Tensor, indices: Tensor, updates: Tensor, how: Combination): void {
  checkScatterRows(target.shape, indices.shape, updates.shape);
  const rows = checkedIndices(indices, target.shape[0]);
  const width = sizeOf(target.shape, 1);
  if (updates.shape.length) return combineRows(target, rows, width, updates, how);
  const combine = runCombiner(how, target, filled([rows.length && width], updates));
  for (let i = 0; i < rows.length; i++) combine(rows[i] * width, 0, width);
}

/** Refuses shapes that `scatterNd` would. */
export function checkScatterNd(target: PartialShape, indices: PartialShape, updates: PartialShape): void {
  withRankAtLeast(indices, 1, 'indices');
  const sizes = [target, indices, updates].map(multiplyDims);
  if (sizes.includes(0) && (sizes[1] > 0 || sizes[2] > 0)) {
    throw invalidArgument(
      `indices ${formatShape(indices)} and updates ${formatShape(updates)} must both be empty, ` +
        `or nothing may be, for shape ${formatShape(target)}`,
    );
  }
  const depth = indices?.at(-1) ?? -1;
  const outer = indices && indices.slice(0, -1);
  if (outer && updates && !isCompatible(updates.slice(0, outer.length), outer)) {
    throw invalidArgument(
      `for indices ${formatShape(indices)}, the shape of updates, ${formatShape(updates)}, must start with ${formatShape(outer)}`,
    );
  }
  if (!target || !indices || depth < 0) return;
  if (depth > target.length)
    throw invalidArgument(`indices of ${depth} coordinates do not fit shape ${formatShape(target)}`);
  checkUpdates(updates, [...indices.slice(0, -1), ...target.slice(depth)], target, indices);
}

/**
 * Combines `updates` into the slices, of a tensor that the caller may write, whose coordinates the last dimension of
 * `indices` holds. A vector of indices is read as a column.
 */
export function scatterNd(
  target: Tensor,
  indices: Tensor,
  updates: Tensor,
  how: Combination,
  badIndicesPolicy = '',
): void {
  const coordinates = indices.shape.length === 1 ? indices.reshaped([indices.size, 1]) : indices;
  checkScatterNd(withRankAtLeast(target.shape, 1, 'the tensor to update'), coordinates.shape, updates.shape);
  const ignoreBad = ignoresBadIndices(badIndicesPolicy);
  if (!updates.size) return;
  const width = sizeOf(target.shape, coordinates.shape.at(-1));
  combineRows(target, sliceNumbers(coordinates, target.shape, ignoreBad), width, updates, how);
}

/** The ops on plain tensors do not take a vector of indices for a column. */
function scatteredShape(target: PartialShape, indices: PartialShape, updates: PartialShape): PartialShape {
  checkScatterNd(target, indices, withRankAtLeast(updates, 1, 'updates'));
  return target;
}

implementOp('ScatterNd', {
  shape: ({ inputs: [indices, updates, shape] }) => [
    scatteredShape(knownSizes(shape, 'shape'), indices.shape, updates.shape),
  ],
  kernel({ attrs }, [indices, updates, shape]) {
    const result = Tensor.allocate(
      updates.dtype,
      scatteredShape(knownSizes(shape, 'shape'), indices.shape, updates.shape)!,
    );
    scatterNd(result, indices, updates, 'add', attrs.bad_indices_policy);
    return [result];
  },
});

for (const [name, how] of [
  ['TensorScatterUpdate', 'update'],
  ['TensorScatterAdd', 'add'],
  ['TensorScatterSub', 'sub'],
  ['TensorScatterMin', 'min'],
  ['TensorScatterMax', 'max'],
  ['ScatterNdNonAliasingAdd', 'add'],
] as const) {
  implementOp(name, {
    shape: ({ inputs: [tensor, indices, updates] }) => [scatteredShape(tensor.shape, indices.shape, updates.shape)],
    kernel({ attrs }, [tensor, indices, updates]) {
      if (name !== 'ScatterNdNonAliasingAdd') scatteredShape(tensor.shape, indices.shape, updates.shape);
      const result = writableCopy(tensor);
      scatterNd(result, indices, updates, how, attrs.bad_indices_policy);
      return [result];
    },
  });
}

// Tensors are immutable, so these update a copy.
for (const [name, how] of [
  ['InplaceUpdate', 'update'],
  ['InplaceAdd', 'add'],
  ['InplaceSub', 'sub'],
] as const) {
  implementOp(name, {
    shape: unchangedShapes,
    kernel(_, [x, i, v]) {
      const [count] = withRank(i.shape, 1, 'i');
      const [length] = withRankAtLeast(x.shape, 1, 'x');
      mergeShapes(v.shape, x.shape.toSpliced(0, 1, count), 'the shapes of v and of the rows i of x');
      if (!x.size) return [x];
      const result = writableCopy(x);
      const rows = numbersOf(i).map((row) => ((row % length) + length) % length);
      scatterRows(result, vector('int32', rows), v, how);
      return [result];
    },
  });
}

/** The slices of `x` that a scatter's updates went to. */
const slicesAt = (x: Tensor, indices: Tensor, attrs: object): Tensor =>
  ops.related('GatherNd', [x, ops.rank(indices) === 1 ? ops.expand(indices, 1) : indices], attrs)[0];

implementGradient('ScatterNd', ({ inputs: [indices], attrs }, [dy]) => [null, slicesAt(dy, indices, attrs)]);

implementGradient(['TensorScatterAdd', 'ScatterNdNonAliasingAdd'], ({ inputs: [, indices], attrs }, [dy]) => [
  dy,
  null,
  slicesAt(dy, indices, attrs),
]);

implementGradient('TensorScatterSub', ({ inputs: [, indices], attrs }, [dy]) => [
  dy,
  null,
  ops.neg(slicesAt(dy, indices, attrs)),
]);

implementGradient('TensorScatterUpdate', ({ inputs: [, indices, updates], attrs }, [dy]) => [
  ...ops.related('TensorScatterUpdate', [dy, indices, ops.zerosLike(updates)], attrs),
  null,
  slicesAt(dy, indices, attrs),
]);

// The element and the updates that tie for a result share its gradient equally.
implementGradient(
  ['TensorScatterMin', 'TensorScatterMax'],
  ({ inputs: [x, indices, updates], outputs: [y], attrs }, [dy]) => {
    const kept = ops.indicator(ops.equal(x, y), dy);
    const taken = ops.indicator(ops.equal(updates, slicesAt(y, indices, attrs)), dy);
    const shares = ops.div(dy, ops.related('TensorScatterAdd', [kept, indices, taken], attrs)[0]);
    return [ops.mul(kept, shares), null, ops.mul(taken, slicesAt(shares, indices, attrs))];
  },
);
