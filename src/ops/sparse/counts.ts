// Counting how often each number occurs in each row.
import type { NumberArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import {
  checkedSize,
  formatShape,
  mergeShapes,
  range,
  withRank,
  type PartialShape,
  type Shape,
} from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf, vector } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { takeRows } from '../array/gather.js';
import { knownNumber, knownSizes, type Operand } from '../array/operands.js';
import { cast } from '../math/cast.js';
import { reduceRows } from './rows.js';
import { Entries, SparseTensor, groupEntries, requireRank, sparseShapes, sparseSizes } from './sparse-tensor.js';

/** The numbers to count, in rows. */
export interface Occurrences {
  readonly values: Tensor;
  /** Empty, for a weight of one each. */
  readonly weights: Tensor;
  /** Each value's row. */
  readonly rows: ArrayLike<number>;
  /** The dimensions that come before the bins: the number of rows, or nothing for a lone row. */
  readonly outer: Shape;
}

/** Totals the weights by their targets, passing over negative ones. A binary total is one where there is any. */
function totals(
  { values, weights }: Occurrences,
  targets: ArrayLike<number>,
  count: number,
  isBinary: boolean,
): Tensor {
  const { dtype } = weights;
  if (weights.size) mergeShapes(weights.shape, values.shape, 'the shapes of weights and values');
  if (weights.size && !isBinary) return reduceRows(weights.reshaped([values.size]), targets, count);
  const counts = allocateArray(Uint32Array, count);
  for (let i = 0; i < targets.length; i++)
    if (targets[i] >= 0) counts[targets[i]] = isBinary ? 1 : counts[targets[i]] + 1;
  return cast(Tensor.wrap('uint32', [count], counts), dtype);
}

function binsOf(values: Tensor): NumberArray {
  const bins = numbersOf(values);
  for (let i = 0; i < bins.length; i++)
    if (bins[i] < 0) throw invalidArgument('the values to count must not be negative');
  return bins;
}

export function knownBinCount(size: Operand): number {
  const count = knownNumber(size, 'size');
  if (count !== undefined && count < 0) throw invalidArgument(`size must not be negative, but is ${count}`);
  return count ?? -1;
}

/** Counts the values that are less than `size`. */
export function denseCounts(occurrences: Occurrences, size: number, isBinary: boolean): Tensor {
  const shape = [...occurrences.outer, size];
  const [bins, { rows }] = [binsOf(occurrences.values), occurrences];
  const targets = allocateArray(Float64Array, bins.length);
  for (let i = 0; i < bins.length; i++) targets[i] = bins[i] < size ? rows[i] * size + bins[i] : -1;
  return totals(occurrences, targets, checkedSize(shape), isBinary).reshaped(shape);
}

type CountAttrs = AttrsOf<'SparseCountSparseOutput'>;

export function sparseCounts(occurrences: Occurrences, { minlength, maxlength, binary_output }: CountAttrs): Tensor[] {
  const { rows, outer } = occurrences;
  const bins = Array.from(binsOf(occurrences.values));
  const counted = range(bins.length).filter((i) => maxlength < 0 || bins[i] < maxlength);
  const cells = Entries.build(counted, outer.length + 1, (i, axis) => (axis < outer.length ? rows[i] : bins[i]));
  const { firsts, groups } = groupEntries(new Entries(cells));
  const targets = bins.map(() => -1);
  counted.forEach((i, place) => (targets[i] = groups[place]));
  const width = maxlength < 0 ? bins.reduce((most, bin) => Math.max(most, bin + 1), Math.max(minlength, 1)) : maxlength;
  return [
    takeRows(cells, firsts),
    totals(occurrences, targets, firsts.length, binary_output),
    vector('int64', [...outer, width]),
  ];
}

function sparseOccurrences(inputs: readonly Tensor[], weights: Tensor): Occurrences {
  const sparse = new SparseTensor(inputs);
  requireRank(sparse.rank, 1);
  sparse.checkBounds(sparse.shape);
  const rows = range(sparse.count).map((entry) => (sparse.rank > 1 ? sparse.at(entry, 0) : 0));
  return { values: sparse.values, weights, rows, outer: sparse.shape.slice(0, sparse.rank > 1 ? 1 : 0) };
}

implementOp('SparseBincount', {
  shape({ inputs }): PartialShape[] {
    const [shape, size] = [knownSizes(inputs[2], 'dense_shape'), knownBinCount(inputs[3])];
    return [shape && (shape.length > 1 ? [shape[0], size] : [size])];
  },
  kernel: ({ attrs }, inputs) => [
    denseCounts(sparseOccurrences(inputs, inputs[4]), knownBinCount(inputs[3]), attrs.binary_output),
  ],
});

implementOp('SparseCountSparseOutput', {
  shape: ({ inputs }) => sparseShapes(-1, Math.min(sparseSizes(inputs).rank, 2)),
  kernel: ({ attrs }, inputs) => sparseCounts(sparseOccurrences(inputs, inputs[3]), attrs),
});

function denseOccurrences(values: Tensor, weights: Tensor, outer: Shape): Occurrences {
  const rowLength = outer.length ? values.shape[1] : values.size;
  return { values, weights, outer, rows: allocateArray(Uint32Array, values.size).map((_, i) => i / rowLength) };
}

/** As `denseCounts`. A histogram, which has no weights, takes one pass. */
function countsInRows(values: Tensor, weights: Tensor, outer: Shape, size: number, isBinary: boolean): Tensor {
  if (weights.size || isBinary) return denseCounts(denseOccurrences(values, weights, outer), size, isBinary);
  const [shape, bins] = [[...outer, size], binsOf(values)];
  const counts = allocateArray(Uint32Array, checkedSize(shape));
  const rowLength = values.size / (outer[0] ?? 1);
  for (let i = 0, row = 0; i < bins.length; row += size)
    for (const end = i + rowLength; i < end; i++) if (bins[i] < size) counts[row + bins[i]]++;
  return cast(Tensor.wrap('uint32', shape, counts), weights.dtype);
}

implementOp('Bincount', {
  shape: ({ inputs }) => [[knownBinCount(inputs[1])]],
  kernel: (_, [values, size, weights]) => [countsInRows(values, weights, [], knownBinCount(size), false)],
});

function outerShape(input: PartialShape): PartialShape {
  if (input && input.length > 2)
    throw invalidArgument(`input must have rank 2 or less, but has shape ${formatShape(input)}`);
  return input && input.slice(0, -1);
}

implementOp('DenseBincount', {
  shape({ inputs: [input, size] }) {
    const [outer, count] = [outerShape(input.shape), knownBinCount(size)];
    return [outer && [...outer, count]];
  },
  kernel: ({ attrs }, [values, size, weights]) => [
    countsInRows(values, weights, outerShape(values.shape)!, knownBinCount(size), attrs.binary_output),
  ],
});

implementOp('DenseCountSparseOutput', {
  shape: ({ inputs: [{ shape }] }) => sparseShapes(-1, shape?.length ?? -1),
  kernel({ attrs }, [values, weights]) {
    const { shape } = values;
    if (shape.length !== 1) withRank(shape, 2, 'unless it is a vector, values');
    return sparseCounts(denseOccurrences(values, weights, shape.slice(0, -1)), attrs);
  },
});
