// Factorizations with unitary factors. They work on adjoints, so that the columns in question lie along rows.
import { range } from '../../core/shape.js';
import type { Complex } from '../../core/tensor.js';
import * as complex from '../complex.js';
import { factorHermitian } from './hermitian.js';
import { NEGLIGIBLE, normalized, type Matrix, type Poll } from './matrix.js';

/** Householder's method, with LAPACK's signs. `full` makes `q` square. */
export function factorQr(matrix: Matrix, full: boolean, poll: Poll): { q: Matrix; r: Matrix } {
  const [work, factor] = normalized(matrix.adjoint());
  const rank = Math.min(matrix.rows, matrix.columns);
  const diagonal: number[] = [];
  const weights: Complex[] = [];
  // Row k of `work`, from column k on, becomes the vector of reflection k.
  const reflect = (target: Matrix, fromRow: number, k: number, weight: Complex): void => {
    poll();
    if (complex.isZero(weight)) return;
    for (let i = fromRow; i < target.rows; i++)
      target.subtractRow(i, complex.mul(weight, target.dot(i, work, k, k)), work, k, k);
  };
  for (let k = 0; k < rank; k++) {
    const head = work.get(k, k);
    const tail = work.dot(k, work, k, k + 1).re;
    const rest = tail + head.im * head.im;
    const isReduced = rest <= NEGLIGIBLE * NEGLIGIBLE;
    diagonal[k] = isReduced ? head.re : (head.re < 0 ? 1 : -1) * Math.sqrt(head.re * head.re + rest);
    const gap = complex.sub(head, complex.of(diagonal[k]));
    weights[k] = isReduced ? complex.ZERO : complex.div(complex.ONE, complex.scale(gap, -diagonal[k]));
    work.set(k, k, gap);
    reflect(work, k + 1, k, weights[k]);
  }
  const width = full ? matrix.rows : rank;
  const basis = matrix.identity(width, matrix.rows);
  for (let k = rank - 1; k >= 0; k--) reflect(basis, k, k, complex.conj(weights[k]));
  const r = matrix.build(width, matrix.columns, (i, j) =>
    i > j ? complex.ZERO : complex.scale(i === j ? complex.of(diagonal[i]) : complex.conj(work.get(j, i)), factor),
  );
  return { q: basis.adjoint(), r };
}

/** Jacobi's method converges quadratically: a dozen sweeps are many. */
export const MAX_SWEEPS = 60;

/** From this many columns on, it pays to start from the eigenvectors of their Gram matrix, which leaves a sweep or two. */
export const LEAST_COLUMNS_TO_GUESS = 6;

/** Rotates pairs of rows until all are orthogonal, and those of `alike` with them. Gives their squared lengths. */
function orthogonalizeRows(work: Matrix, alike: Matrix | undefined, poll: Poll): number[] {
  const tolerance = Number.EPSILON * Math.sqrt(work.columns);
  const squareOf = (row: number): number => work.dot(row, work, row).re;
  const squares = range(work.rows).map(squareOf);
  for (let sweep = 0, changed = true; changed && sweep < MAX_SWEEPS; sweep++) {
    changed = false;
    for (let i = 0; i < work.rows; i++) {
      poll();
      for (let j = i + 1; j < work.rows; j++) {
        const overlap = work.dot(i, work, j);
        if (!(complex.abs(overlap) > tolerance * Math.sqrt(squares[i]) * Math.sqrt(squares[j]) + NEGLIGIBLE)) continue;
        const cotangent = (squares[i] - squares[j]) / (2 * complex.abs(overlap));
        const tan = (cotangent < 0 ? -1 : 1) / (Math.abs(cotangent) + complex.magnitudeOf(1, cotangent));
        const cos = 1 / Math.sqrt(1 + tan * tan);
        const sin = complex.scale(complex.sign(overlap), tan * cos);
        work.rotateRows(i, j, cos, sin);
        alike?.rotateRows(i, j, cos, sin);
        [squares[i], squares[j]] = [squareOf(i), squareOf(j)];
        changed = true;
      }
    }
  }
  return squares;
}

/** One-sided Jacobi, on a matrix that is not wide. Row i of `work` is row i of `rotations` times its adjoint. */
function orthogonalized(
  matrix: Matrix,
  wantsVectors: boolean,
  poll: Poll,
): { values: number[]; work: Matrix; rotations: Matrix } {
  const [columns, factor] = normalized(matrix.adjoint());
  const guesses = columns.rows >= LEAST_COLUMNS_TO_GUESS && Number.isFinite(columns.largestPart());
  const gramEntry = (i: number, j: number): Complex => {
    if (!j) poll();
    return j > i ? complex.ZERO : columns.dot(i, columns, j);
  };
  const rotations = guesses
    ? factorHermitian(columns.build(columns.rows, columns.rows, gramEntry), true, poll).vectors!.adjoint()
    : columns.identity(columns.rows);
  const work = guesses ? rotations.times(columns, poll) : columns;
  const squares = orthogonalizeRows(work, wantsVectors ? rotations : undefined, poll);
  const order = range(work.rows).sort((i, j) => squares[j] - squares[i]);
  return {
    values: order.map((i) => Math.sqrt(squares[i]) * factor),
    work: work.reordered(order),
    rotations: rotations.reordered(order),
  };
}

/** In descending order. */
export const singularValuesOf = (matrix: Matrix, poll: Poll): number[] =>
  orthogonalized(matrix.rows < matrix.columns ? matrix.adjoint() : matrix, false, poll).values;

export interface SingularValueFactors {
  /** In descending order. */
  readonly values: readonly number[];
  readonly u: Matrix;
  readonly v: Matrix;
}

/** `full` makes both `u` and `v` square. */
export function factorSvd(matrix: Matrix, full: boolean, poll: Poll): SingularValueFactors {
  if (matrix.rows < matrix.columns) {
    const { values, u, v } = factorSvd(matrix.adjoint(), full, poll);
    return { values, u: v, v: u };
  }
  const { values, work, rotations } = orthogonalized(matrix, true, poll);
  // The columns are orthogonal already. Factoring them gives unit vectors for the zero and missing ones too.
  const { q, r } = factorQr(work.adjoint(), full, poll);
  const u = q.build(q.rows, q.columns, (i, j) =>
    j < r.columns && r.get(j, j).re < 0 ? complex.neg(q.get(i, j)) : q.get(i, j),
  );
  return { values, u, v: rotations.adjoint() };
}

/** The shortest least-squares solution. Singular values up to `cutoff` times the largest count as zero. */
export function solveLeastSquares(matrix: Matrix, rhs: Matrix, cutoff: number, poll: Poll): Matrix {
  const { values, u, v } = factorSvd(matrix, false, poll);
  const coordinates = u.adjoint().times(rhs, poll);
  values.forEach((value, i) => coordinates.divideRow(i, complex.of(value <= cutoff * values[0] ? Infinity : value)));
  return v.times(coordinates, poll);
}
