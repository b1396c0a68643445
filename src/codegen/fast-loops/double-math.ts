// Functions of float64 lanes. The exponential ones follow `numerics/special/exponential.ts` step for step.
import { EXP_REACH, LN2_HIGH, LN2_LOW, ROUNDER, SERIES, TANH_REACH } from '../../numerics/special/exponential.js';
import type { Builder } from '../builder.js';
import type { VectorRegister } from '../ir.js';
import { Real, type RealOperand } from './real.js';

const [EXPONENT_BIAS, EXPONENT_SHIFT] = [1023, 20];

/** `x < y ? chosen : other`. The IR compares only words, but that holds just where `(x - y) * ∞` has the high one of -∞. */
export function ifLess(b: Builder, x: RealOperand, y: RealOperand, chosen: RealOperand, other: RealOperand): Real {
  const { lanes } = Real.of(b, x).minus(y).times(Infinity).with('equalInt', -Infinity);
  const mask = b.exchange(lanes, lanes, 1, 'high');
  return new Real(b, b.select(mask, Real.of(b, chosen).lanes, Real.of(b, other).lanes));
}

/** The sign's bit, and the size up to `most`. */
function parted(b: Builder, x: Real, most: number): [sign: Real, size: Real] {
  const sign = x.with('and', -0);
  const size = x.with('xor', sign);
  return [sign, ifLess(b, most, size, most, size)];
}

/** `e^x` is `2^k * (1 + exact + curve)`. The whole number `k` is in each low word. */
function reduced(x: Real): { k: VectorRegister; exact: Real; curve: Real } {
  const rounded = x.times(Math.LOG2E).plus(ROUNDER);
  const k = rounded.minus(ROUNDER);
  const [exact, rest] = [x.minus(k.times(LN2_HIGH)), k.times(LN2_LOW)];
  const r = exact.minus(rest);
  const s = r.squared();
  const [odd, even] = [0, 1].map((parity) =>
    Array.from<RealOperand>(SERIES)
      .filter((_, i) => i % 2 === parity)
      .reduce((sum, term) => s.times(sum).plus(term)),
  );
  return { k: rounded.lanes, exact, curve: r.times(odd).plus(even).times(s).minus(rest) };
}

function twoToThe(b: Builder, k: VectorRegister): Real {
  const exponent = b.shift(b.binary('addInt', k, b.words(EXPONENT_BIAS)), EXPONENT_SHIFT);
  return new Real(b, b.exchange(b.words(0), exponent, 1, 'low'));
}

export function exp(b: Builder, x: Real): Real {
  const [sign, size] = parted(b, x, EXP_REACH);
  const { k, exact, curve } = reduced(sign.with('or', size));
  const line = exact.plus(1);
  const lost = Real.of(b, 1).minus(line).plus(exact);
  const half = b.shift(k, -1);
  const halfway = line.plus(lost.plus(curve)).times(twoToThe(b, half));
  return halfway.times(twoToThe(b, b.binary('subtractInt', k, half)));
}

export function tanh(b: Builder, x: Real): Real {
  const [sign, size] = parted(b, x, TANH_REACH);
  const { k, exact, curve } = reduced(size.plus(size));
  const power = twoToThe(b, k);
  const grown = exact.plus(curve).times(power).plus(power.minus(1));
  return sign.with('or', grown.over(grown.plus(2)));
}
