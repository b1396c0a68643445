// The product of a sparse matrix and a dense one.
import { isFloat } from '../../core/dtype.js';
import { mergeDims, range, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, vector } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import type { Environment } from '../../kernel/context.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { takeRows } from '../array/gather.js';
import { knownSizes, type Operand } from '../array/operands.js';
import { reduceRows } from './rows.js';
import { SparseTensor, sparseSizes } from './sparse-tensor.js';

function productShape(inputs: readonly Operand[], attrs: AttrsOf<'SparseTensorDenseMatMul'>): Shape {
  mergeDims(sparseSizes(inputs).rank, 2, 'the rank of a and that of a matrix');
  const [a, b] = [withRank(knownSizes(inputs[2], 'a_shape'), 2, 'a'), withRank(inputs[3].shape, 2, 'b')];
  const [flipA, flipB] = [Number(attrs.adjoint_a), Number(attrs.adjoint_b)];
  mergeDims(a[1 - flipA], b[flipB], 'the inner dimensions of a and b');
  return [a[flipA], b[1 - flipB]];
}

/** Adds each value times a row of `b` to a row of the product. */
function multiplyFloats(
  values: Tensor,
  b: Tensor,
  [rows, inners]: number[][],
  shape: Shape,
  environment: Environment,
): Tensor {
  const [factors, matrix, width] = [floatsOf(values), floatsOf(b), shape[1]];
  const sums = Tensor.allocate('float64', shape).elements;
  for (let entry = 0; entry < factors.length; entry++) {
    if (entry % 4096 === 0) environment.checkDeadline();
    const factor = factors[entry];
    for (let at = rows[entry] * width, from = inners[entry] * width, end = at + width; at < end; at++, from++) {
      sums[at] += factor * matrix[from];
    }
  }
  return fromNumbers(b.dtype, shape, sums);
}

const adjoint = (matrix: Tensor): Tensor => runOp('ConjugateTranspose', [matrix, vector('int32', [1, 0])])[0];

implementOp('SparseTensorDenseMatMul', {
  shape: ({ inputs, attrs }) => [productShape(inputs, attrs)],
  kernel({ attrs, environment }, inputs) {
    const shape = productShape(inputs, attrs);
    if (shape.includes(0) || !inputs[3].size) return [Tensor.allocate(attrs.T, shape)];
    const a = new SparseTensor(inputs);
    a.checkBounds(a.shape);
    const b = attrs.adjoint_b ? adjoint(inputs[3]) : inputs[3];
    const [rows, inners] = (attrs.adjoint_a ? [1, 0] : [0, 1]).map((axis) =>
      range(a.count).map((entry) => a.at(entry, axis)),
    );
    if (isFloat(attrs.T)) return [multiplyFloats(a.values, b, [rows, inners], shape, environment)];
    const column = attrs.adjoint_a ? adjoint(a.values.reshaped([1, a.count])) : a.values.reshaped([a.count, 1]);
    return [reduceRows(runOp('Mul', [column, takeRows(b, inners)])[0], rows, shape[0])];
  },
});
