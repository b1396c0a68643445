// Elementary functions of float32 lanes, without branches, to a few units in the last place.
//
// Subnormal arguments and results may count as zero. The coefficients are minimax fits for relative error, lowest power
// first. `min` and `max` always get the value second, so that a NaN passes through them.
import type { Builder } from './builder.js';
import type { BinaryOp, VectorRegister as Vector } from './ir.js';

type Operand = Vector | number;
/** A value and a small correction to it. */
type Pair = readonly [high: Vector, low: Vector];

/** e^r, and (e^r - 1) / r, for |r| to ln(2) / 2. */
export const EXP = [1, 0.9999997, 0.49999148, 0.16667649, 0.041898157, 0.008289621];
export const EXPM1 = [1, 0.49999997, 0.16666546, 0.041667435, 0.00836626, 0.0013870646];
/** (ln(1 + f) - f) / f^2, for 1 + f from sqrt(1/2) to sqrt(2). */
const LOG = [-0.4999999, 0.3333395, -0.25001794, 0.19962054, -0.16569693, 0.14917447, -0.14312838, 0.08742566];
/** (2 atanh(s) - 2 s) / s^3 in powers of s^2, for s = f / (2 + f). */
export const ATANH = [0.6666666, 0.4000099, 0.28497115, 0.24315733];
/** erf(x) / x in powers of x^2, for |x| to 4. */
export const ERF_ABOVE = [1.1283791, 0.20618889, 0.054622665, 0.0043763258, 0.00028735914, 1.7875282e-6];
export const ERF_BELOW = [1, 0.51606184, 0.12043692, 0.016211225, 0.0012889619, 3.5484736e-5];
/** Here erf is within an ulp of 1, and the fit reaches 1 with or without fused products. */
export const ERF_LIMIT = 3.841;
/** erfc(x) e^(x^2), for x from 0 to 9.3. */
export const ERFC_ABOVE = [1, 1.2294006, 0.7223321, 0.22486113, 0.031903025];
export const ERFC_BELOW = [1, 2.3577802, 2.3827944, 1.3080808, 0.3985878, 0.05654574];
/** sin(pi r) / r in powers of r^2, for |r| to 1/2. */
export const SINE = [3.1415927, -5.16771, 2.550069, -0.59823793, 0.077551104];

const SMALL_ANGLE = 2 ** 12;
/** Row i is 2^(21 i) / pi, less an even number, as a sum of three. From 2^(21 i + 23) on, floats are multiples of 2^(21 i). */
const HALF_TURNS = [
  [0.31830987, 1.28412765e-8, 1.4685477e-16],
  [0.21443011, 3.0797678e-10, 6.3690785e-18],
  [0.5318959, -1.7910806e-9, 5.434092e-17],
  [0.49624383, -2.6800067e-9, 1.0322766e-16],
  [0.74437964, -2.0738273e-8, -5.1235737e-16],
];
const BITS_PER_ROW = 21;

/** It has so few bits that its product with an exponent is exact. */
export const LN2_HIGH = 0.693145751953125;
export const LN2_LOW = Math.LN2 - LN2_HIGH;
const MANTISSA_BITS = 23;
/** Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits. */
const ROUNDER = 1.5 * 2 ** MANTISSA_BITS + 127;
/** Here the power of two is 2^-127 and 2^128, whose bits are those of zero and infinity. */
const [EXP_LOWEST, EXP_HIGHEST] = [-88, 89];
const SMALLEST_NORMAL = 2 ** -126;
export const [SIGN_BIT, TOP_TWELVE_BITS] = [1 << 31, -1 << 12];
const SQRT_HALF_BITS = 0x3f3504f3;

const vector = (b: Builder, x: Operand): Vector => (typeof x === 'number' ? b.float(x) : x);
const binary =
  (kind: BinaryOp) =>
  (b: Builder, x: Operand, y: Operand): Vector =>
    b.binary(kind, vector(b, x), vector(b, y));
const [add, subtract, multiply, divide] = (['add', 'subtract', 'multiply', 'divide'] as const).map(binary);
const [min, max, less, equal, and, or] = (['min', 'max', 'less', 'equal', 'and', 'or'] as const).map(binary);

const multiplyAdd = (b: Builder, x: Operand, y: Operand, z: Operand): Vector =>
  b.multiplyAdd(vector(b, x), vector(b, y), vector(b, z));
