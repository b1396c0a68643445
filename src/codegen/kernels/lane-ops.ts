// The element-wise operations that a nest can compute. Booleans are masks.
import type { Builder } from '../builder.js';
import type { BinaryOp, UnaryOp, VectorRegister } from '../ir.js';
import {
  boundedExp,
  cos,
  erf,
  erfc,
  exp,
  expm1,
  log,
  log1p,
  pow,
  sigmoid,
  SIGN_BIT,
  sin,
  tanh,
} from '../vector-math.js';

type Emit = (b: Builder, ...args: VectorRegister[]) => VectorRegister;

/** They are those of the exponent. */
export const INFINITY_BITS = 0x7f800000;

const unary =
  (kind: UnaryOp): Emit =>
  (b, x) =>
    b.unary(kind, x);
const binary =
  (kind: BinaryOp): Emit =>
  (b, x, y) =>
    b.binary(kind, x, y);
/** The IR's own `min` and `max` keep a NaN only in their second operand. */
const keepingNaN =
  (kind: 'min' | 'max'): Emit =>
  (b, x, y) =>
    b.select(b.binary('equal', y, y), b.binary(kind, y, x), y);

/** From the products of their halves. */
function multiplyHigh(b: Builder, x: VectorRegister, y: VectorRegister): VectorRegister {
  const low = (word: VectorRegister): VectorRegister => b.binary('and', word, b.words(0xffff));
  const high = (word: VectorRegister): VectorRegister => low(b.shift(word, -16));
  const [times, plus] = [binary('multiplyInt'), binary('addInt')];
  const [xLow, xHigh, yLow, yHigh] = [low(x), high(x), low(y), high(y)];
  const middle = plus(b, times(b, xHigh, yLow), high(times(b, xLow, yLow)));
  const other = plus(b, times(b, xLow, yHigh), low(middle));
  return plus(b, plus(b, times(b, xHigh, yHigh), high(middle)), high(other));
}

const bitsOfPower = (exponent: number): number => (exponent + 127) * 2 ** 23;

/** Rounds with the last place of a float16 scaled to one. What is too large then overflows as a float32 does. */
function roundToFloat16(b: Builder, x: VectorRegister): VectorRegister {
  const exponent = b.binary('maxInt', b.binary('and', x, b.words(INFINITY_BITS)), b.words(bitsOfPower(-14)));
  const scale = b.binary('subtractInt', b.words(bitsOfPower(10) + bitsOfPower(0)), exponent);
  const lastPlace = b.binary('subtractInt', exponent, b.words(bitsOfPower(0) - bitsOfPower(-10)));
  const rounded = b.binary('multiply', b.unary('roundToEven', b.binary('multiply', x, scale)), lastPlace);
  return b.binary('multiply', b.binary('multiply', rounded, b.float(2 ** 112)), b.float(2 ** -112));
}

function roundToBfloat16(b: Builder, x: VectorRegister): VectorRegister {
  const bias = b.binary('addInt', b.binary('and', b.shift(x, -16), b.words(1)), b.words(0x7fff));
  return b.select(b.binary('equal', x, x), b.binary('and', b.binary('addInt', x, bias), b.words(0xffff0000)), x);
}

const LANE_OPS = {
  copy: (_, x) => x,
  add: binary('add'),
  subtract: binary('subtract'),
  multiply: binary('multiply'),
  divide: binary('divide'),
  minimum: keepingNaN('min'),
  maximum: keepingNaN('max'),
  /** The greater; the first where either is NaN. */
  maximumOrFirst: (b, x, y) => b.binary('max', y, x),
  /** The lesser; the first where either is NaN. */
  minimumOrFirst: (b, x, y) => b.binary('min', y, x),
  negate: (b, x) => b.binary('xor', x, b.words(SIGN_BIT)),
  abs: (b, x) => b.binary('and', x, b.words(~SIGN_BIT)),
  sqrt: unary('sqrt'),
  floor: unary('floor'),
  ceil: unary('ceil'),
  round: unary('roundToEven'),
  roundToFloat16,
  roundToBfloat16,
  relu: (b, x) => b.binary('max', b.float(0), x),
  relu6: (b, x) => b.binary('min', b.float(6), b.binary('max', b.float(0), x)),
  exp,
  /** Of a number that is not positive. */
  boundedExp,
  pow,
  expm1,
  log,
  log1p,
  tanh,
  sigmoid,
  erf,
  erfc,
  sin,
  cos,
  equal: binary('equal'),
  less: binary('less'),
  lessOrEqual: binary('lessOrEqual'),
  and: binary('and'),
  or: binary('or'),
  xor: binary('xor'),
  not: (b, x) => b.binary('xor', x, b.words(-1)),
  select: (b, mask, x, y) => b.select(mask, x, y),
  addInt: binary('addInt'),
  subtractInt: binary('subtractInt'),
  multiplyInt: binary('multiplyInt'),
  /** The upper half of the 64-bit product of two unsigned words. */
  multiplyHigh,
  minimumInt: binary('minInt'),
  maximumInt: binary('maxInt'),
  equalInt: binary('equalInt'),
  lessInt: binary('lessInt'),
  floatToInt: unary('floatToInt'),
  intToFloat: unary('intToFloat'),
} satisfies Record<string, Emit>;

export type LaneOp = keyof typeof LANE_OPS;

export const emitLaneOp = (b: Builder, op: LaneOp, args: readonly VectorRegister[]): VectorRegister =>
  (LANE_OPS[op] as Emit)(b, ...args);

/** Combines the first `count` lanes into the first. Up to the next power of two, the rest must hold the identity. */
export function foldLanes(b: Builder, op: Combiner, x: VectorRegister, count = b.target.lanes): VectorRegister {
  for (let distance = 1; distance < count; distance *= 2)
    x = emitLaneOp(b, op, [x, b.exchange(x, x, distance, 'high')]);
  return x;
}

const COSTS: Partial<Record<LaneOp, number>> = {
  copy: 0,
  divide: 6,
  sqrt: 8,
  exp: 14,
  boundedExp: 10,
  pow: 70,
  expm1: 18,
  log: 20,
  log1p: 28,
  tanh: 20,
  sigmoid: 20,
  erf: 22,
  erfc: 30,
  sin: 35,
  cos: 35,
  roundToFloat16: 9,
  roundToBfloat16: 7,
  multiplyHigh: 22,
};

/** Roughly how many simple instructions an operation is worth. */
export const costOf = (op: LaneOp): number => COSTS[op] ?? 1;

/** Operations whose result jumps, so that a change in the last bit of an operand can matter. */
export const STEP_OPS: ReadonlySet<string> = new Set<LaneOp>([
  'floor',
  'ceil',
  'round',
  'floatToInt',
  'equal',
  'less',
  'lessOrEqual',
]);

/** The operations that a nest can reduce with, and the bits of each one's identity. */
export const IDENTITIES = {
  add: 0,
  multiply: 0x3f800000,
  minimum: INFINITY_BITS,
  maximum: INFINITY_BITS | SIGN_BIT,
  maximumOrFirst: INFINITY_BITS | SIGN_BIT,
  addInt: 0,
  multiplyInt: 1,
  minimumInt: ~SIGN_BIT,
  maximumInt: SIGN_BIT,
  and: -1,
  or: 0,
} satisfies Partial<Record<LaneOp, number>>;

export type Combiner = keyof typeof IDENTITIES;
