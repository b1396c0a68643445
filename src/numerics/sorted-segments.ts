// Reducing runs of rows. Four columns at a time stay in registers while all the rows of a run go by.
import type { FloatArray } from '../core/dtype.js';

/** Segment s has `lengths[s]` rows, and comes after those before it. Its row i is `rows[i]` of the values, or else i. */
export interface Segments {
  readonly lengths: ArrayLike<number>;
  readonly rows?: ArrayLike<number>;
  readonly width: number;
}

/** Sums in float64. The caller has checked the rows. An empty segment is left as it is. */
// prettier-ignore
export function sumSegments(
  sums: FloatArray,
  values: FloatArray,
  { lengths, rows, width }: Segments,
  divisorOf: (length: number) => number,
): void {
  for (let segment = 0, first = 0; segment < lengths.length; first += lengths[segment++]) {
    const end = first + lengths[segment], divisor = divisorOf(lengths[segment]);
    for (let column = 0; column < width && first < end; column += 4) {
      // Columns past the last repeat it.
      const last = width - 1 - column, j1 = Math.min(1, last), j2 = Math.min(2, last), j3 = Math.min(3, last);
      let a = 0, b = 0, c = 0, d = 0;
      for (let i = first; i < end; i++) {
        const from = (rows ? rows[i] : i) * width + column;
        a += values[from]; b += values[from + j1]; c += values[from + j2]; d += values[from + j3];
      }
      const at = segment * width + column;
      sums[at] = a / divisor; sums[at + j1] = b / divisor; sums[at + j2] = c / divisor; sums[at + j3] = d / divisor;
    }
  }
}
