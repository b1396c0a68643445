// What each binary op does to one pair of elements. Storing a result rounds or wraps it to its dtype.
import { byteWidthOf, isBigInt, isComplex, isFloat, type DType } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { invalidArgument, unimplemented, type StatusError } from '../../core/status.js';
import type { Complex } from '../../core/tensor.js';
import { concatBytes } from '../../core/text.js';
import * as complex from '../../numerics/complex.js';

export type Binary<T> = (a: T, b: T) => T;

/** `int` also serves bool and the quantized dtypes. */
export interface BinaryRules {
  readonly float?: Binary<number>;
  readonly int?: Binary<number>;
  readonly bigint?: Binary<bigint>;
  readonly complex?: Binary<Complex>;
  readonly string?: Binary<Uint8Array>;
}

export type Domain = keyof BinaryRules;

export function domainOf(dtype: DType): Domain {
  if (isFloat(dtype)) return 'float';
  if (isBigInt(dtype)) return 'bigint';
  if (isComplex(dtype)) return 'complex';
  if (dtype === 'resource' || dtype === 'variant') throw unsupported(dtype);
  return dtype === 'string' ? 'string' : 'int';
}

export const unsupported = (dtype: DType): StatusError => unimplemented(`there is no kernel for ${dtype}`);

export function divisor<T extends number | bigint>(value: T): T {
  if (!value) throw invalidArgument('integer division by zero');
  return value;
}

function exponent<T extends number | bigint>(value: T): T {
  if (value < 0) throw invalidArgument('integers to negative integer powers are not allowed');
  return value;
}

function intPower(base: number, count: number): number {
  let result = 1;
  for (let n = exponent(count); n; n >>>= 1, base = Math.imul(base, base)) if (n & 1) result = Math.imul(result, base);
  return result;
}

function bigIntPower(base: bigint, count: bigint): bigint {
  let result = 1n;
  for (let n = exponent(count); n; n >>= 1n, base = BigInt.asIntN(64, base * base)) {
    if (n & 1n) result = BigInt.asIntN(64, result * base);
  }
  return result;
}

/** JavaScript makes NaN of `1 ** NaN` and `(-1) ** Infinity`, where C gives 1. */
const floatPower: Binary<number> = (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b);

function floorMod(a: number, b: number): number {
  const rest = a % b;
  return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
}

function bigIntFloorMod(a: bigint, b: bigint): bigint {
  const rest = a % divisor(b);
  return rest && rest < 0n !== b < 0n ? rest + b : rest;
}

function nextAfter(dtype: DType): Binary<number> {
  const value = dtype === 'float32' ? new Float32Array(1) : new Float64Array(1);
  const bits = dtype === 'float32' ? new Int32Array(value.buffer) : new BigInt64Array(value.buffer);
  return (from, to) => {
    if (!(from < to || from > to)) return from === to ? to : NaN;
    value[0] = from === 0 ? Math.sign(to) * 0 : from;
    if (from === 0 || from < to === from > 0) bits[0]++;
    else bits[0]--;
    return value[0];
  };
}

/** Shift counts are clamped to the width of the dtype. */
function shiftCount(dtype: DType): (count: number | bigint) => number {
  const most = 8 * byteWidthOf(dtype) - 1;
  return (count) => Math.max(0, Math.min(most, Number(count)));
}

const add: BinaryRules = {
  float: (a, b) => a + b,
  int: (a, b) => a + b,
  bigint: (a, b) => a + b,
  complex: complex.add,
  string: (a, b) => concatBytes([a, b]),
};
const divide: BinaryRules = {
  float: (a, b) => a / b,
  int: (a, b) => Math.trunc(a / divisor(b)),
  bigint: (a, b) => a / divisor(b),
  complex: complex.div,
};
const remainder: BinaryRules = {
  float: (a, b) => a % b,
  int: (a, b) => a % divisor(b),
  bigint: (a, b) => a % divisor(b),
};
const and: BinaryRules = { int: (a, b) => a & b, bigint: (a, b) => a & b };
const or: BinaryRules = { int: (a, b) => a | b, bigint: (a, b) => a | b };