const select = (b: Builder, mask: Vector, x: Operand, y: Operand): Vector => b.select(mask, vector(b, x), vector(b, y));
const clamp = (b: Builder, x: Vector, low: number, high: number): Vector => min(b, high, max(b, low, x));
const abs = (b: Builder, x: Vector): Vector => and(b, x, b.words(~SIGN_BIT));

/** The polynomial at `factor * x`. */
function polynomial(b: Builder, coefficients: readonly number[], x: Vector, factor = 1): Vector {
  const scaled = coefficients.map((coefficient, power) => b.float(coefficient * factor ** power));
  return scaled.reduceRight((sum, coefficient) => b.multiplyAdd(sum, x, coefficient));
}

function exactProduct(b: Builder, x: Vector, y: Vector): Pair {
  const high = multiply(b, x, y);
  const negated = multiply(b, high, -1);
  if (b.target.hasFusedMultiplyAdd) return [high, multiplyAdd(b, x, y, negated)];
  const halves = (whole: Vector): Pair => {
    const top = and(b, whole, b.words(TOP_TWELVE_BITS));
    return [top, subtract(b, whole, top)];
  };
  const xs = halves(x);
  const ys = x === y ? xs : halves(y);
  let low = negated;
  for (const first of xs) for (const second of ys) low = multiplyAdd(b, first, second, low);
  return [high, low];
}

/** `larger` is zero, or no smaller than `smaller`. */
function exactSum(b: Builder, larger: Vector, smaller: Vector): Pair {
  const high = add(b, larger, smaller);
  return [high, add(b, subtract(b, larger, high), smaller)];
}

/** As `exactSum`, whichever is larger. */
function exactSumOfAny(b: Builder, x: Vector, y: Vector): Pair {
  const high = add(b, x, y);
  const fromY = subtract(b, high, x);
  return [high, add(b, subtract(b, x, subtract(b, high, fromY)), subtract(b, y, fromY))];
}

/** Splits `factor * x` into `n ln(2) + factor * rest`, and gives `n` plus `ROUNDER`. `factor` is ±1 or 2. */
function reduce(b: Builder, x: Vector, factor = 1): { rounded: Vector; rest: Vector } {
  const rounded = multiplyAdd(b, x, factor * Math.LOG2E, ROUNDER);
  const n = subtract(b, rounded, ROUNDER);
  return { rounded, rest: multiplyAdd(b, n, -LN2_LOW / factor, multiplyAdd(b, n, -LN2_HIGH / factor, x)) };
}

const powerOfTwo = (b: Builder, rounded: Vector): Vector => b.shift(rounded, MANTISSA_BITS);

/** 2^128 is not a float32, though some multiples of it are. So `compute` gets 2^127, and its result is doubled. */
function withPowerOfTwo(b: Builder, rounded: Vector, compute: (power: Vector) => Vector): Vector {
  const capped = min(b, rounded, ROUNDER + 127);
  const result = compute(powerOfTwo(b, capped));
  return multiplyAdd(b, result, subtract(b, rounded, capped), result);
}

function expOfSum(b: Builder, x: Vector, correction?: Vector): Vector {
  const { rounded, rest } = reduce(b, clamp(b, x, EXP_LOWEST, EXP_HIGHEST));
  const near = polynomial(b, EXP, correction ? add(b, rest, correction) : rest);
  return withPowerOfTwo(b, rounded, (power) => multiply(b, near, power));
}

export function exp(b: Builder, x: Vector): Vector {
  return expOfSum(b, x);
}

/** A shorter `exp` for arguments that are NaN or at most 88, as in a softmax. */
export function boundedExp(b: Builder, x: Vector): Vector {
  const { rounded, rest } = reduce(b, max(b, EXP_LOWEST, x));
  return multiply(b, polynomial(b, EXP, rest), powerOfTwo(b, rounded));
}

/** `power * e^(factor * rest) - 1`, over `factor`. The order of the sum keeps the sign of a zero. */
function scaledExpm1(b: Builder, power: Vector, rest: Vector, factor: number): Vector {
  const near = multiply(b, multiply(b, rest, power), polynomial(b, EXPM1, rest, factor));
  return subtract(b, near, multiplyAdd(b, power, -1 / factor, 1 / factor));
}

export function expm1(b: Builder, x: Vector): Vector {
  const { rounded, rest } = reduce(b, clamp(b, x, -20, EXP_HIGHEST));
  return withPowerOfTwo(b, rounded, (power) => scaledExpm1(b, power, rest, 1));
}

