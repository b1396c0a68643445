// Updating runs of elements in place, for scatters and the other ops that accumulate.
import { isBigInt, isComplex, isFloat, isHalf, type NumberArray } from '../../core/dtype.js';
import { HALF_CODECS } from '../../core/half.js';
import { copyRun } from '../../core/movement.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { concatBytes } from '../../core/text.js';
import { floatsOf, numbersOf } from '../../core/values.js';

/** How an update meets the element that is already there. */
export type Combination = 'update' | 'add' | 'sub' | 'mul' | 'div' | 'min' | 'max';

/** Combines `count` elements of the updates, starting at `from`, into the target at `at`. */
export type RunCombiner = (at: number, from: number, count: number) => void;

type Rules<T> = Partial<Record<Combination, (a: T, b: T) => T>>;

const ORDER = {
  min: <T>(a: T, b: T): T => (b < a ? b : a),
  max: <T>(a: T, b: T): T => (b > a ? b : a),
};
const FLOATS: Rules<number> = {
  ...ORDER,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
};
// Storing into an integer array truncates and wraps.
const INTEGERS: Rules<number> = { ...FLOATS, mul: Math.imul };
const BIG_INTEGERS: Rules<bigint> = {
  ...ORDER,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
};
const BOOLEANS: Rules<number> = { ...ORDER, add: (a, b) => a | b, sub: (a, b) => a ^ b, mul: (a, b) => a & b };
const STRINGS: Rules<Uint8Array> = { add: (a, b) => concatBytes([a, b]) };

function elementwise<T>(
  rule: ((a: T, b: T) => T) | undefined,
  target: Tensor,
  updates: Tensor,
): RunCombiner | undefined {
  const [output, input] = [target.elements as T[], updates.elements as T[]];
  return (
    rule &&
    ((at, from, count) => {
      for (let i = 0; i < count; i++) output[at + i] = rule(output[at + i], input[from + i]);
    })
  );
}

/** Sums are by far the commonest, so they get a loop with no call in it. */
function summing(output: NumberArray, input: NumberArray, sign: number, slots: number): RunCombiner {
  return (at, from, count) => {
    const shift = (from - at) * slots;
    for (let i = at * slots, end = i + count * slots; i < end; i++) output[i] += sign * input[i + shift];
  };
}

function complexScaling(output: NumberArray, input: NumberArray, divides: boolean): RunCombiner {
  return (at, from, count) => {
    for (let i = 2 * at, j = 2 * from; i < 2 * (at + count); i += 2, j += 2) {
      const norm = divides ? Math.hypot(input[j], input[j + 1]) : 1;
      const re = input[j] / norm / norm;
      const im = (divides ? -input[j + 1] : input[j + 1]) / norm / norm;
      const real = output[i] * re - output[i + 1] * im;
      output[i + 1] = output[i] * im + output[i + 1] * re;
      output[i] = real;
    }
  };
}

function arithmetic(how: Combination, target: Tensor, updates: Tensor): RunCombiner | undefined {
  const { dtype } = target;
  if (dtype === 'resource' || dtype === 'variant') return undefined;
  if (dtype === 'string') return elementwise(STRINGS[how], target, updates);
  if (dtype === 'bool') return elementwise(BOOLEANS[how], target, updates);
  if (isHalf(dtype)) {
    const [{ decode, encode }, rule] = [HALF_CODECS[dtype], FLOATS[how]!];
    return elementwise((a: number, b: number) => encode(rule(decode(a), decode(b))), target, updates);
  }
  if (how === 'div' && !isFloat(dtype) && !isComplex(dtype) && numbersOf(updates).includes(0)) {
    throw invalidArgument('integer division by zero: the updates must not contain 0');
  }
  if (isBigInt(dtype)) return elementwise(BIG_INTEGERS[how], target, updates);
  const [output, input] = [floatsOf(target), floatsOf(updates)];
  if (how === 'add' || how === 'sub') return summing(output, input, how === 'add' ? 1 : -1, isComplex(dtype) ? 2 : 1);
  if (!isComplex(dtype)) return elementwise((isFloat(dtype) ? FLOATS : INTEGERS)[how], target, updates);
  return how === 'mul' || how === 'div' ? complexScaling(output, input, how === 'div') : undefined;
}

/** `target` is the caller's to write, and has the dtype of `updates`. */
export function runCombiner(how: Combination, target: Tensor, updates: Tensor): RunCombiner {
  if (how === 'update') return (at, from, count) => copyRun(target, at, updates, from, count);
  const combine = arithmetic(how, target, updates);
  if (!combine) throw invalidArgument(`'${how}' is not defined for ${target.dtype}`);
  return combine;
}
