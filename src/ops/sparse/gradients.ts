// The gradients of sparse tensors' values, and of the dense tensors that they meet.
import { range } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { emit, emitAll, shapeVector } from '../../kernel/builder.js';
import { IndexedSlices, type GradientFunction } from '../../kernel/gradient.js';
import { implementGradient } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';

const { sub, mul, neg, conj } = ops;

/** The coordinates of entries in a dense tensor that broadcasts to the sparse one's shape. */
function broadcastIndices(indices: Tensor, denseShape: Tensor): Tensor {
  const [, trailing] = ops.split(indices, [-1, ops.size(denseShape)], 1);
  return ops.where(ops.equal(denseShape, 1), 0, trailing);
}

const gatherAt = (dense: Tensor, indices: Tensor): Tensor => emit('GatherNd', [dense, indices]);

/** `rule` gives the gradients of the values, and of the dense tensor's elements at the entries. */
function denseOperandGradient(rule: (dz: Tensor, x: Tensor, y: Tensor) => Tensor[]): GradientFunction<unknown> {
  return ({ inputs: [indices, values, , dense] }, [dz]) => {
    // A leading dimension of 1 lets a scalar be indexed too.
    const stacked = ops.expand(dense, 0);
    const places = broadcastIndices(
      emit('Pad', [
        indices,
        [
          [0, 0],
          [1, 0],
        ],
      ]),
      ops.dims(stacked),
    );
    const [dx, dy] = rule(dz, conj(values), conj(gatherAt(stacked, places)));
    return [null, dx, null, ops.reshapeLike(emit('ScatterNd', [places, dy, shapeVector(stacked, 'int64')]), dense)];
  };
}

implementGradient(
  'SparseDenseCwiseAdd',
  denseOperandGradient((dz) => [dz, dz]),
);
implementGradient(
  'SparseDenseCwiseMul',
  denseOperandGradient((dz, x, y) => [mul(dz, y), mul(dz, x)]),
);
implementGradient(
  'SparseDenseCwiseDiv',
  denseOperandGradient((dz, x, y) => [ops.div(dz, y), mul(dz, ops.div(neg(x), ops.square(y)))]),
);

implementGradient('SparseTensorDenseAdd', ({ inputs: [indices] }, [dy]) => [null, gatherAt(dy, indices), null, dy]);

implementGradient('SparseAdd', ({ inputs, outputs: [indices] }, gradients) => {
  const [da, db] = emitAll('SparseAddGrad', [gradients[1], inputs[0], inputs[3], indices]);
  return [null, da, null, null, db];
});

implementGradient('SparseTensorDenseMatMul', (call, [dz]) => {
  const [indices, values, shape, b] = call.inputs;
  const { adjoint_a: flipA, adjoint_b: flipB } = call.attrs;
  const byValues = (): Tensor => {
    const coordinates = ops.unpack(indices, 2, 1);
    const [rows, inners] = flipA ? coordinates.reverse() : coordinates;
    const factors = emit('GatherV2', [flipB ? ops.adjoint(b) : b, inners, 0]);
    const sums = ops.sum(mul(emit('GatherV2', [dz, rows, 0]), conj(factors)), 1);
    return flipA ? conj(sums) : sums;
  };
  const byDense = (): Tensor => {
    const db = emit('SparseTensorDenseMatMul', [indices, values, shape, dz], { adjoint_a: !flipA });
    return flipB ? ops.adjoint(db) : db;
  };
  return ops.ifWanted(call, null, byValues, null, byDense);
});

implementGradient('SparseReduceSum', ({ inputs: [indices, , shape, axes] }, [dy]) => {
  const kept = ops.where(ops.axisMask(axes, ops.size(shape)), 1, ops.ints(shape));
  return [null, gatherAt(ops.reshape(dy, kept), broadcastIndices(indices, kept))];
});

implementGradient('SparseSoftmax', ({ inputs: [given, values, shape], outputs: [y] }, [dy]) => {
  const [indices, origins] = emitAll('SparseReorder', [given, ops.rowNumbers(values), shape]);
  const [, rows] = emitAll('UniqueV2', [ops.split(indices, [-1, 1], 1)[0], ops.ints(0)]);
  const totals = emit('GatherV2', [ops.sumIntoRows(mul(dy, y), rows, y), rows, 0]);
  return [null, ops.sumIntoRows(mul(sub(dy, totals), y), origins, values)];
});

implementGradient('SparseToDense', ({ inputs: [indices, , values] }, [dy]) => {
  const taken = gatherAt(dy, ops.reshape(indices, ops.size(indices, 0, 1), ops.size(indices, 1)));
  return [null, null, ops.unbroadcast(taken, values), sub(ops.sumAll(dy), ops.sumAll(taken))];
});

implementGradient('SparseReorder', ({ inputs: [indices, values, shape] }, gradients) => {
  const [, origins] = emitAll('SparseReorder', [indices, ops.rowNumbers(values), shape]);
  return [null, ops.sumIntoRows(gradients[1], origins, values)];
});

implementGradient('SparseSlice', ({ inputs: [indices, , , start], outputs: [kept] }, gradients) => [
  null,
  emit('SparseSliceGrad', [gradients[1], indices, start, kept]),
]);

implementGradient('SparseSplit', ({ inputs, attrs }, gradients) => {
  const valuesIn = (outputs: readonly Tensor[]): Tensor =>
    ops.concat(outputs.slice(attrs.num_split, -attrs.num_split), 0);
  const origins = valuesIn(ops.related('SparseSplit', inputs.with(2, ops.rowNumbers(inputs[2])), attrs));
  return [null, null, ops.sumIntoRows(valuesIn(gradients), origins, inputs[2])];
});

implementGradient('SparseConcat', ({ inputs, attrs }, gradients) => {
  const [indices, values, shapes] = range(3).map((i) => inputs.slice(i * attrs.N, (i + 1) * attrs.N));
  const [joined, lengths] = [ops.concat(values, 0), values.map((part) => ops.dim(part, 0))];
  const numbers = ops.split(ops.rowNumbers(joined), lengths, 0);
  const [, origins] = ops.related('SparseConcat', [...indices, ...numbers, ...shapes], attrs);
  return [...indices.map(() => null), ...ops.split(ops.sumIntoRows(gradients[1], origins, joined), lengths, 0)];
});

implementGradient(['SparseFillEmptyRows', 'RaggedFillEmptyRows'], ({ outputs: [, , , places] }, gradients) => {
  const [dValues, dDefault] = emitAll('SparseFillEmptyRowsGrad', [places, gradients[1]]);
  return [null, dValues, null, dDefault];
});

for (const kind of ['Sum', 'Mean', 'SqrtN'] as const) {
  const op = `SparseSegment${kind}` as const;
  implementGradient([op, `${op}WithNumSegments`], ({ inputs: [data, indices, segments], attrs }, [dy]) => {
    const operands = [dy, indices, segments, ops.dim(data, 0)];
    if (!attrs.sparse_gradient) return [emit(`${op}Grad`, operands)];
    const [values, rows] = emitAll(`${op}GradV2`, operands);
    return [new IndexedSlices(values, rows, ops.dims(data))];
  });
  implementGradient(`${op}Grad`, ({ inputs: [dy, indices, segments] }, [dz]) => [
    emit(`${op}WithNumSegments`, [dz, indices, segments, ops.dim(dy, 0)]),
  ]);
}
