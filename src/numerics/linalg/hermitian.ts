// Eigenvalues and vectors of a Hermitian matrix: reflections make it tridiagonal, and the shifted QR algorithm diagonal.
import { range } from '../../core/shape.js';
import * as complex from '../complex.js';
import { Matrix, NEGLIGIBLE, normalized, type Poll } from './matrix.js';

/** Two or three are usual. */
const MAX_STEPS_FOR_ONE_EIGENVALUE = 100;

/** A real tridiagonal matrix, which is `basis` times the given one times the adjoint of `basis`. */
interface Tridiagonal {
  readonly diagonal: number[];
  readonly beside: number[];
  readonly basis: Matrix | undefined;
}

/** Reflects both sides of what lies past row `k`. The reflection's vector is in that row, right of the diagonal. */
function reflectRest(work: Matrix, k: number, weight: number, image: Matrix): void {
  const next = k + 1;
  for (let j = next; j < work.rows; j++) image.set(0, j, complex.scale(work.dot(k, work, j, next), weight));
  image.subtractRow(0, complex.of((weight / 2) * image.dot(0, work, k, next).re), work, k, next);
  for (let i = next; i < work.rows; i++) {
    work.subtractRow(i, complex.conj(work.get(k, i)), image, 0, next);
    work.subtractRow(i, complex.conj(image.get(0, i)), work, k, next);
  }
}

function tridiagonalize(work: Matrix, wantsBasis: boolean, poll: Poll): Tridiagonal {
  const size = work.rows;
  const image = new Matrix(1, size, work.isComplex);
  const [beside, weights]: number[][] = [[], []];
  /** What each row of the basis is multiplied by, so that the entries beside the diagonal are real. */
  const phases = [complex.ONE];
  for (let k = 0; k + 1 < size; k++) {
    poll();
    const [head, tail] = [work.get(k, k + 1), work.dot(k, work, k, k + 2).re];
    let phase = complex.isZero(head) ? complex.ONE : complex.sign(head);
    const height = (beside[k] = complex.abs(head));
    if (tail > NEGLIGIBLE * NEGLIGIBLE) {
      beside[k] = Math.sqrt(height * height + tail);
      weights[k] = 1 / (beside[k] * (beside[k] + height));
      work.set(k, k + 1, complex.add(head, complex.scale(phase, beside[k])));
      reflectRest(work, k, weights[k], image);
      phase = complex.neg(phase);
    }
    phases.push(complex.mul(phases[k], phase));
  }
  const diagonal = range(size).map((i) => work.get(i, i).re);
  if (!wantsBasis) return { diagonal, beside, basis: undefined };
  const basis = work.identity(size);
  for (let i = 1; i < size; i++) basis.set(i, i, phases[i]);
  for (let k = size - 2; k >= 0; k--) {
    poll();
    for (let i = k + 1; weights[k] && i < size; i++)
      basis.subtractRow(i, complex.scale(basis.dot(i, work, k, k + 1), weights[k]), work, k, k + 1);
  }
  return { diagonal, beside, basis };
}

/** One step with Wilkinson's shift, on the rows from `first` to `last`. */
function chaseBulge({ diagonal, beside, basis }: Tridiagonal, first: number, last: number): void {
  const [half, corner] = [(diagonal[last - 1] - diagonal[last]) / 2, beside[last - 1]];
  const shift = diagonal[last] - (corner * corner) / (half + (half < 0 ? -1 : 1) * complex.magnitudeOf(half, corner));
  let [kept, bulge] = [diagonal[first] - shift, beside[first]];
  for (let k = first; k < last && bulge; k++) {
    const length = complex.magnitudeOf(kept, bulge);
    const [cos, sin] = [kept / length, bulge / length];
    const [gap, between] = [diagonal[k + 1] - diagonal[k], beside[k]];
    const moved = sin * (sin * gap + 2 * cos * between);
    if (k > first) beside[k - 1] = length;
    diagonal[k] += moved;
    diagonal[k + 1] -= moved;
    kept = beside[k] = cos * sin * gap + (cos * cos - sin * sin) * between;
    basis?.rotateRows(k, k + 1, cos, complex.of(sin));
    if (k + 1 === last) break;
    bulge = sin * beside[k + 1];
    beside[k + 1] *= cos;
  }
}

/** Gives false if it did not converge. */
function diagonalize(form: Tridiagonal, poll: Poll): boolean {
  const { diagonal, beside } = form;
  const isSplit = (i: number): boolean =>
    Math.abs(beside[i - 1]) <= NEGLIGIBLE + (Number.EPSILON / 2) * (Math.abs(diagonal[i - 1]) + Math.abs(diagonal[i]));
  for (let last = diagonal.length - 1, stepsLeft = last * MAX_STEPS_FOR_ONE_EIGENVALUE; last > 0; last--) {
    while (!isSplit(last)) {
      if (!stepsLeft--) return false;
      poll();
      let first = last - 1;
      while (first > 0 && !isSplit(first)) first--;
      if (first) beside[first - 1] = 0;
      chaseBulge(form, first, last);
    }
  }
  return true;
}

/** The values ascend, and the vectors are columns. It reads the lower triangle. The values are NaN where it fails. */
export function factorHermitian(
  lower: Matrix,
  wantsVectors: boolean,
  poll: Poll,
): { values: number[]; vectors: Matrix | undefined } {
  const size = lower.rows;
  const whole = lower.adjoint();
  for (let i = 0; i < size; i++) {
    for (let j = 0; j < i; j++) whole.set(i, j, lower.get(i, j));
    whole.set(i, i, complex.of(lower.get(i, i).re));
  }
  const [work, factor] = normalized(whole);
  const form = size < 2 || Number.isFinite(work.largestPart()) ? tridiagonalize(work, wantsVectors, poll) : undefined;
  if (!form || !diagonalize(form, poll))
    return { values: range(size).fill(NaN), vectors: wantsVectors ? work.identity(size) : undefined };
  const order = range(size).sort((i, j) => form.diagonal[i] - form.diagonal[j]);
  return { values: order.map((i) => form.diagonal[i] * factor), vectors: form.basis?.reordered(order).adjoint() };
}
