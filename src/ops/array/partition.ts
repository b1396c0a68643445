// Dealing slices out by number, and merging them again.
import { formatShape, isCompatible, mergeShapes, sizeOf, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { takeRows } from './gather.js';
import { checkedIndices } from './indices.js';
import { valueOf, type Operand } from './operands.js';
import { combineRows } from './scatter.js';

/** The shape of the slice of `data` that each element of `numbers` stands for. */
function sliceShape({ shape: data }: Operand, { shape: numbers }: Operand, what: string): PartialShape {
  if (!data || !numbers) return null;
  if (!isCompatible(data.slice(0, numbers.length), numbers)) {
    throw invalidArgument(
      `the shape of data, ${formatShape(data)}, must start with that of ${what}, ${formatShape(numbers)}`,
    );
  }
  return data.slice(numbers.length);
}

implementOp('DynamicPartition', {
  shape({ inputs: [data, partitions], outputTypes }) {
    const slice = sliceShape(data, partitions, 'partitions');
    return outputTypes.map(() => slice && [-1, ...slice]);
  },
  kernel({ attrs }, [data, partitions]) {
    const slices = data.reshaped([partitions.size, ...sliceShape(data, partitions, 'partitions')!]);
    const members = Array.from({ length: attrs.num_partitions }, (): number[] => []);
    checkedIndices(partitions, members.length, 'partitions').forEach((partition, i) => members[partition].push(i));
    return members.map((rows) => takeRows(slices, rows));
  },
});

function stitchedShape(inputs: readonly Operand[], count: number): PartialShape {
  const indices = inputs.slice(0, count);
  const slice = indices
    .map((numbers, i) => sliceShape(inputs[count + i], numbers, 'indices'))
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
    const merged = Tensor.allocate(attrs.T, shape);
    rows.forEach((numbers, i) => combineRows(merged, numbers, sizeOf(shape, 1), inputs[attrs.N + i], 'update'));
    return [merged];
  },
});
