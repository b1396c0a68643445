// Ops that make tensors from one or two values.
import { slotsOf } from '../../core/dtype.js';
import { allocateToOverwrite } from '../../core/fast-loops.js';
import { broadcasted, copyRun } from '../../core/movement.js';
import { sizeOf, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf, requireScalar, scalar } from '../../core/values.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { zerosLikeVariant } from '../../kernel/variants.js';
import * as ops from '../algebra/index.js';
import { holding, knownNumber, knownSizes, lenientScalar, lenientVector, type Operand } from './operands.js';

/** A new tensor, which the caller may go on to write, with the scalar `value` everywhere. */
export function filled(shape: Shape, value: Tensor): Tensor {
  if (slotsOf(value.dtype) > 1) return broadcasted(value, [1, ...shape]).reshaped(shape);
  const [element] = value.elements;
  const result = allocateToOverwrite(value.dtype, shape);
  (result.elements as unknown[]).fill(element);
  return result;
}

implementOp('Fill', {
  shape({ inputs: [dims, value] }) {
    withRank(value.shape, 0, 'value');
    return [holding(knownSizes(dims, 'dims'), value)];
  },
  kernel: (_, [dims, value]) => [
    filled(knownSizes(lenientVector(dims), 'dims')!, requireScalar(lenientScalar(value), 'value')),
  ],
});

implementOp('Empty', {
  shape: ({ inputs: [shape] }) => [knownSizes(shape, 'shape')],
  kernel: ({ attrs }, [shape]) => [Tensor.allocate(attrs.dtype, knownSizes(shape, 'shape')!)],
});

export function zerosLike(tensor: Tensor): Tensor {
  return tensor.dtype === 'variant' ? zerosLikeVariant(tensor, zerosLike) : Tensor.allocate(tensor.dtype, tensor.shape);
}

implementOp('ZerosLike', { shape: unchangedShapes, kernel: (_, [x]) => [zerosLike(x)] });
implementOp('OnesLike', { shape: unchangedShapes, kernel: (_, [x]) => [filled(x.shape, scalar(x.dtype, 1))] });

function oneHotShape([indices, depth, on, off]: readonly Operand[], axis: number): PartialShape {
  const size = knownNumber(depth, 'depth');
  withRank(on.shape, 0, 'on_value');
  withRank(off.shape, 0, 'off_value');
  if (size !== undefined && size < 0) throw invalidArgument(`depth must not be negative, but is ${size}`);
  const rank = indices.shape?.length ?? Infinity;
  if (axis < -1 || axis > rank) throw invalidArgument(`axis must be -1 or in [0, ${rank}], but is ${axis}`);
  return indices.shape && indices.shape.toSpliced(axis < 0 ? rank : axis, 0, size ?? -1);
}

implementOp('OneHot', {
  shape: ({ inputs, attrs }) => [oneHotShape(inputs, attrs.axis)],
  kernel({ attrs }, inputs) {
    const [indices, , on, off] = inputs;
    const result = filled(oneHotShape(inputs, attrs.axis)!, off);
    const axis = attrs.axis < 0 ? indices.shape.length : attrs.axis;
    const [depth, inner] = [result.shape[axis], sizeOf(indices.shape, axis)];
    const hot = numbersOf(indices);
    for (let i = 0; i < hot.length; i++) {
      const within = i % inner;
      if (hot[i] >= 0 && hot[i] < depth) copyRun(result, (i - within) * depth + hot[i] * inner + within, on, 0, 1);
    }
    return [result];
  },
});

implementGradient('Fill', ({ inputs: [, value] }, [dy]) => [null, ops.reshapeLike(ops.sumAll(dy), value)]);
implementGradient(['ZerosLike', 'OnesLike'], noGradient);

implementGradient('OneHot', (call, [dy]) => {
  const [indices, depth] = call.inputs;
  const total = (on: number): Tensor =>
    ops.sumAll(ops.mul(dy, ops.related('OneHot', [indices, depth, ops.cast(on, dy.dtype), 1 - on], call.attrs)[0]));
  return ops.ifWanted(
    call,
    null,
    null,
    () => total(1),
    () => total(0),
  );
});
