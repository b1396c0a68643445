/** Sums a series from its first term and the ratio of term n to the one before, until the terms stop counting. */
export function sumSeries(first: number, ratio: (n: number) => number): number {
  let sum = first;
  for (let n = 1, term = first; Math.abs(term) > 1e-16 * Math.abs(sum); n++) sum += term *= ratio(n);
  return sum;
}

/** Likewise for an asymptotic series that starts at 1, which is cut off at its smallest term. */
export function sumAsymptotic(ratio: (n: number) => number): number {
  return sumSeries(1, (n) => (Math.abs(ratio(n)) < 1 ? ratio(n) : 0));
}
