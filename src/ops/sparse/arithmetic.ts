// Element-wise arithmetic in which one operand, or both, is sparse.
import { isComplex } from '../../core/dtype.js';
import { broadcastStrides, formatShape, mergeDims, mergeShapes, range, unknownShape } from '../../core/shape.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, numberOf, numbersOf } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import { implementOp } from '../../kernel/registry.js';
import { takeRows } from '../array/gather.js';
import { sliceNumbers } from '../array/indices.js';
import { combineAll } from '../array/combine.js';
import { knownSizes, type Operand } from '../array/operands.js';
import { combineRows } from '../array/scatter.js';
import { writableCopy } from '../array/slice.js';
import { Entries, SparseTensor, mergeEntries, requireRank, sparseShapes, sparseSizes } from './sparse-tensor.js';

const sharedRank = (inputs: readonly Operand[]): number =>
  mergeDims(sparseSizes(inputs).rank, sparseSizes(inputs.slice(3)).rank, 'the ranks of both operands');

/** Combines two sorted sparse tensors of one shape, with zero where one has no entry. */
function combineSparse(
  inputs: readonly Tensor[],
  how: 'add' | 'min' | 'max',
): { indices: Tensor; values: Tensor; shared: boolean[] } {
  requireRank(sharedRank(inputs), 1);
  const [a, b] = [new SparseTensor(inputs), new SparseTensor(inputs.slice(3))];
  if (a.exactShape.join() !== b.exactShape.join()) {
    throw invalidArgument(
      `the shapes must be equal, but are [${a.exactShape.join(', ')}] and [${b.exactShape.join(', ')}]`,
    );
  }
  const [inA, inB] = mergeEntries(a, b);
  const values = takeRows(a.values, inA);
  combineAll(how, values, takeRows(b.values, inB));
  const indices = Entries.build(range(inA.length), a.rank, (i, axis) =>
    inA[i] < 0 ? b.at(inB[i], axis) : a.at(inA[i], axis),
  );
  return { indices, values, shared: inA.map((entry, i) => entry >= 0 && inB[i] >= 0) };
}

implementOp('SparseAdd', {
  shape: ({ inputs }) => sparseShapes(-1, sharedRank(inputs)),
  kernel(_, inputs) {
    const threshold = numberOf(inputs[6], 'thresh');
    const { indices, values, shared } = combineSparse(inputs, 'add');
    const magnitudes = numbersOf(
      isComplex(values.dtype)
        ? runOp('ComplexAbs', [values], { Tout: values.dtype === 'complex64' ? 'float32' : 'float64' })[0]
        : values,
    );
    // Only real sums are held to the threshold.
    const kept = range(shared.length).filter((i) => !shared[i] || threshold <= Math.abs(magnitudes[i]));
    return [takeRows(indices, kept), takeRows(values, kept), inputs[2]];
  },
});

implementOp('SparseAddGrad', {
  shape: ({ inputs }) => inputs.slice(1, 3).map((indices) => [sparseSizes([indices]).count]),
  kernel(_, [gradients, a, b, sumIndices]) {
    const { rank } = sparseSizes([sumIndices, gradients]);
    const sum = new Entries(sumIndices);
    return [a, b].map((indices) => {
      const entries = new Entries(indices);
      requireRank(mergeDims(entries.rank, rank, 'the ranks of the operands and their sum'), 1);
      const [inOperand, inSum] = mergeEntries(entries, sum);
      return takeRows(
        gradients,
        inSum.filter((_, i) => inOperand[i] >= 0),
      );
    });
  },
});

for (const [name, how] of [
  ['SparseSparseMaximum', 'max'],
  ['SparseSparseMinimum', 'min'],
] as const) {
  implementOp(name, {
    shape: ({ inputs }) => sparseShapes(-1, sharedRank(inputs)).slice(0, 2),
    kernel(_, inputs) {
      const { indices, values } = combineSparse(inputs, how);
      new Entries(indices).checkBounds(listOf(inputs[2]));
      return [indices, values];
    },
  });
}

/** The elements of `dense`, broadcast to the shape of `sparse`, at its entries. */
function denseAtEntries(sparse: SparseTensor, dense: Tensor): Tensor {
  const added = sparse.rank - dense.shape.length;
  if (added < 0 || dense.shape.some((size, axis) => size !== 1 && size !== sparse.shape[added + axis])) {
    throw invalidArgument(
      `cannot broadcast shape ${formatShape(dense.shape)} to the sparse shape ${formatShape(sparse.shape)}`,
    );
  }
  sparse.checkBounds(sparse.shape);
  const strides = broadcastStrides(dense.shape, sparse.rank);
  const places = range(sparse.count).map((entry) =>
    strides.reduce((place, stride, axis) => place + stride * sparse.at(entry, axis), 0),
  );
  return takeRows(dense.reshaped([dense.size]), places);
}

for (const [name, how] of [
  ['SparseDenseCwiseAdd', 'add'],
  ['SparseDenseCwiseMul', 'mul'],
  ['SparseDenseCwiseDiv', 'div'],
] as const) {
  implementOp(name, {
    shape: ({ inputs }) => [[sparseSizes(inputs).count]],
    kernel(_, inputs) {
      const sparse = new SparseTensor(inputs);
      requireRank(sparse.rank, 1);
      const values = writableCopy(sparse.values);
      combineAll(how, values, denseAtEntries(sparse, inputs[3]));
      return [values];
    },
  });
}

function denseSumShape(inputs: readonly Operand[]): PartialShape {
  const { rank } = sparseSizes(inputs);
  const sparseShape = knownSizes(inputs[2], 'a_shape') ?? (rank < 0 ? null : unknownShape(rank));
  return mergeShapes(sparseShape, inputs[3].shape, 'the shapes of a and b');
}

implementOp('SparseTensorDenseAdd', {
  shape: ({ inputs }) => [denseSumShape(inputs)],
  kernel(_, inputs) {
    const [indices, values, , dense] = inputs;
    const shape = denseSumShape(inputs)!;
    const places = sliceNumbers(indices, shape);
    const sum = writableCopy(dense);
    combineRows(sum, places, 1, values, 'add');
    return [sum];
  },
});
