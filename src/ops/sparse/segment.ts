// Sums and means of chosen rows, as embedding lookups need them, and their gradients.
import { isFloat, type NumberArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { mergeDims, sizeOf, withRank, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numbersOf, vector } from '../../core/values.js';
import { inFloat32 } from '../../kernel/compose.js';
import { implementOp } from '../../kernel/registry.js';
import { sumSegments } from '../../numerics/sorted-segments.js';
import { takeRows } from '../array/gather.js';
import { checkedIndices, narrowIndices } from '../array/indices.js';
import { knownNumber, type Operand } from '../array/operands.js';
import { reduceRows } from './rows.js';

const DIVISORS = { Sum: null, Mean: (count: number) => count, SqrtN: Math.sqrt } as const;

/** Divides each row of a float tensor by a function of how many `segments` name it. */
function averaged(rows: Tensor, segments: NumberArray, divisorOf: ((count: number) => number) | null): Tensor {
  if (!divisorOf || !rows.size) return rows;
  const counts = allocateArray(Float64Array, rows.shape[0]);
  for (const segment of segments) counts[segment]++;
  const [values, width] = [floatsOf(rows).slice(), rows.size / counts.length];
  counts.forEach((count, row) => {
    const divisor = divisorOf(count || 1);
    for (let i = row * width; i < (row + 1) * width; i++) values[i] /= divisor;
  });
  return Tensor.wrap(rows.dtype, rows.shape, values);
}

/** The fourth input, where there is one, is the number of rows. */
function segmentShape([data, indices, segments, rows]: readonly Operand[]): PartialShape {
  const [count] = withRank(indices.shape, 1, 'indices');
  mergeDims(count, withRank(segments.shape, 1, 'segment_ids')[0], 'the lengths of indices and segment_ids');
  const length = rows && knownNumber(rows, 'the number of rows');
  if (length !== undefined && length < 0)
    throw invalidArgument(`the number of rows must not be negative, but is ${length}`);
  return withRankAtLeast(data.shape, 1, 'data') && data.shape!.toSpliced(0, 1, length ?? -1);
}

for (const kind of ['Sum', 'Mean', 'SqrtN'] as const) {
  const divisorOf = DIVISORS[kind];

  implementOp([`SparseSegment${kind}`, `SparseSegment${kind}WithNumSegments`], {
    shape: ({ inputs }) => [segmentShape(inputs)],
    kernel: inFloat32((_, inputs) => {
      const [data, indices, segmentIds] = inputs;
      const [given] = segmentShape(inputs)!;
      const ids = narrowIndices(segmentIds, Infinity) ?? numbersOf(segmentIds);
      for (let i = 1; i < ids.length; i++) {
        if (ids[i] < ids[i - 1])
          throw invalidArgument(`segment_ids must be sorted, but ${ids[i]} follows ${ids[i - 1]}`);
      }
      const count = given < 0 ? Math.max((ids.at(-1) ?? -1) + 1, 0) : given;
      // They are sorted, so the ends tell whether any is out of range.
      if (ids.length && (ids[0] < 0 || ids.at(-1)! >= count)) checkedIndices(segmentIds, count, 'segment_ids');
      const rows = checkedIndices(indices, data.shape[0]);
      if (!isFloat(data.dtype)) return [reduceRows(takeRows(data, rows), ids, count)];
      const sums = Tensor.allocate(data.dtype, data.shape.with(0, count));
      const lengths = temporaryArray(Int32Array, count);
      for (let i = 0; i < ids.length; i++) lengths[ids[i]]++;
      sumSegments(
        floatsOf(sums),
        floatsOf(data),
        { lengths, rows, width: sizeOf(data.shape, 1) },
        divisorOf ?? (() => 1),
      );
      return [sums];
    }),
  });

  /** The rows that the indices name, and each one's share of the gradient. */
  const shares = (inputs: readonly Tensor[]): { count: number; rows: NumberArray; parts: Tensor } => {
    const [gradients, indices, segmentIds] = inputs;
    const [count] = segmentShape(inputs)!;
    const segments = checkedIndices(segmentIds, gradients.shape[0], 'segment_ids');
    return {
      count,
      rows: checkedIndices(indices, count),
      parts: takeRows(averaged(gradients, segments, divisorOf), segments),
    };
  };

  implementOp(`SparseSegment${kind}Grad`, {
    shape: ({ inputs }) => [segmentShape(inputs)],
    kernel: inFloat32((_, inputs) => {
      const shape = segmentShape(inputs)!;
      if (shape[0] === 0) return [Tensor.allocate(inputs[0].dtype, shape)];
      const { count, rows, parts } = shares(inputs);
      return [reduceRows(parts, rows, count)];
    }),
  });

  implementOp(`SparseSegment${kind}GradV2`, {
    shape({ inputs }) {
      const shape = segmentShape(inputs);
      return [shape && shape.toSpliced(0, 1, -1), [-1]];
    },
    kernel: inFloat32((_, inputs) => {
      const { rows, parts } = shares(inputs);
      const distinct = Float64Array.from(new Set(rows)).sort();
      const places = new Map(Array.from(distinct, (row, place) => [row, place]));
      const targets = Int32Array.from(rows, (row) => places.get(row)!);
      return [reduceRows(parts, targets, distinct.length), vector(inputs[1].dtype, distinct)];
    }),
  });
}
