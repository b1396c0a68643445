// Householder's reflections, with LAPACK's signs, and the QR factorization. The columns in question lie along rows.
import { NEGLIGIBLE } from '../../numerics/linalg/matrix.js';
import type { IntRegister } from '../ir.js';
import type { Real } from '../fast-loops/real.js';
import { defineMethod, type Method, type Writer } from './method.js';
import { IN_BLOCK, type Row, type Sheet } from './sheet.js';

/** Reflection k takes from a row `weights[k]` times its projection on row k of `vectors`. */
export interface Reflections {
  readonly vectors: Sheet;
  readonly weights: Sheet;
}

/** Makes reflection `k`, which would clear `row` past `place`. Gives what that would leave there. */
export function findReflection(
  w: Writer,
  { vectors, weights }: Reflections,
  k: IntRegister,
  row: Row,
  place: IntRegister,
): Real {
  const [vector, head] = [vectors.from(place).row(k), row.get(place).variable()];
  vector.assign(row);
  const start = w.b.int('subtract', place, w.b.int('remainder', place, IN_BLOCK));
  w.upward(start, w.after(place), (j) => vector.set(j, 0));
  const tail = vector.dot(vector);
  w.real(NEGLIGIBLE * NEGLIGIBLE).whenLess(tail, () => {
    const length = head.squared().plus(tail).sqrt().times(head.sign());
    const gap = head.plus(length);
    vector.set(place, gap);
    weights.row(0).set(k, gap.times(length).inverse());
    head.set(length.negated());
  });
  return head;
}

/** Applies reflection `k`, which starts at `place`, to the rows from `first` on. */
export function reflect(
  w: Writer,
  { vectors, weights }: Reflections,
  k: IntRegister,
  place: IntRegister,
  sheet: Sheet,
  first: IntRegister,
): void {
  const [rest, vector, weight] = [sheet.from(place), vectors.row(k), weights.row(0).get(k)];
  w.upward(first, sheet.rows, (i) => {
    const row = rest.row(i);
    row.subtract(row.dot(vector).times(weight), vector);
  });
}

/** Leaves the transpose of R in the lower triangle. */
export function triangularize(w: Writer, reflections: Reflections, work: Sheet): void {
  w.upward(0, reflections.vectors.rows, (k) => {
    work.row(k).set(k, findReflection(w, reflections, k, work.row(k), k));
    reflect(w, reflections, k, k, work, w.after(k));
  });
}

/** Fills `basis` with the transpose of Q. */
export function expand(w: Writer, reflections: Reflections, basis: Sheet): void {
  w.fillDiagonal(basis);
  w.downward(reflections.vectors.rows, (k) => reflect(w, reflections, k, k, basis, k));
}

/** `rank` is the shorter side, and Q has `width` columns. */
export const factoringQr = (): Method =>
  defineMethod({
    name: 'qr',
    inputs: [['rows', 'columns']],
    outputs: [
      ['rows', 'width'],
      ['width', 'columns'],
    ],
    scratch: { work: ['columns', 'rows'], vectors: ['rank', 'rows'], weights: [1, 'rank'], basis: ['width', 'rows'] },
    write(w, [matrix, q, r], { work, basis, ...reflections }) {
      w.read(work, matrix, true);
      w.normalized(work, (factor) => {
        triangularize(w, reflections, work);
        w.upward(0, work.rows, (j) => r.column(j).copy(work.row(j), w.b.int('min', w.after(j), w.sizes.rank), factor));
        expand(w, reflections, basis);
        w.upward(0, basis.rows, (j) => q.column(j).copy(basis.row(j), basis.columns));
      });
    },
  });