/** The rules of an op, or a function that makes them for a dtype. */
export const BINARY_RULES = {
  Add: add,
  AddV2: add,
  Sub: { float: (a, b) => a - b, int: (a, b) => a - b, bigint: (a, b) => a - b, complex: complex.sub },
  Mul: { float: (a, b) => a * b, int: Math.imul, bigint: (a, b) => a * b, complex: complex.mul },
  Div: divide,
  RealDiv: divide,
  TruncateDiv(dtype) {
    const round = rounderOf(dtype);
    return { ...divide, float: (a, b) => Math.trunc(round(a / b)) };
  },
  FloorDiv(dtype) {
    const round = rounderOf(dtype);
    return {
      float: (a, b) => Math.floor(round(a / b)),
      int: (a, b) => Math.floor(a / divisor(b)),
      bigint: (a, b) => (a - bigIntFloorMod(a, b)) / b,
    };
  },
  Mod: remainder,
  TruncateMod: remainder,
  FloorMod: { float: floorMod, int: (a, b) => floorMod(a, divisor(b)), bigint: bigIntFloorMod },
  Pow: { float: floatPower, int: intPower, bigint: bigIntPower, complex: complex.pow },
  Maximum: { float: Math.max, int: Math.max, bigint: (a, b) => (a < b ? b : a) },
  Minimum: { float: Math.min, int: Math.min, bigint: (a, b) => (b < a ? b : a) },
  SquaredDifference: {
    float: (a, b) => (a - b) * (a - b),
    int: (a, b) => Math.imul(a - b, a - b),
    bigint: (a, b) => (a - b) * (a - b),
    complex: (a, b) => complex.of((a.re - b.re) ** 2 + (a.im - b.im) ** 2),
  },
  DivNoNan: {
    float: (a, b) => (b === 0 ? 0 : a / b),
    complex: (a, b) => (complex.isZero(b) ? complex.ZERO : complex.div(a, b)),
  },
  MulNoNan: {
    float: (a, b) => (b === 0 ? 0 : a * b),
    complex: (a, b) => (complex.isZero(b) ? complex.ZERO : complex.mul(a, b)),
  },
  Xdivy: {
    float: (a, b) => (a === 0 ? 0 : a / b),
    complex: (a, b) => (complex.isZero(a) ? complex.ZERO : complex.div(a, b)),
  },
  Xlogy: {
    float: (a, b) => (a === 0 ? 0 : a * Math.log(b)),
    complex: (a, b) => (complex.isZero(a) ? complex.ZERO : complex.mul(a, complex.log(b))),
  },
  Xlog1py: {
    float: (a, b) => (a === 0 ? 0 : a * Math.log1p(b)),
    complex: (a, b) => (complex.isZero(a) ? complex.ZERO : complex.mul(a, complex.log1p(b))),
  },
  Atan2: { float: Math.atan2 },
  NextAfter: (dtype) => ({ float: nextAfter(dtype) }),
  LogicalAnd: and,
  LogicalOr: or,
  BitwiseAnd: and,
  BitwiseOr: or,
  BitwiseXor: { int: (a, b) => a ^ b, bigint: (a, b) => a ^ b },
  LeftShift(dtype) {
    const clamp = shiftCount(dtype);
    return { int: (a, b) => a << clamp(b), bigint: (a, b) => a << BigInt(clamp(b)) };
  },
  RightShift(dtype) {
    const clamp = shiftCount(dtype);
    return { int: (a, b) => (a < 0 ? a >> clamp(b) : a >>> clamp(b)), bigint: (a, b) => a >> BigInt(clamp(b)) };
  },
} satisfies Record<string, BinaryRules | ((dtype: DType) => BinaryRules)>;

export type BinaryOp = keyof typeof BINARY_RULES;

/** An op's functions of one pair of elements; `domainOf(dtype)` names the one that applies. */
export function binaryRules(op: BinaryOp, dtype: DType): BinaryRules {
  const rules = BINARY_RULES[op];
  return typeof rules === 'function' ? rules(dtype) : rules;
}
