import { invalidArgument } from '../../core/status.js';
import { implementOp } from '../../kernel/registry.js';
import * as complex from '../../numerics/complex.js';
import { factorCholesky, factorLu, logDeterminant } from '../../numerics/linalg/elimination.js';
import { factorHermitian } from '../../numerics/linalg/hermitian.js';
import type { Matrix } from '../../numerics/linalg/matrix.js';
import { factorQr, factorSvd, singularValuesOf } from '../../numerics/linalg/orthogonal.js';
import { squareRoot } from '../../numerics/linalg/square-root.js';
import { batched, notInvertible, sameSquare, sideOf, type Dims } from './batch.js';

function shorterSide([rows, columns]: Dims): number {
  return rows === 0 || columns === 0 ? 0 : Math.min(rows, columns);
}

/** TensorFlow raises no error, but fills the lower triangle with NaN. (For complex types it gives zeros, which hide the failure.) */
const failedFactor = (matrix: Matrix): Matrix =>
  matrix.build(matrix.rows, matrix.rows, (i, j) => complex.of(j > i ? 0 : NaN));

implementOp(
  'Cholesky',
  batched({
    dims: sameSquare,
    compute: ([matrix], _, poll) => [factorCholesky(matrix, poll) ?? failedFactor(matrix)],
  }),
);

implementOp(
  'Lu',
  batched({
    dims: ([matrix]) => [...sameSquare([matrix]), [sideOf(matrix)]],
    compute([matrix], _, poll) {
      const { lu, order, isInvertible } = factorLu(matrix, poll);
      if (!isInvertible) throw notInvertible();
      return [lu, order];
    },
  }),
);

implementOp(
  'Qr',
  batched({
    dims([matrix], attrs) {
      const width = attrs.full_matrices ? matrix[0] : shorterSide(matrix);
      return [
        [matrix[0], width],
        [width, matrix[1]],
      ];
    },
    compute([matrix], attrs, poll) {
      const { q, r } = factorQr(matrix, attrs.full_matrices, poll);
      return [q, r];
    },
  }),
);

implementOp(
  'Svd',
  batched({
    dims: ([matrix], attrs) => [
      [shorterSide(matrix)],
      ...matrix.map((side) => (attrs.compute_uv ? [side, attrs.full_matrices ? side : shorterSide(matrix)] : null)),
    ],
    compute([matrix], { compute_uv, full_matrices }, poll) {
      const isFinite = Number.isFinite(matrix.largestPart());
      if (!compute_uv) return [singularValuesOf(matrix, poll).map((value) => (isFinite ? value : NaN))];
      const { values, u, v } = factorSvd(matrix, full_matrices, poll);
      return isFinite ? [values, u, v] : [values.map(() => NaN), u.filledWithNaN(), v.filledWithNaN()];
    },
  }),
);

implementOp(
  'SelfAdjointEigV2',
  batched({
    dims: ([matrix], attrs) => [[sideOf(matrix)], attrs.compute_v ? sameSquare([matrix])[0] : null],
    compute([matrix], attrs, poll) {
      const { values, vectors } = factorHermitian(matrix, attrs.compute_v, poll);
      if (matrix.rows > 1 && values.some(Number.isNaN)) {
        throw invalidArgument('the eigendecomposition failed: the matrix holds NaN or infinity');
      }
      return vectors ? [values, vectors] : [values];
    },
  }),
);

implementOp(
  'MatrixSquareRoot',
  batched({ dims: sameSquare, compute: ([matrix], _, poll) => [squareRoot(matrix, poll)] }),
);

implementOp(
  'MatrixDeterminant',
  batched({
    dims: (inputs) => sameSquare(inputs).map(() => []),
    compute([matrix], _, poll) {
      const { sign, logAbs } = logDeterminant(matrix, poll);
      return [matrix.build(1, 1, () => complex.scale(sign, Math.exp(logAbs)))];
    },
  }),
);

implementOp(
  'LogMatrixDeterminant',
  batched({
    dims: (inputs) => sameSquare(inputs).flatMap(() => [[], []]),
    compute([matrix], _, poll) {
      const { sign, logAbs } = logDeterminant(matrix, poll);
      return [matrix.build(1, 1, () => sign), [logAbs]];
    },
  }),
);
