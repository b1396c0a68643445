// Gaussian elimination with partial pivoting.
import type { Real } from '../fast-loops/real.js';
import { defineMethod, type Method, type Sides, type Writer } from './method.js';
import type { Sheet } from './sheet.js';

const SQUARE: Sides = ['rows', 'rows'];
const SIDES: Sides = ['rows', 'columns'];

/** Makes `work` upper triangular, and does the same to `sides`. Gives the sign of the permutation. */
function eliminate(w: Writer, work: Sheet, sides?: Sheet): Real {
  const sign = w.real(1).variable();
  w.upward(0, work.rows, (k) => {
    const sheets = [work.from(k), ...(sides ? [sides] : [])];
    const pivotRows = sheets.map((sheet) => sheet.row(k));
    const best = w.placeOfLeast(k, work.rows, (i) => work.row(i).get(k).abs().negated());
    w.b.branch(best, 'notEqual', k, () => {
      sheets.forEach((sheet, n) => pivotRows[n].sweep([sheet.row(best)], ([x, y]) => [y, x]));
      sign.set(sign.negated());
    });
    const pivot = pivotRows[0].get(k);
    w.expectLess(0, pivot.abs());
    w.upward(w.after(k), work.rows, (i) => {
      const rows = sheets.map((sheet) => sheet.row(i));
      const factor = rows[0].get(k).over(pivot);
      rows.forEach((row, n) => row.subtract(factor, pivotRows[n]));
    });
  });
  w.whenFinite(work);
  return sign;
}

/** Without right sides, it gives the inverse. */
export const solving = (hasSides: boolean, isTransposed: boolean): Method =>
  defineMethod({
    name: `solving ${hasSides} ${isTransposed}`,
    inputs: hasSides ? [SQUARE, SIDES] : [SQUARE],
    outputs: [SIDES],
    scratch: { work: SQUARE, sides: SIDES },
    write(w, operands, { work, sides }) {
      w.read(work, operands[0], isTransposed);
      if (hasSides) w.read(sides, operands[1], false);
      else w.fillDiagonal(sides);
      eliminate(w, work, sides);
      w.downward(work.rows, (i) => {
        const [row, factors] = [sides.row(i), work.row(i)];
        row.subtractRows(sides, w.after(i), (k) => factors.get(k));
        const pivot = factors.get(i);
        row.sweep([], ([part]) => [part.over(pivot)]);
        operands.at(-1)!.row(i).copy(row, sides.columns);
      });
      w.whenFinite(sides);
    },
  });

/** Their product is the determinant. */
export const pivoting = (): Method =>
  defineMethod({
    name: 'pivoting',
    inputs: [SQUARE],
    outputs: [[1, 'rows']],
    scratch: { work: SQUARE },
    write(w, [matrix, pivots], { work }) {
      w.read(work, matrix, false);
      const sign = eliminate(w, work);
      w.upward(0, work.rows, (k) => pivots.row(0).set(k, work.row(k).get(k)));
      pivots.row(0).set(0, work.row(0).get(0).times(sign));
    },
  });
