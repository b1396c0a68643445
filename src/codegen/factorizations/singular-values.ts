// One-sided Jacobi, by the steps that the plain kernel takes. The longer side is `rows`, and the shorter is `rank`.
import { LEAST_COLUMNS_TO_GUESS, MAX_SWEEPS } from '../../numerics/linalg/orthogonal.js';
import { EIGEN_SCRATCH, forEachEigenvalue, mirrored } from './eigenvalues.js';
import { expand, triangularize } from './reflections.js';
import { defineMethod, type Method, type Sides, type Writer } from './method.js';
import type { Row, Sheet } from './sheet.js';

/** Rotates pairs of rows until all are orthogonal, and those of `alike` with them. Leaves their squared lengths. */
function orthogonalizeRows(w: Writer, work: Sheet, squares: Row, alike?: Sheet): void {
  const { b } = w;
  const tolerance = w.real(0).variable();
  b.repeat(work.columns, () => tolerance.set(tolerance.plus(Number.EPSILON ** 2)));
  w.upward(0, work.rows, (i) => squares.set(i, work.row(i).dot(work.row(i))));
  const changes = b.setInt(1);
  const sweep = (): void => {
    b.setInt(0, changes);
    w.upward(0, work.rows, (i) =>
      w.upward(w.after(i), work.rows, (j) => {
        const [first, second] = [work.row(i), work.row(j)];
        const [overlap, p, q] = [first.dot(second), squares.get(i), squares.get(j)];
        tolerance
          .times(p)
          .times(q)
          .whenLess(overlap.squared(), () => {
            const [gap, twice] = [p.minus(q), overlap.times(2)];
            const tan = twice.over(gap.plus(gap.sign().times(gap.squared().plus(twice.squared()).sqrt())));
            const cos = tan.squared().plus(1).sqrt().inverse();
            const sin = tan.times(cos);
            first.rotate(second, cos, sin);
            alike?.row(i).rotate(alike.row(j), cos, sin);
            squares.set(i, first.dot(first));
            squares.set(j, second.dot(second));
            b.setInt(1, changes);
          });
      }),
    );
  };
  b.repeat(MAX_SWEEPS, () => b.branch(changes, 'notEqual', 0, sweep));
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
      ...{ columns: COLUMNS, work: COLUMNS, vectors: COLUMNS, weights: LIST, lengths: LIST },
      ...{ rotations: ['rank', 'rank'], basis: ['width', 'rows'] },
    },
    write(w, [matrix, values, ...factors], scratch) {
      const { columns, work, rotations, basis } = scratch;
      const [squares, [long, short]] = [scratch.lengths.row(0), isWide ? factors.reverse() : factors];
      w.read(columns, matrix, !isWide);
      w.normalized(columns, (factor) => {
        if (guesses) {
          mirrored(w, scratch.symmetric, (i, j) => columns.row(i).dot(columns.row(j)));
          forEachEigenvalue(w, scratch, true, (place, _, vector) => rotations.row(place).assign(vector));
        } else w.fillDiagonal(rotations);
        w.upward(0, work.rows, (j) =>
          w.upward(0, work.rows, (i) => work.row(i).subtract(rotations.row(i).get(j).negated(), columns.row(j))),
        );
        orthogonalizeRows(w, work, squares, wantsVectors ? rotations : undefined);
        w.upward(0, work.rows, (place) => {
          const greatest = w.placeOfLeast(0, work.rows, (i) => squares.get(i).negated());
          values.row(0).set(place, squares.get(greatest).sqrt().times(factor));
          squares.set(greatest, -1);
          if (!wantsVectors) return;
          short.column(place).copy(rotations.row(greatest), rotations.columns);
          columns.row(place).assign(work.row(greatest));
        });
        if (!wantsVectors) return;
        // The columns are orthogonal already. Factoring them gives unit vectors for the zero and missing ones too.
        triangularize(w, scratch, columns);
        w.fillDiagonal(basis);
        w.upward(0, columns.rows, (j) => basis.row(j).set(j, columns.row(j).get(j).sign()));
        expand(w, scratch, basis);
        w.upward(0, basis.rows, (j) => long.column(j).copy(basis.row(j), basis.columns));
      });
    },
  });
}
