// Ops that report shapes, or compute with them.
import type { DType } from '../../core/dtype.js';
import { formatShape, isCompatible, mergeShapes, range, sameShape } from '../../core/shape.js';
import { withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers, vector, vectorOf } from '../../core/values.js';
import { passGradients } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { holding } from './operands.js';

function sizesTensor(dtype: DType, shape: Shape, sizes: readonly number[]): Tensor {
  if (dtype === 'int32' && sizes.some((size) => size >= 2 ** 31)) {
    throw invalidArgument(`[${sizes.join(', ')}] does not fit int32: set out_type to int64`);
  }
  return fromNumbers(dtype, shape, sizes);
}

implementOp(['Shape', 'ShapeN'], {
  shape: ({ inputs }) => inputs.map(({ shape }) => [shape?.length ?? -1]),
  kernel: ({ attrs }, inputs) => inputs.map(({ shape }) => sizesTensor(attrs.out_type, [shape.length], shape)),
});

implementOp('Size', {
  shape: scalarShapes,
  kernel: ({ attrs }, [input]) => [sizesTensor(attrs.out_type, [], [input.size])],
});

implementOp('Rank', {
  shape: scalarShapes,
  kernel: (_, [input]) => [sizesTensor('int32', [], [input.shape.length])],
});

function ensuredShape(shape: PartialShape, expected: PartialShape): PartialShape {
  if (!isCompatible(shape, expected)) {
    throw invalidArgument(`shape ${formatShape(shape)} is not compatible with the expected ${formatShape(expected)}`);
  }
  return mergeShapes(shape, expected);
}

implementOp('EnsureShape', {
  shape: ({ inputs: [input], attrs }) => [holding(ensuredShape(input.shape, attrs.shape), input)],
  kernel({ attrs }, [input]) {
    ensuredShape(input.shape, attrs.shape);
    return [input];
  },
});

/** In a value, a negative size does not stand for an unknown one: it goes with 1 and with itself. */
function broadcastValues(a: Shape, b: Shape): Shape {
  const rank = Math.max(a.length, b.length);
  return range(rank).map((axis) => {
    const [x, y] = [a[axis - rank + a.length] ?? 1, b[axis - rank + b.length] ?? 1];
    if (x === y || x === 1 || y === 1) return x === 1 ? y : x;
    throw invalidArgument(`incompatible shapes: [${a.join(', ')}] and [${b.join(', ')}]`);
  });
}

implementOp('BroadcastArgs', {
  shape({ inputs }) {
    const lengths = inputs.map(({ shape }, i) => withRank(shape, 1, `s${i}`)[0]);
    return [[lengths.includes(-1) ? -1 : Math.max(...lengths)]];
  },
  kernel: (_, [s0, s1]) => [vector(s0.dtype, broadcastValues(vectorOf(s0, 's0'), vectorOf(s1, 's1')))],
});

implementOp('BroadcastGradientArgs', {
  shape: ({ inputs }) =>
    inputs.map(({ shape }, i) => {
      withRank(shape, 1, `s${i}`);
      return [-1];
    }),
  kernel(_, inputs) {
    const [a, b] = inputs.map((input, i) => vectorOf(input, `s${i}`));
    const rank = broadcastValues(a, b).length;
    const summedAxes = (shape: Shape): number[] =>
      sameShape(a, b) ? [] : range(rank).filter((axis) => (shape[axis - rank + shape.length] ?? 1) === 1);
    return [a, b].map((shape) => vector(inputs[0].dtype, summedAxes(shape)));
  },
});

implementGradient('EnsureShape', passGradients);
