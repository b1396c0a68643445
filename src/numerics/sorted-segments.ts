// Reducing runs of rows. Eight columns at a time stay in registers while all the rows of a run go by.
import type { FloatArray } from '../core/dtype.js';
import { fastLoops, type Segments } from '../core/fast-loops.js';

/** Sums in float64. The caller has checked the rows. An empty segment is left as it is. */
// prettier-ignore
export function sumSegments(
  sums: FloatArray,
  values: FloatArray,
  segments: Segments,
  divisorOf: (length: number) => number,
): void {
  if (fastLoops()?.sumSegments(sums, values, segments, divisorOf)) return;
  const { lengths, rows, width } = segments;
  for (let segment = 0, first = 0; segment < lengths.length; first += lengths[segment++]) {
    const end = first + lengths[segment], divisor = divisorOf(lengths[segment]);
    if (first === end) continue;
    for (let column = 0; column < width % 8; column++) {
      let a = 0;
      for (let i = first; i < end; i++) a += values[(rows ? rows[i] : i) * width + column];
      sums[segment * width + column] = a / divisor;
    }
    for (let column = width % 8; column < width; column += 8) {
      let a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
      for (let i = first; i < end; i++) {
        const from = (rows ? rows[i] : i) * width + column;
        a += values[from]; b += values[from + 1]; c += values[from + 2]; d += values[from + 3];
        e += values[from + 4]; f += values[from + 5]; g += values[from + 6]; h += values[from + 7];
      }
      const at = segment * width + column;
      sums[at] = a / divisor; sums[at + 1] = b / divisor; sums[at + 2] = c / divisor; sums[at + 3] = d / divisor;
      sums[at + 4] = e / divisor; sums[at + 5] = f / divisor; sums[at + 6] = g / divisor; sums[at + 7] = h / divisor;
    }
  }
}
