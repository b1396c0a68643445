// Triangular factorizations, and solving with them.
import { fastLoops, type Triangle } from '../../core/fast-loops.js';
import { range } from '../../core/shape.js';
import type { Complex } from '../../core/tensor.js';
import * as complex from '../complex.js';
import { Matrix, type Poll } from './matrix.js';

export interface LuFactors {
  /** L below the diagonal, without its ones, and U in the rest. */
  readonly lu: Matrix;
  /** Row i of the product is row `order[i]` of the matrix. */
  readonly order: readonly number[];
  readonly swaps: number;
  /** False if a pivot is zero or NaN. */
  readonly isInvertible: boolean;
}

/** The first of the largest in column `k`, from the diagonal down. */
function pivotRowOf({ re, im, rows: size }: Matrix, k: number): number {
  let [best, most] = [k, 0];
  for (let i = k, at = k * size + k; i < size; i++, at += size) {
    const magnitude = im ? complex.abs(complex.of(re[at], im[at])) : Math.abs(re[at]);
    if (i === k || magnitude > most) [best, most] = [i, magnitude];
  }
  return best;
}

/** Leaves the multipliers in column `k`. Two rows at a time share their loads. */
function eliminateReals(a: Float64Array, size: number, k: number): void {
  const [pivot, width] = [k * size + k, size - k];
  for (let first = pivot + size; first < a.length; first += 2 * size) {
    const second = first + size < a.length ? first + size : first;
    const [p, q] = [a[first] / a[pivot], a[second] / a[pivot]];
    a[first] = p;
    a[second] = q;
    for (let j = 1; j < width; j++) {
      const above = a[pivot + j];
      const other = a[second + j];
      a[first + j] -= p * above;
      a[second + j] = other - q * above;
    }
  }
}

/** Gaussian elimination with partial pivoting. */
export function factorLu(matrix: Matrix, poll: Poll): LuFactors {
  const lu = matrix.copy();
  const size = lu.rows;
  const order = range(size);
  let [swaps, isInvertible] = [0, true];
  for (let k = 0; k < size; k++) {
    poll();
    const best = pivotRowOf(lu, k);
    lu.swapRows(k, best);
    [order[k], order[best]] = [order[best], order[k]];
    if (best !== k) swaps++;
    const pivot = lu.get(k, k);
    isInvertible &&= complex.abs(pivot) > 0;
    if (complex.isZero(pivot)) continue;
    if (!lu.isComplex) eliminateReals(lu.re, size, k);
    for (let i = k + 1; lu.isComplex && i < size; i++) {
      lu.set(i, k, complex.div(lu.get(i, k), pivot));
      lu.subtractRow(i, lu.get(i, k), lu, k, k + 1);
    }
  }
  return { lu, order, swaps, isInvertible };
}

/** The part of a triangular matrix that is read, once its adjoint has been taken. */
export const triangleOf = (lower: boolean, adjoint: boolean): Triangle => (lower === adjoint ? 'upper' : 'lower');

export function solveTriangular(matrix: Matrix, triangle: Triangle, rhs: Matrix, poll: Poll): Matrix {
  const solution = rhs.copy();
  const size = matrix.rows;
  const systems = { size, columns: rhs.columns, pairs: [0, 0], triangle, isTransposed: false };
  if (!rhs.isComplex && fastLoops()?.solveTriangular(solution.re, rhs.re, matrix.re, systems)) return solution;
  for (let step = 0; step < size; step++) {
    poll();
    const row = triangle === 'upper' ? size - 1 - step : step;
    if (triangle === 'upper') solution.subtractRows(row, matrix, row + 1, size);
    else solution.subtractRows(row, matrix, 0, row);
    if (triangle !== 'unit-lower') solution.divideRow(row, matrix.get(row, row));
  }
  return solution;
}

export function solveLu({ lu, order }: LuFactors, rhs: Matrix, poll: Poll): Matrix {
  const permuted = rhs.reordered(order);
  return solveTriangular(lu, 'upper', solveTriangular(lu, 'unit-lower', permuted, poll), poll);
}

/** The determinant as `sign * exp(logAbs)`. The sign of a singular matrix is zero. */
export function logDeterminant(matrix: Matrix, poll: Poll): { sign: Complex; logAbs: number } {
  const { lu, swaps } = factorLu(matrix, poll);
  let [sign, logAbs] = [complex.of(swaps % 2 ? -1 : 1), 0];
  for (let i = 0; i < lu.rows; i++) {
    sign = complex.mul(sign, complex.sign(lu.get(i, i)));
    logAbs += Math.log(complex.abs(lu.get(i, i)));
  }
  return { sign, logAbs };
}

