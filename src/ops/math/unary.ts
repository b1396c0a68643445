import { isComplex, isHalf, type DType, type FloatArray } from '../../core/dtype.js';
import { fastLoops } from '../../core/fast-loops.js';
import { HALF_CODECS } from '../../core/half.js';
import { Tensor, type Complex } from '../../core/tensor.js';
import { floatsOf, numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp, type OpName } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as complex from '../../numerics/complex.js';
import { erf, erfc } from '../../numerics/special/error-function.js';
import { exp, tanh } from '../../numerics/special/exponential.js';
import * as ops from '../algebra/index.js';
import { complexAt } from './loops.js';
import { divisor, domainOf, unsupported } from './scalar-functions.js';

/** What a unary op does to one element. */
export interface UnaryRules {
  readonly float?: (x: number) => number;
  readonly int?: (x: number) => number;
  readonly bigint?: (x: bigint) => bigint;
  readonly complex?: (x: Complex) => Complex;
  readonly string?: never;
}

/** Maps what is stored, for dtypes with one slot for each element. */
export function mapSlots<In, Out>(input: Tensor, dtype: DType, map: (x: In) => Out): Tensor {
  const result = Tensor.allocate(dtype, input.shape);
  const [source, target] = [input.elements as In[], result.elements as Out[]];
  for (let i = 0; i < source.length; i++) target[i] = map(source[i]);
  return result;
}

/** Float arrays get a loop that sees no other kind of array, which keeps it quick. */
function mapFloats(source: FloatArray, target: FloatArray, map: (x: number) => number): void {
  for (let i = 0; i < source.length; i++) target[i] = map(source[i]);
}

function mapComplex(source: FloatArray, target: FloatArray, map: (x: Complex) => Complex): void {
  for (let i = 0; 2 * i < source.length; i++) {
    const { re, im } = map(complexAt(source, i));
    target[2 * i] = re;
    target[2 * i + 1] = im;
  }
}

export function applyUnary(rules: UnaryRules, input: Tensor): Tensor {
  const { dtype, shape } = input;
  const domain = domainOf(dtype);
  const map = rules[domain] as UnaryRules['float'];
  if (!map) throw unsupported(dtype);
  if (domain === 'int' || domain === 'bigint') return mapSlots(input, dtype, map);
  if (isHalf(dtype)) {
    const { encode, decode } = HALF_CODECS[dtype];
    return mapSlots(input, dtype, (bits: number) => encode(map(decode(bits))));
  }
  const result = Tensor.allocate(dtype, shape);
  if (domain === 'complex') mapComplex(floatsOf(input), floatsOf(result), rules.complex!);
  else mapFloats(floatsOf(input), floatsOf(result), map);
  return result;
}

export const conjugated = (tensor: Tensor): Tensor =>
  isComplex(tensor.dtype) ? applyUnary({ complex: complex.conj }, tensor) : tensor;

export function implementUnaryOps(table: Partial<Record<OpName, UnaryRules>>): void {
  for (const [op, rules] of Object.entries(table)) {
    implementOp(op as OpName, {
      shape: unchangedShapes,
      kernel: (_, [x]) => [fastLoops()?.mapDoubles(op, [x]) ?? applyUnary(rules, x)],
    });
  }
}

