// Ops that permute dimensions.
import { transposed } from '../../core/movement.js';
import { mergeDims, normalizeAxis, unknownShape, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { vector, vectorOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementGradient, implementOp, type OpName } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { conjugated } from '../math/unary.js';
import { knownList } from './operands.js';

function inverseOf(permutation: readonly number[]): number[] {
  const inverse = permutation.map(() => -1);
  permutation.forEach((target, i) => {
    if (inverse[target] !== -1) {
      const fault = target in inverse ? 'is repeated' : `is not in [0, ${inverse.length})`;
      throw invalidArgument(`not a permutation: ${target} ${fault}`);
    }
    inverse[target] = i;
  });
  return inverse;
}

function checkedPermutation(perm: readonly number[], rank: number): number[] {
  mergeDims(perm.length, rank, 'the length of perm and the rank of x');
  const axes = perm.map((axis) => normalizeAxis(axis, rank, 'perm'));
  inverseOf(axes);
  return axes;
}

const transposeShape: ShapeFunction<unknown> = ({ inputs: [{ shape }, perm] }) => {
  const axes = knownList(perm, 'perm');
  if (axes) return [checkedPermutation(axes, shape?.length ?? axes.length).map((axis) => shape?.[axis] ?? -1)];
  const rank = mergeDims(perm.shape?.[0] ?? -1, shape?.length ?? -1, 'the length of perm and the rank of x');
  if (rank < 0) return [null];
  return [shape && rank < 2 ? shape : unknownShape(rank)];
};

const transpose = (x: Tensor, perm: Tensor): Tensor =>
  transposed(x, checkedPermutation(vectorOf(perm, 'perm'), x.shape.length));

implementOp('Transpose', { shape: transposeShape, kernel: (_, [x, perm]) => [transpose(x, perm)] });

implementOp('ConjugateTranspose', {
  shape: transposeShape,
  kernel: (_, [x, perm]) => [conjugated(transpose(x, perm))],
});

implementOp('InvertPermutation', {
  shape: ({ inputs: [x] }) => [withRank(x.shape, 1, 'x')],
  kernel: (_, [x]) => [vector(x.dtype, inverseOf(vectorOf(x, 'x')))],
});

implementGradient(['Transpose', 'ConjugateTranspose'], ({ type, inputs: [x, perm] }, [dy]) => {
  const known = ops.knownInts(perm);
  const inverse = known
    ? ops.ints(...inverseOf(checkedPermutation(known, known.length)))
    : emit('InvertPermutation', [emit('FloorMod', [ops.ints(perm), ops.rank(x)])]);
  return [emit(type as OpName, [dy, inverse])];
});
