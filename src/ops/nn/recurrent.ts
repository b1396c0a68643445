// What the recurrent cells share.
import type { Tensor } from '../../core/tensor.js';
import { scalar, vector } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { runOp } from '../../kernel/compose.js';
import * as ops from '../algebra/index.js';

export const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));

export const sideBySide = (...matrices: Tensor[]): Tensor => runOp('ConcatV2', [...matrices, scalar('int32', 1)])[0];

export const product = (a: Tensor, b: Tensor, transpose_a = false, transpose_b = false): Tensor =>
  runOp('MatMul', [a, b], { transpose_a, transpose_b })[0];

/** The weights act on the input and the previous output, side by side. */
export const preactivations = (x: Tensor, h: Tensor, weights: Tensor, bias: Tensor): Tensor =>
  runOp('AddV2', [product(sideBySide(x, h), weights), bias])[0];

/** The gradients of `preactivations` for `x` and `h`. */
export function backpropToOperands(gradient: Tensor, weights: Tensor, cells: number): Tensor[] {
  const both = product(gradient, weights, false, true);
  return runOp('SplitV', [both, vector('int32', [both.shape[1] - cells, cells]), scalar('int32', 1)], { num_split: 2 });
}

/** The gradient of the weights in `preactivations`. */
export const weightsGradient = (x: Tensor, state: Tensor, dGates: Tensor): Tensor =>
  emit('MatMul', [ops.concat([x, state], 1), dGates], { transpose_a: true });
