// Functions that are defined by an integral: Dawson's, the exponential integral, Fresnel's and Spence's.
import * as complex from '../complex.js';
import type { Complex } from '../../core/tensor.js';
import { EULER_GAMMA } from './gamma.js';
import { sumAsymptotic, sumSeries } from './series.js';

export function dawsn(x: number): number {
  if (!(Math.abs(x) < 6)) return sumAsymptotic((n) => (n - 0.5) / (x * x)) / (2 * x);
  return Math.exp(-x * x) * sumSeries(x, (n) => (x * x * (2 * n - 1)) / (n * (2 * n + 1)));
}

/** Ei(x), which TensorFlow leaves undefined below zero. */
export function expint(x: number): number {
  if (x < 0) return NaN;
  if (x < 40) return EULER_GAMMA + Math.log(x) + sumSeries(x, (n) => (x * n) / (n + 1) ** 2);
  return (Math.exp(x) / x) * sumAsymptotic((n) => n / x);
}

/** Past this, TensorFlow gives the limit of one half. */
const FRESNEL_SETTLES = 36974;

/** Fresnel's cosine and sine integrals, as the real and imaginary part. */
export function fresnel(x: number): Complex {
  if (x < 0) return complex.neg(fresnel(-x));
  if (x > FRESNEL_SETTLES) return complex.of(0.5, 0.5);
  const phase = (Math.PI / 2) * x * x;
  if (x < 2) {
    // Every other term of the series of the integral of exp(i phase), from term `first` on.
    const ratio = (first: number) => (n: number) => {
      const k = 2 * n + first;
      return (-phase * phase * (2 * k - 3)) / (k * (k - 1) * (2 * k + 1));
    };
    return complex.of(sumSeries(x, ratio(0)), sumSeries((x * phase) / 3, ratio(1)));
  }
  // The integral is (1 + i) / 2 times erf(z), and erfc has Laplace's continued fraction.
  const z = complex.scale(complex.of(1, -1), (Math.sqrt(Math.PI) / 2) * x);
  let denominator = z;
  for (let n = 80; n > 0; n--) denominator = complex.add(z, complex.div(complex.of(n / 2), denominator));
  const erfc = complex.div(complex.exp(complex.of(0, phase)), complex.scale(denominator, Math.sqrt(Math.PI)));
  return complex.mul(complex.of(0.5, 0.5), complex.sub(complex.ONE, erfc));
}

/** The dilogarithm of `1 - x`. Two identities bring x into [1/2, 1], where the power series is quick. */
export function spence(x: number): number {
  if (x < 0 || x === Infinity) return NaN;
  if (x > 1) return -spence(1 / x) - Math.log(x) ** 2 / 2;
  if (x < 0.5) return Math.PI ** 2 / 6 - (x && Math.log(x) * Math.log1p(-x)) - spence(1 - x);
  return sumSeries(1 - x, (n) => (1 - x) * (n / (n + 1)) ** 2);
}
