// The principal square root of a matrix, through its eigenvectors or its complex Schur form.
import type { Complex } from '../../core/tensor.js';
import * as complex from '../complex.js';
import { factorHermitian } from './hermitian.js';
import { Matrix, normalized, type Poll } from './matrix.js';

const MAX_STEPS_FOR_ONE_EIGENVALUE = 100;

/**
 * Applies, to both sides of `work`, the rotation of rows `row` and `row + 1` that would zero `below`. Those two columns
 * are zero past `depth` rows under `row`.
 */
function rotate(work: Matrix, basis: Matrix, row: number, depth: number, above: Complex, below: Complex): void {
  if (complex.isZero(below)) return;
  const length = complex.magnitudeOf(complex.abs(above), complex.abs(below));
  const cos = complex.abs(above) / length;
  const phase = complex.isZero(above) ? complex.ONE : complex.sign(above);
  const sin = complex.scale(complex.mul(phase, complex.conj(below)), 1 / length);
  work.rotateRows(row, row + 1, cos, sin);
  basis.rotateRows(row, row + 1, cos, sin);
  work.rotateRuns(row, row + 1, Math.min(work.rows, row + depth + 1), work.rows, cos, complex.conj(sin));
}

/** The eigenvalue of the 2 by 2 block that ends at `last` which is nearer to its last entry. */
function wilkinsonShift(work: Matrix, last: number): Complex {
  const corner = work.get(last, last);
  const half = complex.scale(complex.sub(work.get(last - 1, last - 1), corner), 0.5);
  const product = complex.mul(work.get(last - 1, last), work.get(last, last - 1));
  const root = complex.sqrt(complex.add(complex.mul(half, half), product));
  const [one, other] = [complex.add(half, root), complex.sub(half, root)];
  return complex.add(corner, complex.abs(one) < complex.abs(other) ? one : other);
}

/** Makes `work` upper triangular by the shifted QR algorithm, and gives the rotations; undefined if it never is. */
function triangularize(work: Matrix, poll: Poll): Matrix | undefined {
  const basis = work.identity(work.rows);
  const eliminate = (row: number, column: number, depth: number): void => {
    rotate(work, basis, row - 1, depth, work.get(row - 1, column), work.get(row, column));
    work.set(row, column, complex.ZERO);
  };
  for (let column = 0; column < work.rows; column++) {
    poll();
    for (let row = work.rows - 1; row > column + 1; row--) eliminate(row, column, work.rows);
  }
  const magnitude = (i: number, j: number): number => complex.abs(work.get(i, j));
  const isSplit = (i: number): boolean =>
    magnitude(i, i - 1) <= Number.EPSILON * Math.max(Number.EPSILON, magnitude(i, i) + magnitude(i - 1, i - 1));
  for (let last = work.rows - 1; last > 0; last--) {
    for (let step = 1; !isSplit(last); step++) {
      poll();
      if (step > MAX_STEPS_FOR_ONE_EIGENVALUE) return undefined;
      let first = last - 1;
      while (first > 0 && !isSplit(first)) first--;
      if (first) work.set(first, first - 1, complex.ZERO);
      // An odd shift now and then breaks the cycles that permutation matrices fall into.
      const shift = step % 10 ? wilkinsonShift(work, last) : complex.of(magnitude(last, last - 1), 1 / step);
      rotate(work, basis, first, 2, complex.sub(work.get(first, first), shift), work.get(first + 1, first));
      for (let row = first + 2; row <= last; row++) eliminate(row, row - 2, 2);
    }
    work.set(last, last - 1, complex.ZERO);
  }
  return basis;
}

/** Past this share of the root, an imaginary part is not rounding error. */
const REAL_ENOUGH = 1e-6;
/** The same for what the square of a root misses its matrix by. */
const NEAR_ENOUGH = 1e-4;

/** NaN where there is no such root, as for a real matrix with a negative eigenvalue. */
export function squareRoot(matrix: Matrix, poll: Poll): Matrix {
  const size = matrix.rows;
  const { re, im } = matrix.adjoint();
  // A Hermitian matrix, such as a covariance, has a much quicker way, unless an eigenvalue is negative.
  if (re.every((part, i) => part === matrix.re[i] && im?.[i] === matrix.im?.[i])) {
    const { values, vectors } = factorHermitian(matrix, true, poll);
    const half = matrix.build(size, size, (i, j) => complex.scale(vectors!.get(i, j), Math.sqrt(values[j])));
    if (half.largestPart() < Infinity) return half.times(vectors!.adjoint(), poll);
  }
  const [scaled, factor] = normalized(matrix);
  const work = new Matrix(0, 0, true).build(size, size, (i, j) => scaled.get(i, j));
  const basis = triangularize(work, poll);
  if (!basis) return matrix.filledWithNaN();
  for (let j = 0; j < size; j++) {
    poll();
    work.set(j, j, complex.sqrt(work.get(j, j)));
    for (let i = j - 1; i >= 0; i--) {
      let rest = work.get(i, j);
      for (let k = i + 1; k < j; k++) rest = complex.sub(rest, complex.mul(work.get(i, k), work.get(k, j)));
      work.set(i, j, complex.isZero(rest) ? rest : complex.div(rest, complex.add(work.get(i, i), work.get(j, j))));
    }
  }
  const root = basis.adjoint().times(work, poll).times(basis, poll);
  const limit = REAL_ENOUGH * root.largestPart();
  if (!matrix.isComplex && root.im!.some((part) => Math.abs(part) > limit)) return matrix.filledWithNaN();
  const result = matrix.build(size, size, (i, j) => root.get(i, j));
  // Rounding can give a matrix that has no root a huge one, which does not square to it.
  const square = result.times(result, poll);
  if (matrix.build(size, size, (i, j) => complex.sub(square.get(i, j), scaled.get(i, j))).largestPart() > NEAR_ENOUGH)
    return matrix.filledWithNaN();
  return matrix.build(size, size, (i, j) => complex.scale(result.get(i, j), Math.sqrt(factor)));
}