export function tanh(b: Builder, x: Vector): Vector {
  const { rounded, rest } = reduce(b, clamp(b, x, -10, 10), 2);
  const half = scaledExpm1(b, powerOfTwo(b, rounded), rest, 2);
  return divide(b, half, add(b, half, 1));
}

export function sigmoid(b: Builder, x: Vector): Vector {
  const { rounded, rest } = reduce(b, clamp(b, x, -EXP_HIGHEST, 20), -1);
  return divide(b, 1, multiplyAdd(b, polynomial(b, EXP, rest, -1), powerOfTwo(b, rounded), 1));
}

export function erf(b: Builder, x: Vector): Vector {
  const bounded = clamp(b, x, -ERF_LIMIT, ERF_LIMIT);
  const square = multiply(b, bounded, bounded);
  const above = multiply(b, polynomial(b, ERF_ABOVE, square), bounded);
  return clamp(b, divide(b, above, polynomial(b, ERF_BELOW, square)), -1, 1);
}

export function erfc(b: Builder, x: Vector): Vector {
  const size = min(b, Math.sqrt(-EXP_LOWEST), abs(b, x));
  const [square, squareLow] = exactProduct(b, size, size);
  const { rounded, rest } = reduce(b, square, -1);
  const near = polynomial(b, EXP, add(b, rest, squareLow), -1);
  const ratio = divide(b, polynomial(b, ERFC_ABOVE, size), polynomial(b, ERFC_BELOW, size));
  const tail = multiply(b, multiply(b, near, ratio), powerOfTwo(b, rounded));
  return select(b, less(b, x, 0), subtract(b, 2, tail), tail);
}

/** A positive normal `x` is `2^exponent * mantissa`, with the mantissa from sqrt(1/2) up to sqrt(2). */
function decompose(b: Builder, x: Vector): { exponent: Vector; mantissa: Vector } {
  const exponent = b.shift(b.binary('subtractInt', x, b.words(SQRT_HALF_BITS)), -MANTISSA_BITS);
  const mantissa = b.binary('subtractInt', x, b.shift(exponent, MANTISSA_BITS));
  return { exponent: b.unary('intToFloat', exponent), mantissa };
}

function logOf(b: Builder, x: Vector, correction?: Vector): Vector {
  const { exponent, mantissa } = decompose(b, x);
  const f = subtract(b, mantissa, 1);
  const low = multiplyAdd(b, exponent, LN2_LOW, correction ?? 0);
  const small = multiplyAdd(b, multiply(b, f, f), polynomial(b, LOG, f), low);
  const ordinary = multiplyAdd(b, exponent, LN2_HIGH, add(b, f, small));
  const notPositive = select(b, less(b, -SMALLEST_NORMAL, x), -Infinity, NaN);
  return select(b, less(b, x, SMALLEST_NORMAL), notPositive, select(b, less(b, x, Infinity), ordinary, x));
}

export function log(b: Builder, x: Vector): Vector {
  return logOf(b, x);
}

export function log1p(b: Builder, x: Vector): Vector {
  const sum = add(b, x, 1);
  const lost = subtract(b, x, subtract(b, sum, 1));
  return select(b, equal(b, sum, 1), x, logOf(b, sum, divide(b, lost, sum)));
}

/** The logarithm of a positive normal `x` to about 30 bits, since `pow` multiplies its error by up to 88. */
function longLog(b: Builder, x: Vector): Pair {
  const { exponent, mantissa } = decompose(b, x);
  const f = subtract(b, mantissa, 1);
  const [below, belowLow] = exactSum(b, b.float(2), f);
  const s = divide(b, f, below);
  const [back, backLow] = exactProduct(b, s, below);
  const sLow = divide(b, subtract(b, subtract(b, f, back), multiplyAdd(b, s, belowLow, backLow)), below);
  const square = multiply(b, s, s);
  const [lead, leadLow] = exactSum(b, multiply(b, exponent, LN2_HIGH), add(b, s, s));
  const low = multiplyAdd(b, sLow, multiplyAdd(b, square, 2, 2), multiplyAdd(b, exponent, LN2_LOW, leadLow));
  return exactSum(b, lead, multiplyAdd(b, multiply(b, square, s), polynomial(b, ATANH, square), low));
}

