import type { FloatArray } from '../core/dtype.js';

/**
 * Adds row i of `values` to row `targets[i]` of `sums`, unless that is negative. The caller has
 * checked that all of them are in range.
 */
export function addRows(sums: Float64Array, targets: ArrayLike<number>, values: FloatArray, width: number): void {
  for (let i = 0; i < targets.length; i++) {
    const target = targets[i];
    if (target < 0) continue;
    const [at, a] = [(target >>> 0) * width, i * width];
    if (i + 3 < targets.length && targets[i + 1] === target && targets[i + 2] === target && targets[i + 3] === target) {
      // The sums are then read and written a quarter as often.
      const [b, c, d] = [++i * width, ++i * width, ++i * width];
      for (let j = 0; j < width; j++) sums[at + j] += values[a + j] + values[b + j] + values[c + j] + values[d + j];
    } else {
      for (let j = 0; j < width; j++) sums[at + j] += values[a + j];
    }
  }
}
