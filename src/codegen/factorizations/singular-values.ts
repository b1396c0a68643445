// One-sided Jacobi. The longer side is `rows`, and the shorter is `rank`.
import { NEGLIGIBLE } from '../../numerics/linalg/matrix.js';
import { LEAST_COLUMNS_TO_GUESS, MAX_SWEEPS } from '../../numerics/linalg/orthogonal.js';
import type { IntRegister } from '../ir.js';
import { EIGEN_SCRATCH, forEachEigenvalue, mirrored } from './eigenvalues.js';
import { expand, triangularize } from './reflections.js';
import { defineMethod, type Method, type Sides, type Writer } from './method.js';
import type { Row, Sheet } from './sheet.js';

/** Rotates pairs of rows until all are orthogonal, and those of `alike` with them. Leaves their lengths, and the squares. */
function orthogonalizeRows(w: Writer, work: Sheet, [lengths, squares]: readonly Row[], alike?: Sheet): void {
  const { b } = w;
  const count = w.real(0).variable();
  b.repeat(work.columns, () => count.set(count.plus(1)));
  const [tolerance, changes] = [count.sqrt().times(Number.EPSILON), b.setInt(1)];
  const measure = (i: IntRegister): void => {
    const square = work.row(i).dot(work.row(i));
    squares.set(i, square);
    lengths.set(i, square.sqrt());
  };
  const turnApart = (i: IntRegister, j: IntRegister): void => {
    const overlap = work.row(i).dot(work.row(j));
    const rounding = tolerance.times(lengths.get(i)).times(lengths.get(j)).plus(NEGLIGIBLE);
    rounding.whenLess(overlap.abs(), () => {
      const cotangent = squares.get(i).minus(squares.get(j)).over(overlap.abs().times(2));
      const tan = cotangent.sign().over(cotangent.abs().plus(w.magnitude(w.real(1), cotangent)));
      const cos = tan.squared().plus(1).sqrt().inverse();
      const sin = overlap.sign().times(tan.times(cos));
      for (const sheet of [work, alike]) sheet?.row(i).rotate(sheet.row(j), cos, sin);
      [i, j].forEach(measure);
      b.setInt(1, changes);
    });
  };
  w.upward(0, work.rows, measure);
  b.repeat(MAX_SWEEPS, () =>
    b.branch(changes, 'notEqual', 0, () => {
      b.setInt(0, changes);
      w.upward(0, work.rows, (i) => w.upward(w.after(i), work.rows, (j) => turnApart(i, j)));
    }),
  );
}

const [COLUMNS, LIST]: Sides[] = [
  ['rank', 'rows'],
  [1, 'rank'],
];
/** The factor on the longer side has `width` columns. */
const FACTORS: Sides[] = [
  ['rows', 'width'],
  ['rank', 'rank'],
];

export function findingSingularValues(rank: number, isWide: boolean, wantsVectors: boolean): Method {
  const guesses = rank >= LEAST_COLUMNS_TO_GUESS;
  return defineMethod({
    name: `singular values ${guesses} ${isWide} ${wantsVectors}`,
    inputs: [isWide ? COLUMNS : ['rows', 'rank']],
    outputs: [LIST, ...(!wantsVectors ? [] : isWide ? [FACTORS[1], FACTORS[0]] : FACTORS)],
    scratch: {
      ...EIGEN_SCRATCH,
      ...{ columns: COLUMNS, work: COLUMNS, vectors: COLUMNS, weights: LIST, lengths: LIST, squares: LIST },
      ...{ rotations: ['rank', 'rank'], basis: ['width', 'rows'] },
    },
    write(w, [matrix, values, ...factors], scratch) {
      const { columns, work, rotations, basis } = scratch;
      const [lengths, squares] = [scratch.lengths.row(0), scratch.squares.row(0)];
      const [long, short] = isWide ? factors.reverse() : factors;
      w.read(columns, matrix, !isWide);
      w.normalized(columns, (factor) => {
        if (guesses) {
          mirrored(w, scratch.symmetric, (i, j) => columns.row(i).dot(columns.row(j)));
          forEachEigenvalue(w, scratch, true, (place, _, vector) => rotations.row(place).assign(vector));
        } else w.fillDiagonal(rotations);
        w.upward(0, work.rows, (i) => {
          const weights = rotations.row(i);
          work.row(i).subtractRows(columns, 0, (j) => weights.get(j).negated());
        });
        orthogonalizeRows(w, work, [lengths, squares], wantsVectors ? rotations : undefined);
        w.upward(0, work.rows, (place) => {
          const greatest = w.placeOfLeast(0, work.rows, (i) => squares.get(i).negated());
          values.row(0).set(place, lengths.get(greatest).times(factor));
          squares.set(greatest, -1);
          if (!wantsVectors) return;
          short.column(place).copy(rotations.row(greatest), rotations.columns);
          columns.row(place).assign(work.row(greatest));
        });
        if (!wantsVectors) return;
        // The columns are orthogonal already. Factoring them gives unit vectors for the zero and missing ones too.
        w.normalized(columns, (scale) => {
          triangularize(w, scratch, columns);
          expand(w, scratch, basis);
          w.upward(0, basis.rows, (j) => {
            const sign = w.real(1).variable();
            w.b.branch(j, 'less', columns.rows, () => sign.set(columns.row(j).get(j).times(scale).sign()));
            long.column(j).copy(basis.row(j), basis.columns, sign);
          });
        });
      });
    },
  });
}
