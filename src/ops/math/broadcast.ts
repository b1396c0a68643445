// The one implementation of broadcasting.
import type { DType } from '../../core/dtype.js';
import { allocateToOverwrite, fastLoops } from '../../core/fast-loops.js';
import { forEachLongRun, forEachRun, layoutsIn, type RunVisitor } from '../../core/movement.js';
import { broadcastShapes, type Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { binaryLoop, type Loop } from './loops.js';
import type { BinaryOp } from './scalar-functions.js';

/** Walks `shape` in runs, over dense operands whose shapes broadcast to it. */
export function forEachBroadcastRun(shape: Shape, operands: readonly Shape[], visit: RunVisitor): void {
  forEachRun(shape, layoutsIn(shape, operands), visit);
}

export function broadcastLoop(loop: Loop, x: Tensor, y: Tensor, dtype: DType = x.dtype): Tensor {
  const result = allocateToOverwrite(dtype, broadcastShapes(x.shape, y.shape));
  const { size, shape, elements } = result;
  const left = x.elements;
  const right = y.elements;
  if ((x.size === size || x.size === 1) && (y.size === size || y.size === 1)) {
    loop(size, elements, 0, 1, left, 0, x.size === 1 ? 0 : 1, right, 0, y.size === 1 ? 0 : 1);
  } else {
    forEachLongRun(shape, layoutsIn(shape, [shape, x.shape, y.shape]), (at, steps, length) =>
      loop(length, elements, at[0], steps[0], left, at[1], steps[1], right, at[2], steps[2]),
    );
  }
  return result;
}

/** Applies a binary op to two tensors of one dtype. */
export const applyBinary = (op: BinaryOp, x: Tensor, y: Tensor): Tensor =>
  fastLoops()?.mapDoubles(op, [x, y]) ?? broadcastLoop(binaryLoop(op, x.dtype), x, y);

/** The shape function of an op that broadcasts all its inputs together. */
export const broadcastShape: ShapeFunction<unknown> = ({ inputs }) => [
  inputs.map((input) => input.shape).reduce((a, b) => broadcastShapes(a, b)),
];
