import { GREATEST_FINITE, isFloat } from '../../core/dtype.js';
import { broadcasted, copyRun } from '../../core/movement.js';
import { sizeOf, withRank, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numberOf, numbersOf, scalar } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { widened } from '../../kernel/compose.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { addRows } from '../../numerics/row-sums.js';
import { sumSegments } from '../../numerics/sorted-segments.js';
import * as ops from '../algebra/index.js';
import { sliceShape } from '../array/indices.js';
import { applyBinary } from './broadcast.js';
import { cast } from './cast.js';
import { binaryLoop, inPlace } from './loops.js';
import { accumulatorType, identityOf, type Fold } from './reduce.js';
import { sortedSegmentLengths } from './segment-lengths.js';

/** Folds row i of `data` into row `ids[i]` of `totals`. Negative ids are skipped. */
export function foldSegments(fold: Fold, totals: Tensor, data: Tensor, ids: ArrayLike<number>): Tensor {
  // With nothing to fold, TensorFlow does not look at the ids.
  if (!data.size) return totals;
  const [count, rowSize] = [totals.shape[0], sizeOf(totals.shape, 1)];
  for (let i = 0; i < ids.length; i++)
    if (ids[i] >= count) throw invalidArgument(`segment id ${ids[i]}, at position ${i}, is not in [0, ${count})`);
  if (fold === 'AddV2' && totals.dtype === 'float64' && data.dtype !== 'float64') {
    addRows(totals.elements as Float64Array, ids, floatsOf(data), rowSize);
    return totals;
  }
  // The loops over doubles read singles as well, which spares a copy.
  const terms = totals.dtype === 'float64' ? widened(data) : cast(data, totals.dtype);
  const combine = inPlace(binaryLoop(fold, totals.dtype), totals, terms);
  for (let i = 0; i < ids.length; i++) if (ids[i] >= 0) combine((ids[i] >>> 0) * rowSize, i * rowSize, rowSize);
  return totals;
}

/** The shape of one row of `data`, whose leading dimensions are those of the ids. */
const rowShape = (data: PartialShape, ids: PartialShape): PartialShape => sliceShape(data, ids, 'segment_ids');

function segmentCount(numSegments: Tensor): number {
  const count = numberOf(numSegments, 'num_segments');
  if (count < 0) throw invalidArgument(`num_segments must not be negative, but is ${count}`);
  return count;
}

const FOLDS = { Sum: 'AddV2', Prod: 'Mul', Min: 'Minimum', Max: 'Maximum' } as const;

for (const name of ['Sum', 'Prod', 'Min', 'Max'] as const) {
  const fold = FOLDS[name];
  implementOp([`UnsortedSegment${name}`, `Segment${name}V2`], {
    shape({ inputs: [data, ids, count] }) {
      withRank(count.shape, 0, 'num_segments');
      const row = rowShape(data.shape, ids.shape);
      return [row && [count.value ? segmentCount(count.value) : -1, ...row]];
    },
    kernel(_, [data, ids, count]) {
      const { dtype } = data;
      const shape = [segmentCount(count), ...rowShape(data.shape, ids.shape)!];
      // An empty segment's extreme is the farthest finite value, not an infinity.
      const totals =
        isFloat(dtype) && (name === 'Min' || name === 'Max')
          ? broadcasted(scalar(dtype, (name === 'Min' ? 1 : -1) * GREATEST_FINITE[dtype]!), shape)
          : identityOf(fold, accumulatorType(dtype), shape);
      return [cast(foldSegments(fold, totals, data, numbersOf(ids)), dtype)];
    },
  });
}

const sortedRowShape = (data: PartialShape, ids: PartialShape): PartialShape =>
  rowShape(withRankAtLeast(data, 1, 'data'), withRank(ids, 1, 'segment_ids'));

