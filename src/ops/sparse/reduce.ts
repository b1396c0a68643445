// Reductions over the entries of a sparse tensor. Absent entries take no part.
import { formatShape, normalizeAxis, range } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, listOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { unknownShapes } from '../../kernel/shapes.js';
import { takeRows } from '../array/gather.js';
import { sliceNumbers } from '../array/indices.js';
import { int64Vector, knownSizes } from '../array/operands.js';
import { combineRows } from '../array/scatter.js';
import { reduceRows } from './rows.js';
import { Entries, SparseTensor, groupEntries, requireRank, sparseShapes, sparseSizes } from './sparse-tensor.js';

function reduceSparse(inputs: readonly Tensor[], how: 'Sum' | 'Max', keepDims: boolean): Tensor[] {
  const [sparse, dims] = [new SparseTensor(inputs), inputs[3]];
  if (dims.shape.length > 1) {
    throw invalidArgument(`reduction_axes must be a scalar or a vector, but has shape ${formatShape(dims.shape)}`);
  }
  const reduced = listOf(dims).map((dim) => normalizeAxis(dim, sparse.rank));
  const axes = range(sparse.rank).filter((axis) => keepDims || !reduced.includes(axis));
  const coordinate = (entry: number, i: number): number => (reduced.includes(axes[i]) ? 0 : sparse.at(entry, axes[i]));
  const targets = Entries.build(range(sparse.count), axes.length, coordinate);
  const { firsts, groups } = groupEntries(new Entries(targets));
  return [
    takeRows(targets, firsts),
    reduceRows(sparse.values, groups, firsts.length, how === 'Sum' ? 'AddV2' : 'Maximum'),
    int64Vector(axes.map((axis) => (reduced.includes(axis) ? 1n : sparse.exactShape[axis]))),
  ];
}

for (const how of ['Sum', 'Max'] as const) {
  implementOp(`SparseReduce${how}Sparse`, {
    shape: () => sparseShapes(-1, -1),
    kernel: ({ attrs }, inputs) => reduceSparse(inputs, how, attrs.keep_dims),
  });
  implementOp(`SparseReduce${how}`, {
    shape(context) {
      const [, , { value: shape }, { value: dims }] = context.inputs;
      if (!shape || !dims) return unknownShapes(context);
      const sizes = knownSizes(shape, 'input_shape')!;
      const reduced = listOf(dims).map((dim) => normalizeAxis(dim, sizes.length));
      return [sizes.flatMap((size, axis) => (reduced.includes(axis) ? (context.attrs.keep_dims ? [1] : []) : [size]))];
    },
    kernel({ attrs }, inputs) {
      const [indices, values, shape] = reduceSparse(inputs, how, attrs.keep_dims);
      const dense = Tensor.allocate(values.dtype, listOf(shape));
      combineRows(dense, sliceNumbers(indices, dense.shape), 1, values, 'update');
      return [dense];
    },
  });
}

implementOp('SparseSoftmax', {
  shape: ({ inputs }) => [[sparseSizes(inputs).count]],
  kernel(_, inputs) {
    const sparse = new SparseTensor(inputs);
    requireRank(sparse.rank, 2);
    // The result is in row-major order, however the entries came.
    const order = sparse.sortedOrder();
    const values = Float64Array.from(floatsOf(takeRows(sparse.values, order)));
    for (let start = 0, end = 0; start < order.length; start = end) {
      while (end < order.length && !sparse.compare(order[start], sparse, order[end], sparse.rank - 1)) end++;
      const row = values.subarray(start, end);
      const greatest = row.reduce((a, b) => Math.max(a, b));
      let sum = 0;
      for (let i = 0; i < row.length; i++) sum += row[i] = Math.exp(row[i] - greatest);
      for (let i = 0; i < row.length; i++) row[i] /= sum;
    }
    return [fromNumbers(sparse.values.dtype, [sparse.count], values)];
  },
});
