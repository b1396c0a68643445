// Complex functions, with the branch cuts of C99. The inverse functions use Kahan's formulas, which keep signed zeros.
import type { Complex } from '../core/tensor.js';

export const of = (re: number, im = 0): Complex => ({ re, im });
export const ZERO = of(0);
export const ONE = of(1);

const withSignOf = (magnitude: number, sign: number): number =>
  sign < 0 || Object.is(sign, -0) ? -magnitude : magnitude;
const timesI = (z: Complex): Complex => of(-z.im, z.re);
const overI = (z: Complex): Complex => of(z.im, -z.re);
/** A product in which a zero factor wins over an overflow. */
const times = (factor: number, large: number): number => (factor === 0 ? factor : factor * large);

/** A lesser sum of squares may have lost bits. */
export const LEAST_SQUARE = 1e-290;

/** `Math.hypot` is many times as slow, and is needed only where the squares leave the range of a double. */
export function magnitudeOf(re: number, im: number): number {
  const square = re * re + im * im;
  return square > LEAST_SQUARE && square < Infinity ? Math.sqrt(square) : Math.hypot(re, im);
}

export const isZero = (z: Complex): boolean => z.re === 0 && z.im === 0;
export const abs = (z: Complex): number => magnitudeOf(z.re, z.im);
export const conj = (z: Complex): Complex => of(z.re, -z.im);
export const neg = (z: Complex): Complex => of(-z.re, -z.im);
export const scale = (z: Complex, factor: number): Complex => of(z.re * factor, z.im * factor);
export const add = (a: Complex, b: Complex): Complex => of(a.re + b.re, a.im + b.im);
export const sub = (a: Complex, b: Complex): Complex => of(a.re - b.re, a.im - b.im);
export const mul = (a: Complex, b: Complex): Complex => of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);

/** Smith's method, which does not overflow where the quotient does not. */
export function div(a: Complex, b: Complex): Complex {
  if (b.im === 0) return of(a.re / b.re, a.im / b.re);
  if (Math.abs(b.re) < Math.abs(b.im)) return div(overI(a), overI(b));
  const ratio = b.im / b.re;
  const denominator = b.re + b.im * ratio;
  return of((a.re + a.im * ratio) / denominator, (a.im - a.re * ratio) / denominator);
}

export function sign(z: Complex): Complex {
  const length = abs(z);
  return length === 0 ? ZERO : of(z.re / length, z.im / length);
}

export function sqrt(z: Complex): Complex {
  if (isZero(z)) return of(0, z.im);
  if (Math.abs(z.im) === Infinity) return of(Infinity, z.im);
  const large = Math.sqrt(Math.abs(z.re) / 2 + abs(z) / 2);
  const small = Math.abs(z.im) / (2 * large);
  return z.re < 0 ? of(small, withSignOf(large, z.im)) : of(large, withSignOf(small, z.im));
}

export function exp({ re, im }: Complex): Complex {
  const length = Math.exp(re);
  return length === 0 ? ZERO : of(length * Math.cos(im), times(Math.sin(im), length));
}

export const expm1 = (z: Complex): Complex =>
  of(Math.expm1(z.re) * Math.cos(z.im) - 2 * Math.sin(z.im / 2) ** 2, exp(z).im);

export const log = (z: Complex): Complex => of(Math.log(abs(z)), Math.atan2(z.im, z.re));

export function log1p(z: Complex): Complex {
  const { re, im } = log(of(1 + z.re, z.im));
  return of(abs(z) < 0.5 ? Math.log1p(z.re * (2 + z.re) + z.im * z.im) / 2 : re, im);
}

export function pow(base: Complex, exponent: Complex): Complex {
  if (isZero(exponent)) return ONE;
  return exp(mul(exponent, log(base)));
}

export const sinh = ({ re, im }: Complex): Complex =>
  of(Math.sinh(re) * Math.cos(im), times(Math.sin(im), Math.cosh(re)));
export const cosh = ({ re, im }: Complex): Complex =>
  of(Math.cosh(re) * Math.cos(im), times(Math.sin(im), Math.sinh(re)));

export function tanh({ re, im }: Complex): Complex {
  const denominator = Math.sinh(re) ** 2 + Math.cos(im) ** 2;
  if (denominator > 1e300) return of(Math.sign(re));
  return of((Math.sinh(re) * Math.cosh(re)) / denominator, (Math.sin(im) * Math.cos(im)) / denominator);
}

export const sin = (z: Complex): Complex => overI(sinh(timesI(z)));
export const cos = (z: Complex): Complex => cosh(timesI(z));
export const tan = (z: Complex): Complex => overI(tanh(timesI(z)));

export function asin(z: Complex): Complex {
  const [below, above] = [sqrt(of(1 - z.re, -z.im)), sqrt(of(1 + z.re, z.im))];
  return of(Math.atan2(z.re, Math.abs(mul(below, above).re)), Math.asinh(mul(conj(below), above).im));
}

export function acos(z: Complex): Complex {
  const [below, above] = [sqrt(of(1 - z.re, -z.im)), sqrt(of(1 + z.re, z.im))];
  return of(2 * Math.atan2(below.re, above.re), Math.asinh(mul(conj(above), below).im));
}

export function acosh(z: Complex): Complex {
  const [below, above] = [sqrt(of(z.re - 1, z.im)), sqrt(of(z.re + 1, z.im))];
  return of(Math.asinh(mul(conj(below), above).re), 2 * Math.atan2(below.im, above.re));
}

export function atanh(z: Complex): Complex {
  const twice = sub(log1p(z), log1p(neg(z)));
  return scale(twice, 0.5);
}

export const asinh = (z: Complex): Complex => overI(asin(timesI(z)));
export const atan = (z: Complex): Complex => overI(atanh(timesI(z)));
