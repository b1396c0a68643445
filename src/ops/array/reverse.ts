// Ops that reorder elements along their axes.
import { copyBox, extractBox } from '../../core/movement.js';
import { formatShape, mergeDims, mergeShapes, normalizeAxis, range, stridesOf } from '../../core/shape.js';
import { withRank, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, vectorOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp, type AttrsOf } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { concatenated } from './concat.js';
import { knownList, type Operand } from './operands.js';
import { boxLayout, sliced, writableCopy } from './slice.js';

function reversed(source: Tensor, axes: readonly number[]): Tensor {
  const { shape } = source;
  const begin = shape.map((size, axis) => (axes.includes(axis) ? size - 1 : 0));
  const steps = shape.map((_, axis) => (axes.includes(axis) ? -1 : 1));
  return extractBox(source, shape, boxLayout(shape, begin, steps));
}

function reverseShape([tensor, dims]: readonly Operand[]): PartialShape {
  const [rank] = withRank(dims.shape, 1, 'dims');
  return rank < 0 ? tensor.shape : withRank(tensor.shape, rank, `a tensor with ${rank} dims`);
}

implementOp('Reverse', {
  shape: ({ inputs }) => [reverseShape(inputs)],
  kernel(_, [tensor, dims]) {
    if (!tensor.shape.length) return [tensor];
    const axes = range(reverseShape([tensor, dims])!.length).filter((axis) => dims.elements[axis]);
    return [reversed(tensor, axes)];
  },
});

function distinctAxes(dims: readonly number[], rank: number): number[] {
  const axes = dims.map((dim) => normalizeAxis(dim, rank));
  if (new Set(axes).size < axes.length) throw invalidArgument(`axis [${dims.join(', ')}] names a dimension twice`);
  return axes;
}

implementOp('ReverseV2', {
  shape({ inputs: [{ shape }, axis] }) {
    const dims = knownList(axis, 'axis');
    if (shape && dims) distinctAxes(dims, shape.length);
    return [shape];
  },
  kernel(_, [tensor, axis]) {
    if (!tensor.shape.length || !tensor.size) return [tensor];
    return [reversed(tensor, distinctAxes(vectorOf(axis, 'axis'), tensor.shape.length))];
  },
});

function reverseSequenceShape(
  [{ shape }, lengths]: readonly Operand[],
  attrs: AttrsOf<'ReverseSequence'>,
): PartialShape {
  const { batch_dim: batchAxis, seq_dim: axis } = attrs;
  const [count] = withRank(lengths.shape, 1, 'seq_lengths');
  if (!shape) return null;
  if (batchAxis === axis || !(batchAxis in shape && axis in shape)) {
    throw invalidArgument(`batch_dim ${batchAxis} and seq_dim ${axis} must be two dimensions of ${formatShape(shape)}`);
  }
  return shape.toSpliced(
    batchAxis,
    1,
    mergeDims(shape[batchAxis], count, 'the batch size and the length of seq_lengths'),
  );
}

implementOp('ReverseSequence', {
  shape: ({ inputs, attrs }) => [reverseSequenceShape(inputs, attrs)],
  kernel({ attrs }, [input, lengths]) {
    const { batch_dim: batchAxis, seq_dim: axis } = attrs;
    const shape = reverseSequenceShape([input, lengths], attrs)!;
    const strides = stridesOf(shape);
    const backwards = strides.toSpliced(axis, 1, -strides[axis]);
    const result = writableCopy(input);
    listOf(lengths).forEach((length, batch) => {
      if (length < 0 || length > shape[axis]) {
        throw invalidArgument(`seq_lengths[${batch}] = ${length} is not in [0, ${shape[axis]}]`);
      }
      const offset = batch * strides[batchAxis];
      const box = shape.toSpliced(batchAxis, 1, 1).toSpliced(axis, 1, length);
      copyBox(box, result, { offset, strides }, input, {
        offset: offset + (length - 1) * strides[axis],
        strides: backwards,
      });
    });
    return [result];
  },
});

function rollShape([input, shift, axis]: readonly Operand[]): PartialShape {
  const shape = mergeShapes(shift.shape, axis.shape, 'the shapes of shift and axis');
  if (shape && shape.length > 1) {
    throw invalidArgument(`shift and axis must be scalars or vectors, but have shape ${formatShape(shape)}`);
  }
  return withRankAtLeast(input.shape, 1, 'the input');
}

implementOp('Roll', {
  shape: ({ inputs }) => [rollShape(inputs)],
  kernel(_, [input, shifts, axes]) {
    const shape = rollShape([input, shifts, axes])!;
    const origin = shape.map(() => 0);
    const totals = shape.map(() => 0n);
    listOf(axes).forEach(
      (dim, i) => (totals[normalizeAxis(dim, shape.length)] += BigInt(shifts.elements[i] as number)),
    );
    const roll = (tensor: Tensor, size: number, axis: number): Tensor => {
      const shift = size && (Number(totals[axis] % BigInt(size)) + size) % size;
      if (!shift) return tensor;
      const tail = sliced(tensor, origin.toSpliced(axis, 1, size - shift), shape.toSpliced(axis, 1, shift));
      return concatenated([tail, sliced(tensor, origin, shape.toSpliced(axis, 1, size - shift))], axis);
    };
    return [shape.reduce(roll, input)];
  },
});

for (const op of ['Reverse', 'ReverseV2', 'ReverseSequence'] as const) {
  implementGradient(op, ({ inputs, attrs }, [dy]) => ops.related(op, [dy, inputs[1]], attrs));
}

implementGradient('Roll', ({ inputs: [, shift, axis] }, [dy]) => [emit('Roll', [dy, ops.neg(shift), axis])]);