/** As C's `powf`, in which 1 to any power is 1. */
export function pow(b: Builder, x: Vector, y: Vector): Vector {
  const size = abs(b, x);
  const isZero = less(b, size, SMALLEST_NORMAL);
  const isOrdinary = b.binary('xor', less(b, size, Infinity), isZero);
  const [logarithm, logarithmLow] = longLog(b, size);
  // Past this every result is 0, 1 or infinite, and the products below stay finite.
  const bounded = clamp(b, y, -(2 ** 40), 2 ** 40);
  const [product, productLow] = exactProduct(b, bounded, logarithm);
  const argument = select(b, isOrdinary, product, multiply(b, y, select(b, isZero, -Infinity, size)));
  const correction = clamp(b, multiplyAdd(b, bounded, logarithmLow, productLow), -(2 ** -10), 2 ** -10);
  const magnitude = expOfSum(b, argument, correction);

  const isWhole = equal(b, b.unary('floor', y), y);
  const half = multiply(b, y, 0.5);
  const isOdd = and(b, isWhole, less(b, b.unary('floor', half), half));
  const signed = or(b, magnitude, and(b, isOdd, and(b, x, b.words(SIGN_BIT))));
  const fractional = select(b, and(b, isOrdinary, less(b, x, 0)), NaN, magnitude);
  return select(b, or(b, equal(b, x, 1), equal(b, y, 0)), 1, select(b, isWhole, signed, fractional));
}

/** From -1 to 1, and exact. */
const lessEven = (b: Builder, x: Vector): Vector => multiplyAdd(b, b.unary('roundToEven', multiply(b, x, 0.5)), -2, x);

/** `x / pi`, less an even number. */
function halfTurnsOf(b: Builder, x: Vector): Pair {
  const size = abs(b, x);
  let row = [1, ...HALF_TURNS[0]].map((value) => b.float(value));
  for (let i = 1; i < HALF_TURNS.length; i++) {
    const isBelow = less(b, size, 2 ** (BITS_PER_ROW * i + MANTISSA_BITS));
    row = [2 ** (-BITS_PER_ROW * i), ...HALF_TURNS[i]].map((value, j) => select(b, isBelow, row[j], value));
  }
  const scaled = multiply(b, x, row[0]);
  const [first, firstLow] = exactProduct(b, scaled, row[1]);
  const [second, secondLow] = exactProduct(b, scaled, row[2]);
  const [middle, middleLow] = exactSumOfAny(b, lessEven(b, firstLow), lessEven(b, second));
  const [high, highLow] = exactSumOfAny(b, lessEven(b, first), middle);
  return [high, add(b, highLow, add(b, middleLow, multiplyAdd(b, scaled, row[3], secondLow)))];
}

/** sin(pi (whole + rest)). */
function sineOfHalfTurns(b: Builder, whole: Vector, rest: Vector): Vector {
  const near = clamp(b, multiply(b, rest, polynomial(b, SINE, multiply(b, rest, rest))), -1, 1);
  return b.binary('xor', near, b.shift(b.unary('floatToInt', whole), 31));
}

/** sin(x + pi shift). From 2^24 on, where floats are over a radian apart, its error is relative to 1. */
function shiftedSine(b: Builder, x: Vector, shift: number): Vector {
  const reduceAny = (): Pair => {
    const [high, low] = halfTurnsOf(b, x);
    const whole = b.unary('roundToEven', add(b, add(b, high, low), shift));
    return [whole, add(b, subtract(b, high, subtract(b, whole, shift)), low)];
  };
  if (!b.target.hasFusedMultiplyAdd) return sineOfHalfTurns(b, ...reduceAny());
  // Nearly every angle is small, and then three multiply-adds are enough.
  const whole = b.unary('roundToEven', multiplyAdd(b, x, HALF_TURNS[0][0], shift));
  const rest = HALF_TURNS[0].reduce((sum, part) => multiplyAdd(b, x, part, sum), subtract(b, shift, whole));
  const isLarge = less(b, SMALL_ANGLE, abs(b, x));
  let hasLarge = isLarge;
  for (let distance = 1; distance < b.target.lanes; distance *= 2)
    hasLarge = or(b, hasLarge, b.exchange(hasLarge, hasLarge, distance, 'high'));
  b.branch(b.firstLane(hasLarge), 'notEqual', 0, () =>
    reduceAny().forEach((part, i) => b.select(isLarge, part, [whole, rest][i], [whole, rest][i])),
  );
  return sineOfHalfTurns(b, whole, rest);
}

export function sin(b: Builder, x: Vector): Vector {
  return select(b, less(b, abs(b, x), 2 ** -12), x, shiftedSine(b, x, 0));
}

export function cos(b: Builder, x: Vector): Vector {
  return select(b, less(b, abs(b, x), 2 ** -12), 1, shiftedSine(b, x, 0.5));
}
