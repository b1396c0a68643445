import { mergeDims, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { numberOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import * as complex from '../../numerics/complex.js';
import {
  factorLu,
  solveLu,
  solveNormalEquations,
  solveTriangular,
  solveTridiagonal,
  triangleOf,
} from '../../numerics/linalg/elimination.js';
import { Matrix, type Poll } from '../../numerics/linalg/matrix.js';
import { solveLeastSquares } from '../../numerics/linalg/orthogonal.js';
import { batched, epsilonOf, notInvertible, sameSquare, sideOf, type Dims } from './batch.js';

const sharedRows = (rows: number, rhs: Dims): number => mergeDims(rows, rhs[0], 'the rows of the matrix and of rhs');
const solutionDims = ([matrix, rhs]: readonly Dims[]): Shape[] => [[sharedRows(sideOf(matrix), rhs), rhs[1]]];

function solve(matrix: Matrix, adjoint: boolean, rhs: Matrix, poll: Poll): Matrix {
  const factors = factorLu(adjoint ? matrix.adjoint() : matrix, poll);
  if (!factors.isInvertible) throw notInvertible();
  return solveLu(factors, rhs, poll);
}

implementOp(
  'MatrixInverse',
  batched({
    dims: sameSquare,
    compute: ([matrix], attrs, poll) => [solve(matrix, attrs.adjoint, matrix.identity(matrix.rows), poll)],
  }),
);

implementOp(
  'MatrixSolve',
  batched({
    operands: 2,
    dims: solutionDims,
    compute: ([matrix, rhs], attrs, poll) => [solve(matrix, attrs.adjoint, rhs, poll)],
  }),
);

implementOp(
  'MatrixTriangularSolve',
  batched({
    operands: 2,
    broadcasts: true,
    dims: solutionDims,
    compute: ([matrix, rhs], { lower, adjoint }, poll) => [
      solveTriangular(adjoint ? matrix.adjoint() : matrix, triangleOf(lower, adjoint), rhs, poll),
    ],
  }),
);

implementOp(
  'MatrixSolveLs',
  batched({
    operands: 2,
    dims([matrix, rhs]) {
      sharedRows(matrix[0], rhs);
      return [[matrix[1], rhs[1]]];
    },
    compute([matrix, rhs], attrs, poll, [regularizer]) {
      const ridge = numberOf(regularizer, 'l2_regularizer');
      if (!(ridge >= 0)) throw invalidArgument(`l2_regularizer must not be negative, but is ${ridge}`);
      if (!attrs.fast)
        return [solveLeastSquares(matrix, rhs, epsilonOf(attrs.T) * Math.min(matrix.rows, matrix.columns), poll)];
      const solution = solveNormalEquations(matrix, rhs, ridge, poll);
      if (!solution) throw invalidArgument('the matrix is rank deficient: set fast to false, or raise l2_regularizer');
      return [solution];
    },
  }),
);

implementOp(
  'TridiagonalSolve',
  batched({
    operands: 2,
    dims([diagonals, rhs]) {
      mergeDims(diagonals[0], 3, 'the rows of diagonals and the number of diagonals');
      return [[sharedRows(diagonals[1], rhs), rhs[1]]];
    },
    compute([diagonals, rhs], { T, partial_pivoting, perturb_singular }) {
      if (perturb_singular && !partial_pivoting) throw invalidArgument('perturb_singular needs partial_pivoting');
      const leastPivot = perturb_singular ? epsilonOf(T) * (diagonals.largestPart() || 1) : 0;
      return [
        solveTridiagonal(diagonals, rhs, partial_pivoting, leastPivot) ??
          rhs.build(rhs.rows, rhs.columns, () => complex.of(NaN)),
      ];
    },
  }),
);

implementOp(
  'TridiagonalMatMul',
  batched({
    operands: 4,
    dims(inputs) {
      const rhs = inputs[3];
      const lengths = inputs.slice(0, 3).map(([rows, length]) => {
        mergeDims(rows, 1, 'the rows of a diagonal and 1');
        return length;
      });
      return [[lengths.reduce((rows, length) => sharedRows(length, [rows, rhs[1]]), rhs[0]), rhs[1]]];
    },
    compute(inputs) {
      const rhs = inputs[3];
      const product = new Matrix(rhs.rows, rhs.columns, rhs.isComplex);
      for (let i = 0; i < rhs.rows; i++) {
        for (let j = Math.max(0, i - 1); j <= Math.min(rhs.rows - 1, i + 1); j++) {
          product.subtractRow(i, complex.neg(inputs[1 + i - j].get(0, i)), rhs, j);
        }
      }
      return [product];
    },
  }),
);