export function roundHalfToEven(x: number): number {
  const rounded = Math.round(x);
  return rounded - x === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

const reciprocal: UnaryRules = {
  float: (x) => 1 / x,
  int: (x) => Math.trunc(1 / divisor(x)),
  bigint: (x) => 1n / divisor(x),
  complex: (x) => complex.div(complex.ONE, x),
};

implementUnaryOps({
  Abs: { float: Math.abs, int: Math.abs, bigint: (x) => (x < 0n ? -x : x) },
  Neg: { float: (x) => -x, int: (x) => -x, bigint: (x) => -x, complex: complex.neg },
  Sign: { float: Math.sign, int: Math.sign, bigint: (x) => (x < 0n ? -1n : x && 1n), complex: complex.sign },
  Square: { float: (x) => x * x, int: (x) => Math.imul(x, x), bigint: (x) => x * x, complex: (x) => complex.mul(x, x) },
  Reciprocal: reciprocal,
  Inv: reciprocal,
  Sqrt: { float: Math.sqrt, complex: complex.sqrt },
  Rsqrt: { float: (x) => 1 / Math.sqrt(x), complex: (x) => complex.div(complex.ONE, complex.sqrt(x)) },
  Floor: { float: Math.floor },
  Ceil: { float: Math.ceil },
  Rint: { float: roundHalfToEven },
  Round: {
    float: roundHalfToEven,
    // TensorFlow 2.19's kernel gives zero for every integer. Exports do not hold it: `tf.round` returns integers as is.
    int: () => 0,
    bigint: () => 0n,
    complex: (x) => complex.of(roundHalfToEven(x.re), roundHalfToEven(x.im)),
  },
  Exp: { float: exp, complex: complex.exp },
  Expm1: { float: Math.expm1, complex: complex.expm1 },
  Log: { float: Math.log, complex: complex.log },
  Log1p: { float: Math.log1p, complex: complex.log1p },
  Sigmoid: {
    float: (x) => 1 / (1 + exp(-x)),
    complex(x) {
      const power = complex.exp(x.re < 0 ? x : complex.neg(x));
      return complex.div(x.re < 0 ? power : complex.ONE, complex.add(complex.ONE, power));
    },
  },
  Sin: { float: Math.sin, complex: complex.sin },
  Cos: { float: Math.cos, complex: complex.cos },
  Tan: { float: Math.tan, complex: complex.tan },
  Asin: { float: Math.asin, complex: complex.asin },
  Acos: { float: Math.acos, complex: complex.acos },
  Atan: { float: Math.atan, complex: complex.atan },
  Sinh: { float: Math.sinh, complex: complex.sinh },
  Cosh: { float: Math.cosh, complex: complex.cosh },
  Tanh: { float: tanh, complex: complex.tanh },
  Asinh: { float: Math.asinh, complex: complex.asinh },
  Acosh: { float: Math.acosh, complex: complex.acosh },
  Atanh: { float: Math.atanh, complex: complex.atanh },
  Erf: { float: erf },
  Erfc: { float: erfc },
  Conj: { complex: complex.conj },
  LogicalNot: { int: (x) => (x ? 0 : 1) },
  Invert: { int: (x) => ~x, bigint: (x) => ~x },
});

const FLOAT_TESTS = {
  IsNan: Number.isNaN,
  IsInf: (x: number) => Math.abs(x) === Infinity,
  IsFinite: Number.isFinite,
};

for (const [op, test] of Object.entries(FLOAT_TESTS)) {
  implementOp(op as keyof typeof FLOAT_TESTS, {
    shape: unchangedShapes,
    kernel(_, [x]) {
      const result = Tensor.allocate('bool', x.shape);
      const [values, flags] = [numbersOf(x), result.elements];
      for (let i = 0; i < values.length; i++) flags[i] = test(values[i]) ? 1 : 0;
      return [result];
    },
  });
}

implementOp('PopulationCount', {
  shape: unchangedShapes,
  kernel(_, [x]) {
    const result = Tensor.allocate('uint8', x.shape);
    const [bytes, counts] = [x.bytes() as Uint8Array, result.elements];
    const width = bytes.length / x.size;
    for (let i = 0; i < bytes.length; i++)
      for (let byte = bytes[i]; byte; byte &= byte - 1) counts[Math.floor(i / width)]++;
    return [result];
  },
});

const { add, sub, mul, div, neg, square } = ops;
const reciprocalGradient: ops.Derivative = (dy, _, y) => emit('ReciprocalGrad', [y, dy]);
const gaussian = (x: Tensor): Tensor => ops.exp(neg(square(x)));

ops.implementAnalyticDerivatives({
  Neg: neg,
  Square: (dy, x) => mul(dy, mul(x, 2)),
  Exp: (dy, _, y) => mul(dy, y),
  Expm1: (dy, x) => mul(dy, ops.exp(x)),
  Log: (dy, x) => div(dy, x),
  Log1p: (dy, x) => div(dy, add(x, 1)),
  Sigmoid: (dy, _, y) => emit('SigmoidGrad', [y, dy]),
  Sin: (dy, x) => mul(dy, emit('Cos', [x])),
  Cos: (dy, x) => neg(mul(dy, emit('Sin', [x]))),
  Tan: (dy, x) => div(dy, square(emit('Cos', [x]))),
  Asin: (dy, x) => mul(dy, ops.rsqrt(sub(1, square(x)))),
  Acos: (dy, x) => neg(mul(dy, ops.rsqrt(sub(1, square(x))))),
  Atan: (dy, x) => div(dy, add(square(x), 1)),
  Sinh: (dy, x) => mul(dy, emit('Cosh', [x])),
  Cosh: (dy, x) => mul(dy, emit('Sinh', [x])),
  Tanh: (dy, _, y) => emit('TanhGrad', [y, dy]),
  Asinh: (dy, _, y) => div(dy, emit('Cosh', [y])),
  Acosh: (dy, _, y) => div(dy, emit('Sinh', [y])),
  Atanh: (dy, x) => div(dy, sub(1, square(x))),
  Erf: (dy, x) => ops.product(dy, 2 / Math.sqrt(Math.PI), gaussian(x)),
  Erfc: (dy, x) => ops.product(dy, -2 / Math.sqrt(Math.PI), gaussian(x)),
});

ops.implementDerivatives({
  Abs: (dy, x) => mul(dy, ops.sign(x)),
  Sign: ops.zerosLike,
  Conj: ops.conj,
  // These four kernels conjugate y themselves.
  Reciprocal: reciprocalGradient,
  Inv: reciprocalGradient,
  Sqrt: (dy, _, y) => emit('SqrtGrad', [y, dy]),
  Rsqrt: (dy, _, y) => emit('RsqrtGrad', [y, dy]),
});

implementGradient(['Floor', 'Ceil', 'Rint', 'Round'], noGradient);