/** Column by column, since the entries of one do not wait for each other, and two rows at a time share their loads. */
function factorRealCholesky({ re: a, rows: size }: Matrix, poll: Poll): Matrix | undefined {
  const factor = new Matrix(size, size, false);
  const l = factor.re;
  for (let j = 0, row = 0; j < size; j++, row += size) {
    poll();
    let square = a[row + j];
    for (let k = row; k < row + j; k++) square -= l[k] * l[k];
    if (square <= 0) return undefined;
    const pivot = (l[row + j] = Math.sqrt(square));
    for (let first = row + size; first < l.length; first += 2 * size) {
      const second = first + size < l.length ? first + size : first;
      let [x, y] = [a[first + j], a[second + j]];
      for (let k = 0; k < j; k++) {
        x -= l[first + k] * l[row + k];
        y -= l[second + k] * l[row + k];
      }
      l[first + j] = x / pivot;
      l[second + j] = y / pivot;
    }
  }
  return factor;
}

/** The lower factor, from the lower triangle. Undefined unless the matrix is positive definite. */
export function factorCholesky(matrix: Matrix, poll: Poll): Matrix | undefined {
  if (!matrix.isComplex) return factorRealCholesky(matrix, poll);
  const factor = new Matrix(matrix.rows, matrix.rows, true);
  for (let i = 0; i < matrix.rows; i++) {
    poll();
    for (let j = 0; j <= i; j++) {
      const rest = complex.sub(matrix.get(i, j), factor.dot(i, factor, j, 0, j));
      if (j === i && rest.re <= 0) return undefined;
      factor.set(i, j, j === i ? complex.of(Math.sqrt(rest.re)) : complex.div(rest, factor.get(j, j)));
    }
  }
  return factor;
}

/** Least squares through the normal equations, with a ridge. Undefined where those are singular. */
export function solveNormalEquations(matrix: Matrix, rhs: Matrix, ridge: number, poll: Poll): Matrix | undefined {
  const adjoint = matrix.adjoint();
  const isTall = matrix.rows >= matrix.columns;
  const gram = isTall ? adjoint.times(matrix, poll) : matrix.times(adjoint, poll);
  for (let i = 0; ridge > 0 && i < gram.rows; i++) gram.set(i, i, complex.add(gram.get(i, i), complex.of(ridge)));
  const lower = factorCholesky(gram, poll);
  if (!lower) return undefined;
  const solve = (values: Matrix): Matrix =>
    solveTriangular(lower.adjoint(), 'upper', solveTriangular(lower, 'lower', values, poll), poll);
  return isTall ? solve(adjoint.times(rhs, poll)) : adjoint.times(solve(rhs), poll);
}

/**
 * `diagonals` holds the upper, main and lower diagonal as rows, each entry in the column of its own row. A pivot
 * smaller than `leastPivot` is raised to it. Undefined where a pivot is zero.
 */
export function solveTridiagonal(
  diagonals: Matrix,
  rhs: Matrix,
  pivoting: boolean,
  leastPivot: number,
): Matrix | undefined {
  const size = rhs.rows;
  const solution = rhs.copy();
  // Row i holds three consecutive entries: from the diagonal on once it is reduced, and from just before it until then.
  const band = rhs.build(size, 3, (i, j) => {
    const column = i ? i + j - 1 : j;
    return column >= size || column > i + 1 ? complex.ZERO : diagonals.get(1 + i - column, i);
  });
  for (let i = 0; i < size; i++) {
    if (pivoting && i + 1 < size && complex.abs(band.get(i + 1, 0)) > complex.abs(band.get(i, 0))) {
      band.swapRows(i, i + 1);
      solution.swapRows(i, i + 1);
    }
    if (complex.abs(band.get(i, 0)) < leastPivot)
      band.set(i, 0, complex.of(band.get(i, 0).re < 0 ? -leastPivot : leastPivot));
    if (complex.isZero(band.get(i, 0))) return undefined;
    if (i + 1 === size) break;
    const factor = complex.div(band.get(i + 1, 0), band.get(i, 0));
    band.subtractRow(i + 1, factor, band, i);
    solution.subtractRow(i + 1, factor, solution, i);
    for (let j = 0; j < 3; j++) band.set(i + 1, j, j < 2 ? band.get(i + 1, j + 1) : complex.ZERO);
  }
  for (let i = size - 1; i >= 0; i--) {
    for (let j = 1; j < 3 && i + j < size; j++) solution.subtractRow(i, band.get(i, j), solution, i + j);
    solution.divideRow(i, band.get(i, 0));
  }
  return solution;
}
