// Binary functions over runs of elements. Broadcasting, reductions, scans, segments and scatters all use these.
import { isHalf, type DType, type Elements, type FloatArray } from '../../core/dtype.js';
import { HALF_CODECS } from '../../core/half.js';
import type { Complex, Tensor } from '../../core/tensor.js';
import { binaryRules, domainOf, unsupported } from './scalar-functions.js';
import type { Binary, BinaryOp, BinaryRules } from './scalar-functions.js';

/**
 * For each n below `length`, in order, sets `z[k + n * dk]` from `x[i + n * di]` and `y[j + n * dj]`. Positions count
 * elements, and `z` may be an operand.
 */
// prettier-ignore
export type Loop<A = Elements> = (
  length: number,
  z: A, k: number, dk: number,
  x: A, i: number, di: number,
  y: A, j: number, dj: number,
) => void;

/** A loop over what is stored, for dtypes with one slot for each element. */
export function slotLoop<In, Out>(combine: (a: In, b: In) => Out): Loop {
  const loop: Loop<unknown[]> = (length, z, k, dk, x, i, di, y, j, dj) => {
    for (; length--; k += dk, i += di, j += dj) z[k] = combine(x[i] as In, y[j] as In);
  };
  return loop as Loop;
}

export const complexAt = (values: FloatArray, i: number): Complex => ({ re: values[2 * i], im: values[2 * i + 1] });

function complexLoop(combine: Binary<Complex>): Loop {
  const loop: Loop<FloatArray> = (length, z, k, dk, x, i, di, y, j, dj) => {
    for (; length--; k += dk, i += di, j += dj) {
      const { re, im } = combine(complexAt(x, i), complexAt(y, j));
      z[2 * k] = re;
      z[2 * k + 1] = im;
    }
  };
  return loop as Loop;
}

export function loopOfRules(rules: BinaryRules, dtype: DType): Loop {
  const domain = domainOf(dtype);
  if (!rules[domain]) throw unsupported(dtype);
  if (domain === 'complex') return complexLoop(rules.complex!);
  const combine = rules[domain] as Binary<number>;
  if (dtype === 'bool') return slotLoop((a: number, b: number) => (combine(a, b) ? 1 : 0));
  if (!isHalf(dtype)) return slotLoop(combine);
  const { encode, decode } = HALF_CODECS[dtype];
  return slotLoop((a: number, b: number) => encode(combine(decode(a), decode(b))));
}

// The engine cannot inline a function that a shared loop calls, so the ops that models spend time in have their own.
const FLOAT_LOOPS: Partial<Record<BinaryOp, Loop<FloatArray>>> = {
  AddV2(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = x[i] + y[j];
  },
  Sub(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = x[i] - y[j];
  },
  Mul(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = x[i] * y[j];
  },
  RealDiv(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = x[i] / y[j];
  },
  Maximum(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = Math.max(x[i], y[j]);
  },
  Minimum(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = Math.min(x[i], y[j]);
  },
};
FLOAT_LOOPS.Add = FLOAT_LOOPS.AddV2;
FLOAT_LOOPS.Div = FLOAT_LOOPS.RealDiv;

export function binaryLoop(op: BinaryOp, dtype: DType): Loop {
  const own = dtype === 'float32' || dtype === 'float64' ? FLOAT_LOOPS[op] : undefined;
  return (own as Loop | undefined) ?? loopOfRules(binaryRules(op, dtype), dtype);
}

/** Combines `count` elements of a source, starting at `from`, into a target at `at`. Callers check the indices. */
export type RunCombiner = (at: number, from: number, count: number) => void;

/** Runs `loop` with `target`, which the caller may write to, as its first operand and its result. */
export function inPlace(loop: Loop, target: Tensor, source: Tensor): RunCombiner {
  const [totals, terms] = [target.elements, source.elements];
  return (at, from, count) => loop(count, totals, at, 1, totals, at, 1, terms, from, 1);
}
