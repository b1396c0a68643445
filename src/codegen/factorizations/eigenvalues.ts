// Of a symmetric matrix: reflections make it tridiagonal, and the shifted QR algorithm diagonal.
import { NEGLIGIBLE } from '../../numerics/linalg/matrix.js';
import type { IntRegister } from '../ir.js';
import type { Real } from '../fast-loops/real.js';
import { findReflection, reflect } from './reflections.js';
import { defineMethod, type Method, type Sides, type Writer } from './method.js';
import type { Row, Sheet } from './sheet.js';

/** Two or three are usual. */
const STEPS_FOR_ONE_EIGENVALUE = 30;
/** More than any eigenvalue of a normalized matrix. */
const TAKEN = 1e9;

const [SQUARE, LIST]: Sides[] = [
  ['rank', 'rank'],
  [1, 'rank'],
];
export const EIGEN_SCRATCH = {
  symmetric: SQUARE,
  mirrors: SQUARE,
  mirrorWeights: LIST,
  eigenvectors: SQUARE,
  image: LIST,
  diagonal: LIST,
  beside: LIST,
};
type Scratch = Readonly<Record<keyof typeof EIGEN_SCRATCH, Sheet>>;

function tridiagonalize(w: Writer, scratch: Scratch, wantsVectors: boolean): void {
  const { symmetric, mirrors, mirrorWeights, eigenvectors } = scratch;
  const reflections = { vectors: mirrors, weights: mirrorWeights };
  const [size, steps, phase] = [symmetric.rows, w.after(symmetric.rows, -1), w.real(1).variable()];
  eigenvectors.row(0).set(0, phase);
  w.upward(0, steps, (k) => {
    const next = w.after(k);
    const head = findReflection(w, reflections, k, symmetric.row(k), next);
    scratch.beside.row(0).set(k, head.abs());
    phase.set(phase.times(head.sign()));
    eigenvectors.row(next).set(next, phase);

    const [rest, image] = [symmetric.from(next), scratch.image.from(next).row(0)];
    const [vector, weight] = [mirrors.row(k), mirrorWeights.row(0).get(k)];
    image.set(k, 0);
    w.upward(next, size, (j) => image.set(j, rest.row(j).dot(vector).times(weight)));
    image.subtract(weight.times(0.5).times(image.dot(vector)), vector);
    w.upward(next, size, (i) => {
      const [p, q] = [vector.get(i), image.get(i)];
      rest.row(i).sweep([image, vector], ([x, y, z]) => [x.minus(p.times(y)).minus(q.times(z))]);
    });
  });
  w.upward(0, size, (i) => scratch.diagonal.row(0).set(i, symmetric.row(i).get(i)));
  if (wantsVectors) w.downward(steps, (k) => reflect(w, reflections, k, w.after(k), eigenvectors, w.after(k)));
}

/** One step with Wilkinson's shift, on the rows from `first` to `last`. */
function chaseBulge(w: Writer, [diagonal, beside]: Row[], [first, last]: IntRegister[], basis?: Sheet): void {
  const before = w.after(last, -1);
  const [half, corner] = [diagonal.get(before).minus(diagonal.get(last)).times(0.5), beside.get(before)];
  const reach = half.plus(half.sign().times(w.magnitude(half, corner)));
  const [entry, between] = [diagonal, beside].map((list) => list.get(first).variable());
  const shift = diagonal.get(last).minus(corner.squared().over(reach));
  const [kept, bulge] = [entry.minus(shift).variable(), between.variable()];
  w.upward(first, last, (k) => {
    w.expectLess(0, bulge.abs());
    const [next, length] = [w.after(k), w.magnitude(kept, bulge)];
    const [cos, sin] = [kept.over(length), bulge.over(length)];
    const [below, further] = [diagonal.get(next), beside.get(next)];
    const gap = below.minus(entry);
    const moved = sin.times(sin.times(gap).plus(cos.times(2).times(between)));
    w.b.branch(first, 'less', k, () => beside.set(w.after(k, -1), length));
    diagonal.set(k, entry.plus(moved));
    entry.set(below.minus(moved));
    kept.set(cos.times(sin).times(gap).plus(cos.squared().minus(sin.squared()).times(between)));
    bulge.set(sin.times(further));
    between.set(cos.times(further));
    basis?.row(k).rotate(basis.row(next), cos, sin);
  });
  diagonal.set(last, entry);
  beside.set(before, kept);
}

function diagonalize(w: Writer, scratch: Scratch, wantsVectors: boolean): void {
  const { b } = w;
  const [diagonal, beside, size] = [scratch.diagonal.row(0), scratch.beside.row(0), scratch.symmetric.rows];
  const whenSplit = (i: IntRegister, then: () => void, otherwise = (): void => {}): void => {
    const before = w.after(i, -1);
    const sum = diagonal.get(before).abs().plus(diagonal.get(i).abs());
    const rounding = sum.times(Number.EPSILON / 2).plus(NEGLIGIBLE);
    rounding.whenLess(beside.get(before).abs(), otherwise, then);
  };
  const last = w.after(size, -1);
  const step = (): void => {
    const first = b.setInt(0);
    w.upward(1, last, (i) => whenSplit(i, () => b.setInt(i, first)));
    b.branch(first, 'notEqual', 0, () => beside.set(w.after(first, -1), 0));
    chaseBulge(w, [diagonal, beside], [first, last], wantsVectors ? scratch.eigenvectors : undefined);
  };
  b.repeat(b.int('multiply', last, STEPS_FOR_ONE_EIGENVALUE), () =>
    b.branch(last, 'notEqual', 0, () => whenSplit(last, () => b.advance(last, -1), step)),
  );
  b.branch(last, 'notEqual', 0, () => w.giveUp());
}

/** Takes the matrix from `symmetric`, and visits its eigenvalues in ascending order. */
export function forEachEigenvalue(
  w: Writer,
  scratch: Scratch,
  wantsVectors: boolean,
  visit: (place: IntRegister, value: Real, vector: Row) => void,
): void {
  const [values, size] = [scratch.diagonal.row(0), scratch.symmetric.rows];
  w.normalized(scratch.symmetric, (factor) => {
    tridiagonalize(w, scratch, wantsVectors);
    diagonalize(w, scratch, wantsVectors);
    w.upward(0, size, (place) => {
      const least = w.placeOfLeast(0, size, (i) => values.get(i).plus(0));
      visit(place, values.get(least).times(factor), scratch.eigenvectors.row(least));
      values.set(least, TAKEN);
    });
  });
}

/** Fills `symmetric` from what `entryOf` gives for its lower triangle. */
export function mirrored(w: Writer, symmetric: Sheet, entryOf: (i: IntRegister, j: IntRegister) => Real): void {
  w.upward(0, symmetric.rows, (i) =>
    w.upward(0, w.after(i), (j) => {
      const entry = entryOf(i, j);
      symmetric.row(i).set(j, entry);
      symmetric.row(j).set(i, entry);
    }),
  );
}

export const findingEigenvalues = (wantsVectors: boolean): Method =>
  defineMethod({
    name: `eigenvalues ${wantsVectors}`,
    inputs: [SQUARE],
    outputs: wantsVectors ? [LIST, SQUARE] : [LIST],
    scratch: EIGEN_SCRATCH,
    write(w, [matrix, values, vectors], scratch) {
      mirrored(w, scratch.symmetric, (i, j) => matrix.row(i).get(j));
      forEachEigenvalue(w, scratch, wantsVectors, (place, value, vector) => {
        values.row(0).set(place, value);
        if (wantsVectors) vectors.column(place).copy(vector, w.sizes.rank);
      });
    },
  });
