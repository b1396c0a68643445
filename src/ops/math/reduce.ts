import { integerRange, isBigInt, isComplex, isFloat, type DType } from '../../core/dtype.js';
import { broadcasted } from '../../core/movement.js';
import { formatShape, normalizeAxis, sizeOf, unknownShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { bigIntsOf, floatsOf, listOf, scalar } from '../../core/values.js';
import { emit, emitAll } from '../../kernel/builder.js';
import { widened } from '../../kernel/compose.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import type { GradientFunction } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { sumQuickly } from '../../numerics/fast-product.js';
import * as ops from '../algebra/index.js';
import { applyBinary, forEachBroadcastRun } from './broadcast.js';
import { cast } from './cast.js';
import { binaryLoop } from './loops.js';
import { applyUnary, conjugated } from './unary.js';

/** The binary ops that reductions, scans and segments repeat. */
export type Fold = 'AddV2' | 'Mul' | 'Minimum' | 'Maximum' | 'LogicalAnd' | 'LogicalOr';

/** A new tensor full of the value that `fold` leaves unchanged. */
export function identityOf(fold: Fold, dtype: DType, shape: Shape): Tensor {
  const result = Tensor.allocate(dtype, shape);
  if (fold === 'AddV2' || fold === 'LogicalOr') return result;
  let value: number | bigint = 1;
  if (fold === 'Minimum') value = isFloat(dtype) ? Infinity : integerRange(dtype)[1];
  if (fold === 'Maximum') value = isFloat(dtype) ? -Infinity : integerRange(dtype)[0];
  if (!isBigInt(dtype)) return broadcasted(scalar(dtype, Number(value)), shape);
  bigIntsOf(result).fill(BigInt(value));
  return result;
}

/** The dtype in which sums and products of `dtype` build up. */
export const accumulatorType = (dtype: DType): DType =>
  isFloat(dtype) ? 'float64' : isComplex(dtype) ? 'complex128' : dtype;

/** Folds `input` along the dimensions at which `shape` is 1. The result has the accumulator's dtype. */
function foldTo(fold: Fold, input: Tensor, shape: Shape): Tensor {
  const result = identityOf(fold, accumulatorType(input.dtype), shape);
  if (fold === 'AddV2' && sumQuickly(result, input)) return result;
  const loop = binaryLoop(fold, result.dtype);
  const [totals, terms] = [result.elements, widened(input).elements];
  forEachBroadcastRun(input.shape, [shape, input.shape], (at, steps, length) =>
    loop(length, totals, at[0], steps[0], totals, at[0], steps[0], terms, at[1], steps[1]),
  );
  return result;
}

function mean(input: Tensor, shape: Shape): Tensor {
  const count = input.size && input.size / sizeOf(shape);
  if (isFloat(input.dtype) || isComplex(input.dtype)) {
    const sums = foldTo('AddV2', input, shape);
    // The mean of nothing is NaN for real floats only.
    if (!count && isComplex(input.dtype)) return sums;
    return Tensor.wrap(
      sums.dtype,
      shape,
      floatsOf(sums).map((sum) => sum / count),
    );
  }
  const wide = input.dtype === 'uint64' ? input : cast(input, 'int64');
  return applyBinary('Div', foldTo('AddV2', wide, shape), scalar(wide.dtype, count || 1));
}

function euclideanNorm(input: Tensor, shape: Shape): Tensor {
  const wide = cast(input, accumulatorType(input.dtype));
  const squares = applyBinary('Mul', wide, conjugated(wide));
  return applyUnary({ float: Math.sqrt }, cast(foldTo('AddV2', squares, shape), 'float64'));
}

const folding = (fold: Fold) => (input: Tensor, shape: Shape) => foldTo(fold, input, shape);

/** The engine's own search finds a false one far sooner than a loop does. */
const all = (input: Tensor, shape: Shape): Tensor =>
  sizeOf(shape) === 1
    ? scalar('bool', Number(!(input.elements as Uint8Array).includes(0))).reshaped(shape)
    : foldTo('LogicalAnd', input, shape);

const REDUCTIONS = {
  Sum: folding('AddV2'),
  Prod: folding('Mul'),
  Min: folding('Minimum'),
  Max: folding('Maximum'),
  All: all,
  Any: folding('LogicalOr'),
  Mean: mean,
  EuclideanNorm: euclideanNorm,
};

function reducedShape(shape: Shape, axes: readonly number[], keepDims: boolean): Shape {
  const reduced = axes.map((axis) => normalizeAxis(axis, shape.length, 'reduction axis'));
  return shape.flatMap((size, axis) => (reduced.includes(axis) ? (keepDims ? [1] : []) : [size]));
}

/** Reduces along `axes`, which may be negative but may not repeat. */
export function reduce(op: keyof typeof REDUCTIONS, input: Tensor, axes: readonly number[], keepDims = false): Tensor {
  const shape = reducedShape(input.shape, axes, false);
  if (shape.length + axes.length !== input.shape.length) {
    throw invalidArgument(`the reduction axes [${axes.join(', ')}] name a dimension twice`);
  }
  const result = cast(REDUCTIONS[op](input, reducedShape(input.shape, axes, true)), input.dtype);
  return keepDims ? result : result.reshaped(shape);
}

const reductionShape: ShapeFunction<{ keep_dims: boolean }> = ({ inputs: [{ shape }, axes], attrs }) => {
  if (axes.shape && axes.shape.length > 1) {
    throw invalidArgument(`the reduction axes must be a scalar or a vector, but have shape ${formatShape(axes.shape)}`);
  }
  if (shape && axes.value) return [reducedShape(shape, listOf(axes.value), attrs.keep_dims)];
  return [shape && attrs.keep_dims ? unknownShape(shape.length) : null];
};

for (const op of Object.keys(REDUCTIONS) as (keyof typeof REDUCTIONS)[]) {
  implementOp(op, {
    shape: reductionShape,
    kernel: ({ attrs }, [input, axes]) => [reduce(op, input, listOf(axes), attrs.keep_dims)],
  });
}

/** The gradient `dy` and the result `y` broadcast against the input `x`. */
function reductionGradient(
  rule: (dy: Tensor, x: Tensor, y: () => Tensor, axes: Tensor) => Tensor,
): GradientFunction<unknown> {
  return ({ inputs: [x, axes], outputs: [y] }, [dy]) => [
    rule(ops.unreduced(dy, x, axes), x, () => ops.unreduced(y, x, axes), axes),
  ];
}

/** Shares a gradient equally among the elements of `x` that tie for the result. */
export function sharedAmongTies(dy: Tensor, x: Tensor, y: Tensor, axes: ops.Size): Tensor {
  const ties = ops.indicator(ops.equal(x, y), dy);
  return ops.mul(ties, ops.div(dy, ops.sum(ties, axes, true)));
}

/** For each element, the product of the others that it is reduced with. Dividing by it instead would fail at zero. */
function productOfOthers(x: Tensor, axes: Tensor, results: ops.Size): Tensor {
  const groups = ops.cast(ops.axisMask(axes, ops.rank(x)), 'int32');
  const order = ops.concat(emitAll('DynamicPartition', [ops.count(ops.rank(x)), groups], { num_partitions: 2 }), 0);
  const moved = emit('Transpose', [x, order]);
  const rows = ops.reshape(moved, results, -1);
  const [before, after] = [false, true].map((reverse) => emit('Cumprod', [rows, 1], { exclusive: true, reverse }));
  return emit('Transpose', [ops.reshapeLike(ops.mul(before, after), moved), emit('InvertPermutation', [order])]);
}

function meanGradient(dy: Tensor, x: Tensor): Tensor {
  const [terms, means] = [ops.size(x), ops.size(dy)];
  const count =
    typeof terms === 'number' && typeof means === 'number'
      ? terms / (means || 1)
      : emit('FloorDiv', [terms, emit('Maximum', [ops.cast(means, 'int32'), 1])]);
  return ops.broadcastLike(ops.div(dy, ops.cast(count, dy.dtype)), x);
}

implementGradient('Sum', reductionGradient(ops.broadcastLike));
implementGradient('Mean', reductionGradient(meanGradient));
implementGradient(
  ['Min', 'Max'],
  reductionGradient((dy, x, y, axes) => sharedAmongTies(dy, x, y(), ops.ints(axes))),
);
implementGradient(
  'Prod',
  reductionGradient((dy, x, _, axes) =>
    ops.reshapeLike(ops.mul(dy, ops.conj(productOfOthers(x, axes, ops.size(dy)))), x),
  ),
);
implementGradient(
  'EuclideanNorm',
  reductionGradient((dy, x, y) => ops.div(x, ops.div(y(), dy))),
);
