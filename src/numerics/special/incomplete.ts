// The regularized incomplete gamma and beta functions. One that does not converge gives NaN.
import { digamma, lgamma } from './gamma.js';

const EPSILON = 1e-16;
/** Near the mean, these expansions take about ten times the square root of the parameters. */
const MAX_TERMS = 100_000;

/**
 * For a large `a`, the derivatives by `a` subtract nearly equal logarithms. TensorFlow rounds those to the dtype
 * first, and cuts the expansions short. Both show in its results, so we do the same.
 */
export interface Precision {
  readonly round: (x: number) => number;
  /** Below this logarithm, the weight counts as zero. */
  readonly underflow: number;
  readonly derivativeTerms: number;
  readonly resolution: number;
}

export const SINGLE: Precision = {
  round: Math.fround,
  underflow: -128 * Math.LN2,
  derivativeTerms: 200,
  resolution: 2 ** -24,
};
export const DOUBLE: Precision = {
  round: (x) => x,
  underflow: -1024 * Math.LN2,
  derivativeTerms: 500,
  resolution: 2 ** -53,
};

/** A tail of a gamma distribution is `sum` times `x^a e^-x / gamma(a)`, and the lower one is divided by `a` too. */
interface GammaTail {
  readonly sum: number;
  /** The derivative of `sum` by a. */
  readonly slope: number;
  readonly hasConverged: boolean;
}

function lowerTail(a: number, x: number, terms: number): GammaTail {
  let [term, logSlope, sum, slope] = [1, 0, 1, 0];
  for (let n = 1; n <= terms; n++) {
    term *= x / (a + n);
    logSlope -= 1 / (a + n);
    sum += term;
    slope += term * logSlope;
    if (term <= EPSILON * sum) return { sum, slope, hasConverged: true };
  }
  return { sum, slope, hasConverged: false };
}

/**
 * Legendre's continued fraction for `a - 1` by Lentz's method, with each quantity's logarithmic derivative beside it.
 * It ends early once the slope moves by less than `resolution`.
 */
function upperTail(a: number, x: number, terms: number, resolution = 0): GammaTail {
  const b = a - 1;
  let [down, up] = [x + 1 - b, Infinity];
  let [downSlope, upSlope] = [-1 / down, 0];
  let [fraction, logSlope] = [1 / down, -downSlope];
  const currentSlope = (): number => (fraction * (1 + b * logSlope)) / x;
  let hasConverged = false;
  for (let n = 1; n <= terms && !hasConverged; n++) {
    const previousSlope = currentSlope();
    const [numerator, denominator] = [n * (b - n), x + 2 * n + 1 - b];
    const [nextDown, nextUp] = [denominator + numerator / down, denominator + numerator / up];
    downSlope = ((n - numerator * downSlope) / down - 1) / nextDown;
    upSlope = ((n - numerator * upSlope) / up - 1) / nextUp;
    [down, up] = [nextDown, nextUp];
    fraction *= up / down;
    logSlope += upSlope - downSlope;
    const change = Math.abs(up / down - 1) + Math.abs(upSlope - downSlope);
    hasConverged = change < 10 * EPSILON || Math.abs(currentSlope() - previousSlope) < resolution;
  }
  return { sum: (1 + b * fraction) / x, slope: currentSlope(), hasConverged };
}

const isInDomain = (a: number, x: number): boolean => a > 0 && x >= 0;
const isUpperSmaller = (a: number, x: number): boolean => x > 1 && x > a;

/** `x^a e^-x / gamma(a)`. It is not rounded as in TensorFlow, whose error here depends on how that was compiled. */
function gammaWeight(a: number, x: number, { underflow }: Precision): number {
  const logarithm = a * Math.log(x) - x - lgamma(a);
  return logarithm >= underflow ? Math.exp(logarithm) : 0;
}

function gammaProbability(a: number, x: number, precision: Precision, upper: boolean): number {
  if (!isInDomain(a, x)) return NaN;
  const isUpper = isUpperSmaller(a, x);
  let tail = gammaWeight(a, x, precision);
  if (tail) {
    const { sum, hasConverged } = (isUpper ? upperTail : lowerTail)(a, x, MAX_TERMS);
    tail = hasConverged ? tail * (isUpper ? sum : sum / a) : NaN;
  }
  return isUpper === upper ? tail : 1 - tail;
}

export const igamma = (a: number, x: number, precision: Precision): number =>
  x === 0 ? 0 : gammaProbability(a, x, precision, false);
export const igammac = (a: number, x: number, precision: Precision): number => gammaProbability(a, x, precision, true);

/** `log(x) - digamma(a)`, rounded at each step of digamma's expansion `log(a) - 1 / 2a - ...`. */
function logMinusDigamma(a: number, x: number, { round }: Precision): number {
  const rest = digamma(a) - (Math.log(a) - 0.5 / a);
  const expanded = a < 10 ? digamma(a) : round(round(Math.log(a)) - 0.5 / a) + rest;
  return round(Math.log(x)) - round(expanded);
}

/** The derivative of `igamma` by a, over the weight. */
function weightedSlope(a: number, x: number, precision: Precision): number {
  if (x === 0) return 0;
  if (!isInDomain(a, x)) return NaN;
  if (!gammaWeight(a, x, precision)) return 0;
  const isUpper = isUpperSmaller(a, x);
  const { sum, slope } = (isUpper ? upperTail : lowerTail)(a, x, precision.derivativeTerms, precision.resolution);
  if (isUpper) return -(slope + sum * logMinusDigamma(a, x, precision));
  return (slope + sum * logMinusDigamma(precision.round(a + 1), x, precision)) / a;
}

export const igammaGradA = (a: number, x: number, precision: Precision): number =>
  weightedSlope(a, x, precision) * gammaWeight(a, x, precision);

/** How a sample of the gamma distribution moves with its shape parameter, at a fixed quantile. */
export const gammaSampleGrad = (a: number, x: number, precision: Precision): number =>
  -weightedSlope(a, x, precision) * Math.min(x, Number.MAX_VALUE);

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