for (const name of ['Sum', 'Prod', 'Min', 'Max', 'Mean'] as const) {
  const fold = name === 'Mean' ? 'AddV2' : FOLDS[name];
  implementOp(`Segment${name}`, {
    shape({ inputs: [data, ids] }) {
      const row = sortedRowShape(data.shape, ids.shape);
      return [row && [-1, ...row]];
    },
    kernel(_, [data, idsInput]) {
      const row = sortedRowShape(data.shape, idsInput.shape)!;
      const ids = numbersOf(idsInput);
      const lengths = sortedSegmentLengths(ids).elements;
      if (fold === 'AddV2' && (data.dtype === 'float32' || data.dtype === 'float64')) {
        const sums = Tensor.allocate(data.dtype, [lengths.length, ...row]);
        const divisorOf = (length: number): number => (name === 'Mean' ? length : 1);
        sumSegments(sums.elements, floatsOf(data), { lengths, width: sizeOf(row) }, divisorOf);
        return [sums];
      }
      const totals = identityOf(fold, accumulatorType(data.dtype), [lengths.length, ...row]);
      foldSegments(fold, totals, data, ids);
      if (name === 'Mean') {
        const divisors = Tensor.wrap(
          'int32',
          [lengths.length, ...row.map(() => 1)],
          lengths.map((length) => length || 1),
        );
        return [cast(applyBinary('Div', totals, cast(divisors, totals.dtype)), data.dtype)];
      }
      if ((name === 'Min' || name === 'Max') && totals.size) {
        const zeros = Tensor.allocate(totals.dtype, row);
        lengths.forEach((length, id) => length || copyRun(totals, id * zeros.size, zeros, 0, zeros.size));
      }
      return [cast(totals, data.dtype)];
    },
  });
}

/** For each id, that row of `totals`; for a negative one, zeros. */
function rowsFor(totals: Tensor, ids: Tensor): Tensor {
  const zeros = emit('Fill', [ops.ints(1, ops.dims(totals, 1)), ops.cast(0, totals.dtype)]);
  return emit('GatherV2', [ops.concat([zeros, totals], 0), ops.add(emit('Maximum', [ids, -1]), 1), 0]);
}

implementGradient(['SegmentSum', 'SegmentSumV2', 'UnsortedSegmentSum'], ({ inputs: [, ids] }, [dy]) => [
  rowsFor(dy, ids),
]);

implementGradient('SegmentMean', ({ inputs: [data, ids] }, [dy]) => {
  const lengths = ops.cast(ops.sumIntoRows(emit('OnesLike', [ids]), ids, dy), dy.dtype);
  return [rowsFor(ops.divNoNan(dy, ops.withRank(lengths, ops.rank(data))), ids)];
});

implementGradient(
  ['SegmentMin', 'SegmentMinV2', 'UnsortedSegmentMin', 'SegmentMax', 'SegmentMaxV2', 'UnsortedSegmentMax'],
  ({ inputs: [data, ids], outputs: [y] }, [dy]) => {
    const ties = ops.equal(data, rowsFor(y, ids));
    const shares = ops.divNoNan(dy, ops.sumIntoRows(ops.indicator(ties, dy), ids, y));
    return [ops.where(ties, rowsFor(shares, ids), 0)];
  },
);

// Each element gets the product of the others, so zeros are counted and kept out of the division.
implementGradient(
  ['SegmentProd', 'SegmentProdV2', 'UnsortedSegmentProd'],
  ({ inputs: [data, ids], outputs: [y] }, [dy]) => {
    const isZero = ops.equal(data, 0);
    const [zeros, factors] = [ops.cast(isZero, 'int32'), ops.where(isZero, 1, data)];
    const others = ops.div(rowsFor(emit('UnsortedSegmentProd', [factors, ids, ops.dim(y, 0)]), ids), factors);
    const meetsZero = ops.greater(rowsFor(ops.sumIntoRows(zeros, ids, y), ids), zeros);
    return [ops.where(meetsZero, 0, ops.mul(rowsFor(dy, ids), ops.conj(others)))];
  },
);
