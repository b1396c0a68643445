// Ops that repeat their input.
import { broadcasted, extractBox } from '../../core/movement.js';
import { formatShape, multiplyDims, sameShape, stridesOf, withRank } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { knownSizes } from './operands.js';

function tiledShape(shape: PartialShape, multiples: PartialShape): PartialShape {
  if (!multiples) return shape && shape.map((size) => (size ? -1 : 0));
  return withRank(shape, multiples.length, `an input with ${multiples.length} multiples`).map((size, axis) =>
    multiplyDims([size, multiples[axis]]),
  );
}

implementOp('Tile', {
  shape: ({ inputs: [input, multiples] }) => [tiledShape(input.shape, knownSizes(multiples, 'multiples'))],
  kernel(_, [input, counts]) {
    const multiples = knownSizes(counts, 'multiples')!;
    const shape = tiledShape(input.shape, multiples)!;
    if (sameShape(shape, input.shape)) return [input];
    const box = input.shape.flatMap((size, axis) => [multiples[axis], size]);
    const strides = stridesOf(input.shape).flatMap((stride) => [0, stride]);
    return [extractBox(input, box, { offset: 0, strides }).reshaped(shape)];
  },
});

export function broadcastToShape(shape: PartialShape, wanted: PartialShape): PartialShape {
  if (!shape || !wanted) return wanted;
  const added = wanted.length - shape.length;
  if (added < 0 || shape.some((size, i) => Math.abs(size) !== 1 && ![size, -1].includes(wanted[added + i]))) {
    throw invalidArgument(`cannot broadcast shape ${formatShape(shape)} to ${formatShape(wanted)}`);
  }
  return wanted.map((size, axis) => (shape[axis - added] > 1 ? shape[axis - added] : size));
}

export const broadcastTo = (tensor: Tensor, shape: Shape): Tensor =>
  broadcasted(tensor, broadcastToShape(tensor.shape, shape)!);

implementOp('BroadcastTo', {
  shape: ({ inputs: [input, shape] }) => [broadcastToShape(input.shape, knownSizes(shape, 'shape'))],
  kernel: (_, [input, shape]) => [broadcastTo(input, knownSizes(shape, 'shape')!)],
});

implementGradient('Tile', ({ inputs: [x, multiples] }, [dy]) => {
  const copies = ops.reshape(dy, emit('Pack', [ops.ints(multiples), ops.dims(x)], { axis: 1 }));
  return [ops.reshapeLike(ops.sum(copies, ops.mul(ops.count(ops.rank(x)), 2)), x)];
});

implementGradient('BroadcastTo', ({ inputs: [x] }, [dy]) => [ops.unbroadcast(dy, x)]);
