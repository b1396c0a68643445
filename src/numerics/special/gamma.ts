// The gamma function's logarithm and derivatives. Each shifts its argument up until an asymptotic series is exact.

export const EULER_GAMMA = 0.5772156649015329;

/** B2, B4, B6 and so on. */
const BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510];
const STIRLING = BERNOULLI.map((value, i) => value / ((2 * i + 2) * (2 * i + 1)));
const ASYMPTOTIC_FROM = 12;

/** The distance from the nearest integer, times pi: an angle that loses nothing for large x. */
const reducedAngle = (x: number): number => Math.PI * (x - Math.round(x));

/** The logarithm of the absolute value of the gamma function. */
export function lgamma(x: number): number {
  if (x === 1 || x === 2) return 0;
  if (Math.abs(x) === Infinity) return Infinity;
  if (x <= 0) return Math.log(Math.PI / Math.abs(Math.sin(reducedAngle(x)))) - lgamma(1 - x);
  let shift = 1;
  while (x < ASYMPTOTIC_FROM) shift *= x++;
  let series = 0;
  for (let k = STIRLING.length, step = 1 / (x * x); k--;) series = series * step + STIRLING[k];
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series / x - Math.log(shift);
}

export function digamma(x: number): number {
  if (x <= 0) return Number.isInteger(x) ? NaN : digamma(1 - x) - Math.PI / Math.tan(reducedAngle(x));
  let shift = 0;
  while (x < ASYMPTOTIC_FROM) shift += 1 / x++;
  let series = 0;
  for (let k = BERNOULLI.length; k > 0; k--) series = (series + BERNOULLI[k - 1] / (2 * k)) / (x * x);
  return Math.log(x) - 0.5 / x - series - shift;
}

/** Hurwitz's zeta function, by Euler-Maclaurin summation. */
export function zeta(s: number, q: number): number {
  if (s === 1) return Infinity;
  if (!(s > 1)) return NaN;
  if (q <= 0 && q === Math.floor(q)) return s % 2 === 0 ? Infinity : NaN;
  if (q < 0) {
    if (!Number.isInteger(s)) return NaN;
    // The terms below zero are a finite stretch of another zeta series, mirrored.
    const fraction = q - Math.floor(q);
    return zeta(s, fraction) + (s % 2 ? -1 : 1) * (zeta(s, 1 - fraction) - zeta(s, 1 - q));
  }
  let sum = 0;
  for (let n = 0; n < 2 * ASYMPTOTIC_FROM; n++) sum += q === 1 ? q++ : (q++) ** -s;
  const last = q ** -s;
  if (last === 0) return sum;
  sum += last * (q / (s - 1) + 0.5);
  for (let k = 1, factor = (last * s) / (2 * q); k <= BERNOULLI.length; k++) {
    sum += BERNOULLI[k - 1] * factor;
    factor *= ((s + 2 * k - 1) * (s + 2 * k)) / ((2 * k + 1) * (2 * k + 2) * q * q);
  }
  return sum;
}

export function polygamma(order: number, x: number): number {
  if (!Number.isInteger(order) || order < 0) return NaN;
  if (order === 0) return digamma(x);
  return (order % 2 ? 1 : -1) * Math.exp(lgamma(order + 1)) * zeta(order + 1, x);
}
