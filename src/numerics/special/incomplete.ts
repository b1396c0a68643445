// The regularized incomplete gamma and beta functions. One that does not converge gives NaN.
import { digamma, lgamma } from './gamma.js';

const EPSILON = 1e-16;
/** Near the mean, these expansions take about ten times the square root of the parameters. */
const MAX_TERMS = 100_000;

/** The smaller tail of a gamma distribution is `sum` times `x^a e^-x / gamma(a)`. */
interface GammaTail {
  readonly isUpper: boolean;
  readonly sum: number;
  /** The derivative of `sum` by a. */
  readonly slope: number;
}

const UNDEFINED: GammaTail = { isUpper: false, sum: NaN, slope: NaN };

function lowerTail(a: number, x: number): GammaTail {
  let [term, logSlope, sum, slope] = [1 / x, 0, 0, 0];
  for (let n = 0; n < MAX_TERMS; n++) {
    term = n ? (term * x) / (a + n) : 1 / a;
    logSlope -= 1 / (a + n);
    sum += term;
    slope += term * logSlope;
    if (term <= EPSILON * sum) return { isUpper: false, sum, slope };
  }
  return UNDEFINED;
}

/** Legendre's continued fraction by Lentz's method, with each quantity's logarithmic derivative beside it. */
function upperTail(a: number, x: number): GammaTail {
  let [down, up] = [x + 1 - a, Infinity];
  let [downSlope, upSlope] = [-1 / down, 0];
  let [sum, logSlope] = [1 / down, -downSlope];
  for (let n = 1; n < MAX_TERMS; n++) {
    const [numerator, denominator] = [n * (a - n), x + 2 * n + 1 - a];
    const [nextDown, nextUp] = [denominator + numerator / down, denominator + numerator / up];
    downSlope = ((n - numerator * downSlope) / down - 1) / nextDown;
    upSlope = ((n - numerator * upSlope) / up - 1) / nextUp;
    [down, up] = [nextDown, nextUp];
    sum *= up / down;
    logSlope += upSlope - downSlope;
    const change = Math.abs(up / down - 1) + Math.abs(upSlope - downSlope);
    if (change < 10 * EPSILON) return { isUpper: true, sum, slope: sum * logSlope };
  }
  return UNDEFINED;
}

function gammaTail(a: number, x: number): GammaTail {
  if (!(a > 0 && x >= 0)) return UNDEFINED;
  if (x === Infinity) return { isUpper: true, sum: 0, slope: 0 };
  return x > a + 1 ? upperTail(a, x) : lowerTail(a, x);
}

/** `x^a e^-x / gamma(a)` */
const gammaWeight = (a: number, x: number): number =>
  a === Infinity || x === Infinity ? 0 : Math.exp(a * Math.log(x) - x - lgamma(a));

function gammaProbability(a: number, x: number, upper: boolean): number {
  const { isUpper, sum } = gammaTail(a, x);
  const tail = sum * gammaWeight(a, x);
  return isUpper === upper ? tail : 1 - tail;
}

export const igamma = (a: number, x: number): number => (x === 0 ? 0 : gammaProbability(a, x, false));
export const igammac = (a: number, x: number): number => gammaProbability(a, x, true);

/** The derivative of `igamma` by a, over the weight. */
function weightedSlope(a: number, x: number): number {
  if (x === 0) return 0;
  const { isUpper, sum, slope } = gammaTail(a, x);
  return sum === 0 ? 0 : (isUpper ? -1 : 1) * (slope + sum * (Math.log(x) - digamma(a)));
}

export const igammaGradA = (a: number, x: number): number => (x === 0 ? 0 : weightedSlope(a, x) * gammaWeight(a, x));

/** How a sample of the gamma distribution moves with its shape parameter, at a fixed quantile. */
export const gammaSampleGrad = (a: number, x: number): number => -weightedSlope(a, x) * Math.min(x, Number.MAX_VALUE);

/** The continued fraction of the incomplete beta function, by Lentz's method. */
function betaFraction(a: number, b: number, x: number): number {
  let [value, up, down] = [1, 1, Infinity];
  for (let n = 1; n < MAX_TERMS; n++) {
    const m = n >> 1;
    const numerator = (x * (n % 2 ? -(a + m) * (a + b + m) : m * (b - m))) / ((a + (n - 1)) * (a + n));
    up = 1 + numerator / up;
    down = 1 + numerator / down;
    value *= up / down;
    if (!(Math.abs(up / down - 1) > 10 * EPSILON)) return value;
  }
  return NaN;
}

export function betainc(a: number, b: number, x: number): number {
  if (a <= 0 || b <= 0 || !(x >= 0 && x <= 1)) return NaN;
  if (x === 0 || x === 1) return x;
  const weight = Math.exp(a * Math.log(x) + b * Math.log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b));
  if (x < (a + 1) / (a + b + 2)) return weight / (a * betaFraction(a, b, x));
  return 1 - weight / (b * betaFraction(b, a, 1 - x));
}
