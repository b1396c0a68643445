// Factorizations with unitary factors. They work on adjoints, so that the columns in question lie along rows.
import type { Complex } from '../../core/tensor.js';
import * as complex from '../complex.js';
import { normalized, type Matrix, type Poll } from './matrix.js';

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
    const isReduced = tail === 0 && head.im === 0;
    diagonal[k] = isReduced ? head.re : (head.re < 0 ? 1 : -1) * Math.hypot(head.re, head.im, Math.sqrt(tail));
    const gap = complex.sub(head, complex.of(diagonal[k]));
    weights[k] = isReduced ? complex.ZERO : complex.scale(complex.conj(gap), -1 / diagonal[k]);
    for (let j = k; j < work.columns && !isReduced; j++)
      work.set(k, j, j === k ? complex.ONE : complex.div(work.get(k, j), gap));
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
const MAX_SWEEPS = 60;

/** Rotates pairs of rows until all are orthogonal, and gives the product of the rotations. */
function orthogonalizeRows(work: Matrix, poll: Poll): Matrix {
  const rotations = work.identity(work.rows);
  const tolerance = Number.EPSILON * Math.sqrt(work.columns);
  for (let sweep = 0, changed = true; changed && sweep < MAX_SWEEPS; sweep++) {
    changed = false;
    for (let i = 0; i < work.rows; i++) {
      poll();
      for (let j = i + 1; j < work.rows; j++) {
        const [first, second, overlap] = [work.dot(i, work, i).re, work.dot(j, work, j).re, work.dot(i, work, j)];
        if (!(complex.abs(overlap) > tolerance * Math.sqrt(first) * Math.sqrt(second))) continue;
        const cotangent = (first - second) / (2 * complex.abs(overlap));
        const tan = (cotangent < 0 ? -1 : 1) / (Math.abs(cotangent) + Math.hypot(1, cotangent));
        const cos = 1 / Math.hypot(1, tan);
        const sin = complex.scale(complex.sign(overlap), tan * cos);
        work.rotateRows(i, j, cos, sin);
        rotations.rotateRows(i, j, cos, sin);
        changed = true;
      }
    }
  }
  return rotations;
}

export interface SingularValueFactors {
  /** In descending order. */
  readonly values: readonly number[];
  readonly u: Matrix;
  readonly v: Matrix;
}

/** One-sided Jacobi. `full` makes both `u` and `v` square. */
export function factorSvd(matrix: Matrix, full: boolean, poll: Poll): SingularValueFactors {
  if (matrix.rows < matrix.columns) {
    const { values, u, v } = factorSvd(matrix.adjoint(), full, poll);
    return { values, u: v, v: u };
  }
  const [work, factor] = normalized(matrix.adjoint());
  const rotations = orthogonalizeRows(work, poll);
  const lengths = Array.from({ length: work.rows }, (_, i) => Math.sqrt(work.dot(i, work, i).re));
  const order = [...lengths.keys()].sort((i, j) => lengths[j] - lengths[i]);
  const asColumns = (source: Matrix): Matrix =>
    source.build(source.columns, source.rows, (i, j) => complex.conj(source.get(order[j], i)));
  // The columns are orthogonal already. Factoring them gives unit vectors for the zero and missing ones too.
  const { q, r } = factorQr(asColumns(work), full, poll);
  const u = q.build(q.rows, q.columns, (i, j) =>
    j < r.columns && r.get(j, j).re < 0 ? complex.neg(q.get(i, j)) : q.get(i, j),
  );
  return { values: order.map((i) => lengths[i] * factor), u, v: asColumns(rotations) };
}

/** Eigenvalues in ascending order, and their vectors as columns, from the lower triangle of a Hermitian matrix. */
export function factorHermitian(lower: Matrix, poll: Poll): { values: number[]; vectors: Matrix } {
  const size = lower.rows;
  const [matrix, factor] = normalized(
    lower.build(size, size, (i, j) =>
      i === j ? complex.of(lower.get(i, i).re) : i > j ? lower.get(i, j) : complex.conj(lower.get(j, i)),
    ),
  );
  // Shifted until it is positive definite, the matrix has its eigenvectors as singular vectors.
  let squares = 0;
  for (let i = 0; i < size; i++) squares += matrix.dot(i, matrix, i).re;
  const shift = complex.of(2 * Math.sqrt(squares));
  const shifted = matrix.build(size, size, (i, j) =>
    i === j ? complex.add(matrix.get(i, j), shift) : matrix.get(i, j),
  );
  const rotations = orthogonalizeRows(shifted, poll);
  const images = rotations.times(matrix, poll);
  const values = Array.from({ length: size }, (_, i) => images.dot(i, rotations, i).re * factor);
  const order = [...values.keys()].sort((i, j) => values[i] - values[j]);
  return {
    values: order.map((i) => values[i]),
    vectors: matrix.build(size, size, (i, j) => complex.conj(rotations.get(order[j], i))),
  };
}

/** The shortest least-squares solution. Singular values up to `cutoff` times the largest count as zero. */
export function solveLeastSquares(matrix: Matrix, rhs: Matrix, cutoff: number, poll: Poll): Matrix {
  const { values, u, v } = factorSvd(matrix, false, poll);
  const coordinates = u.adjoint().times(rhs, poll);
  values.forEach((value, i) => coordinates.divideRow(i, complex.of(value <= cutoff * values[0] ? Infinity : value)));
  return v.times(coordinates, poll);
}
