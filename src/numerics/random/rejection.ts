// Gamma, Poisson and binomial numbers. Each function draws one from a stream that is at the start of a block.
import { invalidArgument } from '../../core/status.js';
import type { Philox } from './philox.js';
import { normals, swappedPairs, uniforms } from './uniform-normal.js';

/** Every method here accepts at least one try in five, so only parameters that allow no result get this far. */
const MAX_TRIES = 10_000;
const LOG_ROOT_TWO_PI = Math.log(2 * Math.PI) / 2;

/** Marsaglia and Tsang, "A simple method for generating gamma variables". */
export function drawGamma(stream: Philox, alpha: number): number {
  if (!(alpha >= 0)) return NaN;
  const uniform = swappedPairs(uniforms(stream, 'float64'));
  if (alpha === 1) return -Math.log1p(-uniform());
  const normal = swappedPairs(normals(stream, 'float64'));
  const d = alpha + (alpha < 1 ? 2 / 3 : -1 / 3);
  const c = 1 / 3 / Math.sqrt(d);
  for (;;) {
    const x = normal();
    const root = 1 + c * x;
    if (root <= 0) continue;
    const [v, u] = [root * root * root, uniform()];
    if (u < 1 - 0.0331 * (x * x) * (x * x) || Math.log(u) < 0.5 * x * x + d * (1 - v + Math.log(v))) {
      return alpha < 1 ? d * v * uniform() ** (1 / alpha) : d * v;
    }
  }
}

const stirling = (k: number): number => (k + 0.5) * Math.log(k + 1) - (k + 1) + LOG_ROOT_TWO_PI;

/** What Stirling's formula lacks of log(k!). */
function stirlingRemainder(k: number): number {
  if (k >= 10) return (1 / 12 - (1 / 360 - 1 / 1260 / (k + 1) ** 2) / (k + 1) ** 2) / (k + 1);
  let factorial = 1;
  for (let i = 2; i <= k; i++) factorial *= i;
  return Math.log(factorial) - stirling(k);
}

/**
 * Multiplies uniform numbers for a small rate, and otherwise follows Hörmann, "The transformed rejection method for
 * generating Poisson random variables". A result above `limit` is drawn again.
 */
export function drawPoisson(stream: Philox, rate: number, limit: number): number {
  if (!(rate >= 0)) return NaN;
  if (rate === Infinity) return rate;
  const uniform = swappedPairs(uniforms(stream, 'float64'));
  if (rate < 10) {
    const threshold = Math.exp(-rate);
    let count = 0;
    for (let product = uniform(); product > threshold; product *= uniform()) count++;
    return count;
  }
  const b = 0.931 + 2.53 * Math.sqrt(rate);
  const a = -0.059 + 0.02483 * b;
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const [u, v] = [uniform() - 0.5, uniform()];
    const margin = 0.5 - Math.abs(u);
    const k = Math.floor(((2 * a) / margin + b) * u + rate + 0.43);
    if (k > limit) continue;
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const logRatio = Math.log((v * (1.1239 + 1.1328 / (b - 3.4))) / (a / (margin * margin) + b));
    if (logRatio <= k * Math.log(rate) - rate - stirling(k) - stirlingRemainder(k)) return k;
  }
  throw invalidArgument(`samples at a rate of ${rate} do not fit the output's dtype`);
}

/** Counts the geometric waiting times that fit in `count` trials. For fewer than ten expected successes. */
export function drawSmallBinomial(stream: Philox, count: number, p: number): number {
  const uniform = swappedPairs(uniforms(stream, 'float64'));
  let successes = -1;
  for (let trials = 0; trials <= count; successes++) trials += Math.ceil(Math.log(uniform()) / Math.log1p(-p));
  return successes;
}

/** Hörmann, "The generation of binomial random variates". For `p` up to one half, and ten or more expected successes. */
export function drawLargeBinomial(stream: Philox, count: number, p: number): number {
  const uniform = swappedPairs(uniforms(stream, 'float64'));
  const deviation = Math.sqrt(count * p * (1 - p));
  const b = 1.15 + 2.53 * deviation;
  const a = -0.0873 + 0.0248 * b + 0.01 * p;
  const [odds, mode] = [p / (1 - p), Math.floor((count + 1) * p)];
  for (;;) {
    const [u, v] = [uniform() - 0.5, uniform()];
    const margin = 0.5 - Math.abs(u);
    const k = Math.floor(((2 * a) / margin + b) * u + (count * p + 0.5));
    if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    if (k < 0 || k > count) continue;
    const bound =
      (mode + 0.5) * Math.log((mode + 1) / (odds * (count - mode + 1))) +
      (count + 1) * Math.log((count - mode + 1) / (count - k + 1)) +
      (k + 0.5) * Math.log((odds * (count - k + 1)) / (k + 1)) +
      (stirlingRemainder(mode) + stirlingRemainder(count - mode) - stirlingRemainder(k) - stirlingRemainder(count - k));
    if (Math.log((v * (2.83 + 5.1 / b) * deviation) / (a / (margin * margin) + b)) <= bound) return k;
  }
}
