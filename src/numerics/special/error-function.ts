// The error function and its relatives, to about 13 digits.
const SQRT_PI = Math.sqrt(Math.PI);
/** Below this the power series converges quickly, and above it the continued fraction does. */
const SERIES_LIMIT = 2.5;
const FRACTION_DEPTH = 40;

function erfBySeries(x: number): number {
  const twiceSquare = 2 * x * x;
  let sum = x;
  for (let term = x, odd = 3; Math.abs(term) > 1e-17 * Math.abs(sum); odd += 2) sum += term *= twiceSquare / odd;
  return (2 / SQRT_PI) * Math.exp(-x * x) * sum;
}

/** `exp(x²) erfc(x)` by Laplace's continued fraction. */
function scaledErfcByFraction(x: number): number {
  let denominator = x;
  for (let n = FRACTION_DEPTH; n > 0; n--) denominator = x + n / 2 / denominator;
  return 1 / (SQRT_PI * denominator);
}

export function erf(x: number): number {
  return Math.abs(x) < SERIES_LIMIT ? erfBySeries(x) : Math.sign(x) * (1 - erfc(Math.abs(x)));
}

export function erfc(x: number): number {
  if (Math.abs(x) < SERIES_LIMIT) return 1 - erfBySeries(x);
  const tail = Math.exp(-x * x) * scaledErfcByFraction(Math.abs(x));
  return x < 0 ? 2 - tail : tail;
}

/** The x at which `erfc` is `tail`, for a tail in [0, 1/2]. Newton's method on the logarithm, which is concave. */
function inverseTail(tail: number): number {
  if (tail === 0) return Infinity;
  const target = Math.log(tail);
  let x = Math.sqrt(-target);
  for (let step = 0; step < 7; step++) {
    const scaled = x < SERIES_LIMIT ? Math.exp(x * x) * erfc(x) : scaledErfcByFraction(x);
    x += ((Math.log(scaled) - x * x - target) * scaled * SQRT_PI) / 2;
  }
  return x;
}

export function erfinv(y: number): number {
  if (!(Math.abs(y) < 0.5)) return Math.sign(y) * inverseTail(1 - Math.abs(y));
  let x = (y * SQRT_PI) / 2;
  for (let step = 0; step < 4; step++) x -= ((erfBySeries(x) - y) * Math.exp(x * x) * SQRT_PI) / 2;
  return x;
}

/** The quantile of the standard normal distribution. */
export const ndtri = (p: number): number => Math.SQRT2 * (p < 0.25 ? -inverseTail(2 * p) : erfinv(2 * p - 1));
