// Dealing slices out by number, and merging them again.
import { allocateZeros } from '../../core/fast-loops.js';
import { mergeShapes, sizeOf, type PartialShape } from '../../core/shape.js';
import { numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { takeRows } from './gather.js';
import { checkedIndices, sliceShape } from './indices.js';
import { valueOf, type Operand } from './operands.js';
import { combineRows } from './scatter.js';

implementOp('DynamicPartition', {
  shape({ inputs: [data, partitions], outputTypes }) {
    const slice = sliceShape(data.shape, partitions.shape, 'partitions');
    return outputTypes.map(() => slice && [-1, ...slice]);
  },
  kernel({ attrs }, [data, partitions]) {
    const slices = data.reshaped([partitions.size, ...sliceShape(data.shape, partitions.shape, 'partitions')!]);
    const members = Array.from({ length: attrs.num_partitions }, (): number[] => []);
    checkedIndices(partitions, members.length, 'partitions').forEach((partition, i) => members[partition].push(i));
    return members.map((rows) => takeRows(slices, rows));
  },
});

function stitchedShape(inputs: readonly Operand[], count: number): PartialShape {
  const indices = inputs.slice(0, count);
  const slice = indices
    .map((numbers, i) => sliceShape(inputs[count + i].shape, numbers.shape, 'indices'))
    .reduce((a, b) => mergeShapes(a, b, 'the shapes of all slices'));
  let length = 0;
  for (const value of indices.map(valueOf)) {
    if (!value) return slice && [-1, ...slice];
    for (const index of numbersOf(value)) length = Math.max(length, index + 1);
  }
  return slice && [length, ...slice];
}

implementOp(['DynamicStitch', 'ParallelDynamicStitch'], {
  shape: ({ inputs, attrs }) => [stitchedShape(inputs, attrs.N)],
  kernel({ attrs }, inputs) {
    const shape = stitchedShape(inputs, attrs.N)!;
    const rows = inputs.slice(0, attrs.N).map((indices) => checkedIndices(indices, shape[0]));
    const merged = allocateZeros(attrs.T, shape);
    rows.forEach((numbers, i) => combineRows(merged, numbers, sizeOf(shape, 1), inputs[attrs.N + i], 'update'));
    return [merged];
  },
});

implementGradient('DynamicPartition', ({ inputs: [data, partitions], attrs }, gradients) => {
  const numbers = ops.reshapeLike(ops.count(ops.size(partitions)), partitions);
  const origins = ops.related('DynamicPartition', [numbers, partitions], attrs);
  return [ops.reshapeLike(emit('DynamicStitch', [...origins, ...gradients]), data)];
});

// As in TensorFlow, a slice that a later one overwrites gets the gradient too.
implementGradient(['DynamicStitch', 'ParallelDynamicStitch'], (call, [dy]) => {
  const indices = call.inputs.slice(0, call.attrs.N);
  return ops.ifWanted(
    call,
    ...indices.map(() => null),
    ...indices.map((rows) => () => emit('GatherV2', [dy, rows, 0])),
  );
});
