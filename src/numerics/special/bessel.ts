// Bessel functions of orders 0 and 1.
import { EULER_GAMMA } from './gamma.js';
import { sumAsymptotic, sumSeries } from './series.js';

export type Order = 0 | 1;

/** From here on, Hankel's expansions are exact to double precision. */
const ASYMPTOTIC_FROM = 25;

/** The ratio of term n of Hankel's expansions to the one before. */
const hankelRatio = (order: Order, x: number, n: number): number => (4 * order - (2 * n - 1) ** 2) / (8 * n * x);

/** `exp(-|x|) I(x)` */
export function scaledBesselI(order: Order, x: number): number {
  if (x < 0) return (order ? -1 : 1) * scaledBesselI(order, -x);
  if (x < ASYMPTOTIC_FROM) return Math.exp(-x) * sumSeries(order ? x / 2 : 1, (n) => (x * x) / (4 * n * (n + order)));
  return sumAsymptotic((n) => -hankelRatio(order, x, n)) / Math.sqrt(2 * Math.PI * x);
}

/** `exp(x) K(x)` */
export function scaledBesselK(order: Order, x: number): number {
  if (!(x > 0)) return x <= 0 ? Infinity : NaN;
  if (x < 1e-9) return Math.exp(x) * (order ? 1 / x : -Math.log(x / 2) - EULER_GAMMA);
  if (x >= ASYMPTOTIC_FROM) return sumAsymptotic((n) => hankelRatio(order, x, n)) * Math.sqrt(Math.PI / (2 * x));
  // The trapezoidal rule converges geometrically on the integral of exp(-x cosh t) cosh(order t).
  const step = 0.125;
  let sum = 0.5;
  for (let t = step, term = 1; term > 1e-17 * sum; t += step) {
    sum += term = Math.exp(-2 * x * Math.sinh(t / 2) ** 2) * Math.cosh(order * t);
  }
  return sum * step;
}

/** J and Y for large x. */
function oscillating(order: Order, x: number): [number, number] {
  const pairRatio = (n: number): number => -hankelRatio(order, x, n - 1) * hankelRatio(order, x, n);
  const even = sumAsymptotic((n) => pairRatio(2 * n));
  const odd = hankelRatio(order, x, 1) * sumAsymptotic((n) => pairRatio(2 * n + 1));
  // The phase is x - pi/4 - order pi/2. Expanding its sine and cosine keeps the digits of a large x.
  const [sum, difference] = [Math.sin(x) + Math.cos(x), Math.sin(x) - Math.cos(x)];
  const [cos, sin] = order ? [difference, -sum] : [sum, difference];
  const amplitude = 1 / Math.sqrt(Math.PI * x);
  return [amplitude * (even * cos - odd * sin), amplitude * (even * sin + odd * cos)];
}

const ORDERS = 64;
const ladder = new Float64Array(ORDERS);

/** J of every order that counts for a small x, by Miller's downward recurrence. The next call overwrites it. */
function allOrdersOfJ(x: number): Float64Array {
  for (let n = ORDERS - 1, ratio = 0; n > 0; n--) ladder[n] = ratio = x / (2 * n - x * ratio || Number.EPSILON);
  let norm = (ladder[0] = 1);
  for (let n = 1; n < ORDERS; n++) {
    ladder[n] *= ladder[n - 1];
    if (n % 2 === 0) norm += 2 * ladder[n];
  }
  for (let n = 0; n < ORDERS; n++) ladder[n] /= norm;
  return ladder;
}

export function besselJ(order: Order, x: number): number {
  if (x < 0) return (order ? -1 : 1) * besselJ(order, -x);
  return x < ASYMPTOTIC_FROM ? allOrdersOfJ(x)[order] : oscillating(order, x)[0];
}

export function besselY(order: Order, x: number): number {
  if (!(x < ASYMPTOTIC_FROM)) return oscillating(order, x)[1];
  if (x <= 0) return -Infinity;
  // Neumann's expansion for order 0, and its derivative for order 1.
  const j = allOrdersOfJ(x);
  let sum = (Math.log(x / 2) + EULER_GAMMA) * j[order] - (order ? j[0] / x : 0);
  for (let k = 1; 2 * k + 1 < ORDERS; k++)
    sum += (order ? j[2 * k - 1] - j[2 * k + 1] : -2 * j[2 * k]) / (k % 2 ? -k : k);
  return (2 / Math.PI) * sum;
}
