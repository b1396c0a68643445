// The exponential and the hyperbolic tangent, in arithmetic that `codegen/fast-loops/double-math.ts` repeats step for step.
// An engine's own functions round in ways that machine code cannot count on.

/** Adding it rounds to a whole number, which is then the low word of the sum. */
export const ROUNDER = 1.5 * 2 ** 52;
/** The first part has few enough bits that its multiples are exact. */
export const [LN2_HIGH, LN2_LOW] = [6.9314718036912381649e-1, 1.90821492927058770002e-10];
/** Beyond these, nothing changes any more. */
export const [EXP_REACH, TANH_REACH] = [746, 20];
/** Taylor's series of `(e^r - 1 - r) / r^2`, from the last term to the first. */
export const SERIES = Float64Array.of(
  ...[6227020800, 479001600, 39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2].map((n) => 1 / n),
);

/** Two of them make any power of two that is needed. */
const MOST_HALF = 540;
const POWERS = new Float64Array(2 * MOST_HALF + 1);
for (let k = 0, power = 1; k <= MOST_HALF; k++, power *= 2) {
  POWERS[MOST_HALF + k] = power;
  POWERS[MOST_HALF - k] = 1 / power;
}

const doublingsIn = (x: number): number => x * Math.LOG2E + ROUNDER - ROUNDER;

/** What `e^x / 2^k` has beyond `1 + exact`, where that is `x - k * LN2_HIGH`. Odd and even terms are summed side by side. */
function curve(exact: number, k: number): number {
  const rest = k * LN2_LOW;
  const r = exact - rest;
  const s = r * r;
  const c = SERIES;
  const odd = ((((c[0] * s + c[2]) * s + c[4]) * s + c[6]) * s + c[8]) * s + c[10];
  const even = ((((c[1] * s + c[3]) * s + c[5]) * s + c[7]) * s + c[9]) * s + c[11];
  return (odd * r + even) * s - rest;
}

/** Within one last place. */
export function exp(x: number): number {
  if (!(Math.abs(x) <= EXP_REACH)) return Math.exp(x);
  const k = doublingsIn(x) | 0;
  const exact = x - k * LN2_HIGH;
  const line = 1 + exact;
  const lost = 1 - line + exact;
  const half = k >> 1;
  return (line + (lost + curve(exact, k))) * POWERS[MOST_HALF + half] * POWERS[MOST_HALF + k - half];
}

/** Within three last places. */
export function tanh(x: number): number {
  if (!(Math.abs(x) <= TANH_REACH)) return Math.sign(x);
  const twice = 2 * Math.abs(x);
  const k = doublingsIn(twice) | 0;
  const power = POWERS[MOST_HALF + k];
  const exact = twice - k * LN2_HIGH;
  const grown = (exact + curve(exact, k)) * power + (power - 1);
  return Math.sign(x) * (grown / (grown + 2));
}
