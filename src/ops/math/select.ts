// Ops that choose, for each element, among their inputs.
import { isComplex, slotsOf } from '../../core/dtype.js';
import { broadcastShapes, formatShape, mergeDims, mergeShapes, sameShape } from '../../core/shape.js';
import type { PartialShape, Shape, TensorSpec } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { inFloat32 } from '../../kernel/compose.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { broadcastLoop, forEachBroadcastRun } from './broadcast.js';
import { slotLoop } from './loops.js';
import { unsupported } from './scalar-functions.js';
import { commonHandleData } from './add-n.js';

function select(shape: Shape, condition: Tensor, ifTrue: Tensor, ifFalse: Tensor): Tensor {
  const result = Tensor.allocate(ifTrue.dtype, shape);
  const slots = slotsOf(result.dtype);
  const [target, flags, first, second] = [result, condition, ifTrue, ifFalse].map(
    ({ elements }) => elements as unknown[],
  );
  const shapes = [
    [...shape, slots],
    [...condition.shape, 1],
    [...ifTrue.shape, slots],
    [...ifFalse.shape, slots],
  ];
  forEachBroadcastRun(shapes[0], shapes, ([at, flag, i, j], [, flagStep, di, dj], length) => {
    for (; length--; flag += flagStep, i += di, j += dj) target[at++] = flags[flag] ? first[i] : second[j];
  });
  return result;
}

/** The condition is a scalar, a vector that chooses whole rows, or as large as the branches. */
function selectShape(condition: PartialShape, ifTrue: PartialShape, ifFalse: PartialShape): PartialShape {
  const shape = mergeShapes(ifTrue, ifFalse, 'the shapes of the two branches');
  if (!condition?.length) return shape;
  if (condition.length > 1 || shape?.length === 0)
    return mergeShapes(condition, shape, 'the shapes of the condition and the branches');
  return (
    shape && [mergeDims(condition[0], shape[0], 'the lengths of the condition and the branches'), ...shape.slice(1)]
  );
}

const branchHandleData = (inputs: readonly ShapeInput[]): readonly TensorSpec[] | null =>
  inputs[1].handleData && inputs[2].handleData && commonHandleData(inputs.slice(1));

implementOp('Select', {
  shape: ({ inputs }) => [
    { shape: selectShape(inputs[0].shape, inputs[1].shape, inputs[2].shape), handleData: branchHandleData(inputs) },
  ],
  kernel(_, [condition, ifTrue, ifFalse]) {
    const shape = selectShape(condition.shape, ifTrue.shape, ifFalse.shape)!;
    return [select(shape, condition.reshaped(shape.map((_, i) => condition.shape[i] ?? 1)), ifTrue, ifFalse)];
  },
});

implementOp('SelectV2', {
  shape: ({ inputs }) => [
    {
      shape: broadcastShapes(inputs[0].shape, broadcastShapes(inputs[1].shape, inputs[2].shape)),
      handleData: branchHandleData(inputs),
    },
  ],
  kernel: (_, [condition, ifTrue, ifFalse]) => [
    select(broadcastShapes(condition.shape, broadcastShapes(ifTrue.shape, ifFalse.shape)), condition, ifTrue, ifFalse),
  ],
});

// Unlike Minimum and Maximum, these ignore a bound that is NaN.
const atMost = slotLoop((value: number, bound: number) => (bound < value ? bound : value));
const atLeast = slotLoop((value: number, bound: number) => (value < bound ? bound : value));

implementOp('ClipByValue', {
  shape: unchangedShapes,
  kernel: inFloat32((_, [x, low, high]) => {
    if (isComplex(x.dtype)) throw unsupported(x.dtype);
    for (const { shape } of [low, high]) {
      if (!shape.length || sameShape(shape, x.shape)) continue;
      throw invalidArgument(
        `a bound must be a scalar or have shape ${formatShape(x.shape)}, not ${formatShape(shape)}`,
      );
    }
    return [broadcastLoop(atLeast, broadcastLoop(atMost, x, high), low)];
  }),
});

implementGradient('Select', (call, [dy]) => {
  const [condition] = call.inputs;
  const zeros = ops.zerosLike(dy);
  return ops.ifWanted(
    call,
    null,
    () => emit('Select', [condition, dy, zeros]),
    () => emit('Select', [condition, zeros, dy]),
  );
});

ops.implementDerivatives({
  SelectV2: [null, (dy, condition) => ops.where(condition, dy, 0), (dy, condition) => ops.where(condition, 0, dy)],
  ClipByValue: [
    (dy, x, low, high) => ops.where(emit('LogicalOr', [ops.less(x, low), ops.greater(x, high)]), 0, dy),
    (dy, x, low) => ops.where(ops.less(x, low), dy, 0),
    (dy, x, _, high) => ops.where(ops.greater(x, high), dy, 0),
  ],
});
