import type { FloatArray } from '../core/dtype.js';

/**
 * Adds row `rows[i]` of `values`, or else row i, to row `targets[i]` of `sums`, unless that is negative. The caller has
 * checked that all of them are in range.
 */
export function addRows(
  sums: Float64Array,
  targets: ArrayLike<number>,
  values: FloatArray,
  width: number,
  rows?: ArrayLike<number>,
): void {
  const startOf = (i: number): number => ((rows ? rows[i] : i) >>> 0) * width;
  for (let i = 0; i < targets.length; i++) {
    const target = targets[i];
    if (target < 0) continue;
    const [at, a] = [(target >>> 0) * width, startOf(i)];
    if (i + 3 < targets.length && targets[i + 1] === target && targets[i + 2] === target && targets[i + 3] === target) {
      // Four rows of a large table are fetched from memory in the time of one.
      const [b, c, d] = [startOf(++i), startOf(++i), startOf(++i)];
      for (let j = 0; j < width; j++) sums[at + j] += values[a + j] + values[b + j] + values[c + j] + values[d + j];
    } else {
      for (let j = 0; j < width; j++) sums[at + j] += values[a + j];
    }
  }
}
